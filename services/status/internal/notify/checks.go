package notify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// mostCulprits bounds the record of one failure. Once it has so many, no more are told until the check has passed.
const mostCulprits = 30

// checkNews is what an item has of a liveness check.
type checkNews struct {
	// told is the check's record once the item is sent.
	told    wire.NotifiedCheck
	reasons []string
}

// findChecks finds the verdicts that differ from those last told.
func (n *news) findChecks(d *damper) {
	c := n.cluster
	for _, told := range n.notified.Checks {
		if told.Status != metav1.ConditionTrue && !n.isChecked(told) {
			t := checkTopic(contract.TypeHealthCheckPassed, told)
			t.gone = true
			n.add(item{topic: t, check: &checkNews{told: told}})
		}
	}
	for _, check := range c.Checks {
		if check.Paused || c.Plan.Paused != "" {
			continue
		}
		for _, liveness := range check.Spec.LivenessChecks {
			told := wire.NotifiedCheck{Name: check.Name, UID: check.UID, Check: fold.CheckType(liveness)}
			if at := slices.IndexFunc(n.notified.Checks, told.SameCheck); at >= 0 {
				told = n.notified.Checks[at]
			}
			n.findVerdict(d, told, liveness)
		}
	}
}

func (n *news) findVerdict(d *damper, told wire.NotifiedCheck, liveness api.LivenessCheck) {
	verdict := n.cluster.Judge(liveness, d.now)
	if liveness.Type == api.LivenessAddons {
		n.awaitFaults(d)
	}
	next := told
	next.Status, next.Culprits = verdict.Status, nil
	t := checkTopic(contract.TypeHealthCheckFailed, told)
	var isNews bool
	switch {
	case verdict.Settling:
	case verdict.Passes():
		t.kind = contract.TypeHealthCheckPassed
		// An add-on that was down must stay up, as for addon.up.
		recovers := liveness.Type == api.LivenessAddons && told.Status == metav1.ConditionFalse && len(n.notified.AddonsDown) > 0
		isNews = told.Status != verdict.Status && !recovers
	case verdict.Fails():
		next.Culprits = n.withCulprits(told.Culprits, verdict.Culprits)
		isNews = len(next.Culprits) > len(told.Culprits) && (liveness.Type != api.LivenessAddons || d.current())
	default:
		t.unknown = true
		isNews = told.Status != verdict.Status && d.lasted(wait{t.kind, told.Name + " " + told.Check})
	}
	if isNews {
		n.add(item{topic: t, check: &checkNews{told: next, reasons: verdict.Reasons}})
	}
}

// awaitFaults asks for a look at the cluster when its next fault is due.
func (n *news) awaitFaults(d *damper) {
	for i := range n.cluster.Cells {
		addon := n.cluster.Cells[i].Addon
		for _, fault := range []*fold.Fault{addon.Failure, addon.Down} {
			if fault != nil {
				d.reached(fault.Due)
			}
		}
	}
}

// withCulprits adds those that are new. A pod that replaces another is not, since the two have one pattern.
func (n *news) withCulprits(told []api.Digest, culprits []string) []api.Digest {
	const digestLength = 12
	told = slices.Clone(told)
	for _, culprit := range culprits {
		if digest := wire.Sum([]byte(n.pattern(culprit)))[:digestLength]; len(told) < mostCulprits && !slices.Contains(told, digest) {
			told = append(told, digest)
		}
	}
	return told
}

// checkTopic leaves the cause out: what fails on one cluster is seldom named as on the next, and each would get a notice.
func checkTopic(kind contract.Type, told wire.NotifiedCheck) topic {
	return topic{kind: kind, profile: api.Key{Kind: api.KindClusterHealthCheck, Name: told.Name}, pattern: told.Check}
}

// isChecked reports whether the cluster still has the check.
func (n *news) isChecked(told wire.NotifiedCheck) bool {
	return slices.ContainsFunc(n.cluster.Checks, func(check *fold.Check) bool {
		isTold := func(liveness api.LivenessCheck) bool { return fold.CheckType(liveness) == told.Check }
		return check.UID == told.UID && check.Name == told.Name && slices.ContainsFunc(check.Spec.LivenessChecks, isTold)
	})
}

// nextChecks also drops the checks that had passed and are gone, of which there is nothing to tell.
func (n *news) nextChecks(checks []wire.NotifiedCheck, it item) []wire.NotifiedCheck {
	checks = slices.DeleteFunc(slices.Clone(checks), func(told wire.NotifiedCheck) bool {
		return told.SameCheck(it.check.told) || told.Status == metav1.ConditionTrue && !n.isChecked(told)
	})
	if it.topic.gone {
		return checks
	}
	return append(checks, it.check.told)
}

func (c *content) checkNotice(t topic, clusters string, now time.Time) []byte {
	body := contract.HealthCheckNotice{Affected: c.Affected, ClusterHealthCheck: t.profile.Name, Check: t.pattern, Unknown: t.unknown, Gone: t.gone}
	for _, reason := range c.Reasons {
		body.Failing = append(body.Failing, c.locate(reason))
	}
	summary := "%s of %s fails on %s"
	switch {
	case t.gone:
		summary = "%s of %s, which did not pass, applies no more to %s"
	case t.unknown:
		summary = "%s of %s cannot be judged on %s"
	case t.kind == contract.TypeHealthCheckPassed:
		summary = "%s of %s passes on %s"
	}
	body.Notice = contract.Notice{Summary: wording.Summary(fmt.Sprintf(summary, t.pattern, t.profile, clusters), cmp.Or(body.Failing...)), Time: now}
	return wire.Canonical(body)
}

// locate says where a reason holds, unless it does on all the notice's clusters.
func (c *content) locate(reason mention) string {
	switch count := c.Messages[reason.Text]; count {
	case c.Affected.ClusterCount:
		return reason.Text
	case 1:
		return fmt.Sprintf("on %s, %s", reason.Cluster.Path(), reason.Text)
	default:
		return fmt.Sprintf("on %s and %d more, %s", reason.Cluster.Path(), count-1, reason.Text)
	}
}
