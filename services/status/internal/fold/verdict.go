package fold

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestReason is the most bytes of one of a verdict's reasons.
const longestReason = 400

// PublicMessage is an entry's message, unless that may quote a Secret. The engine has hidden any name that may.
func PublicMessage(finding *wire.Finding, entry *wire.Found) string {
	if finding.Confidential && entry.Message != "" {
		return "the message may quote a Secret; `tender get resources --reveal` shows it to an admin"
	}
	return entry.Message
}

// Verdict is that of one liveness check on one cluster. It is free of Secrets.
type Verdict struct {
	Status metav1.ConditionStatus
	// Settling says that add-ons are on their way to a verdict, so that this one is no news.
	Settling bool
	// Reasons has the first few things that fail, or else why the verdict is unknown or settling. Count counts them all.
	Reasons []string
	Count   int
	// Culprits names what fails, for each reason of a failure. Unlike a reason, a name does not change with a message.
	Culprits []string
	// Since is when the facts behind the verdict last changed, if that is known.
	Since time.Time
}

// Passes reports whether the check is known to pass.
func (v *Verdict) Passes() bool { return v.Status == metav1.ConditionTrue }

// Fails reports whether the check is known to fail.
func (v *Verdict) Fails() bool { return v.Status == metav1.ConditionFalse }

// Message has a line for each reason.
func (v *Verdict) Message() string {
	return strings.Join(v.Reasons, "\n") + andMore(v.Count-len(v.Reasons))
}

func andMore(count int) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", count)
}

// fail counts one more thing that fails. Only the first few are worth describing.
func (v *Verdict) fail(describe func() (culprit, detail string)) {
	v.Status = metav1.ConditionFalse
	v.Count++
	if len(v.Reasons) == contract.MostNamed {
		return
	}
	culprit, detail := describe()
	reason := strings.Join(strings.Fields(strings.TrimSuffix(culprit+": "+detail, ": ")), " ")
	v.Culprits = append(v.Culprits, wording.Shorten(culprit, longestReason))
	v.Reasons = append(v.Reasons, wording.Shorten(reason, longestReason))
}

func unknown(reason string, since time.Time) Verdict {
	return Verdict{Status: metav1.ConditionUnknown, Reasons: []string{wording.Shorten(reason, longestReason)}, Count: 1, Since: since}
}

// Judge returns the verdict of one liveness check of one of the cluster's Checks.
func (c *Cluster) Judge(liveness api.LivenessCheck, now time.Time) Verdict {
	if liveness.Type == api.LivenessAddons {
		return c.judgeAddons(now)
	}
	verdict := *c.verdicts[sourceOf(liveness)]
	if verdict.Status == metav1.ConditionUnknown {
		verdict.Since = cmp.Or(c.Connection().FailingSince, verdict.Since)
	}
	return verdict
}

func verdictOf(answer Answer) Verdict {
	if !answer.Known() {
		return unknown(answer.Unknown, answer.Since)
	}
	verdict := Verdict{Status: metav1.ConditionTrue, Since: answer.Since}
	for i := range answer.Finding.Objects {
		found := &answer.Finding.Objects[i]
		if found.Health == api.StatusHealthy {
			continue
		}
		verdict.fail(func() (string, string) {
			return describeFound(found) + " is " + string(found.Health), PublicMessage(answer.Finding, found)
		})
	}
	return verdict
}

// describeFound is such as "Deployment web/api". The entry that stands for an empty pool has no name.
func describeFound(found *wire.Found) string {
	path := api.Key{Namespace: found.Namespace, Name: found.Name}.Path()
	return cmp.Or(strings.TrimSpace(found.Kind+" "+strings.TrimSuffix(path, "/")), "an entry")
}

// judgeAddons passes during an ordinary update, in which what was deployed before goes on running.
func (c *Cluster) judgeAddons(now time.Time) Verdict {
	if reason := cmp.Or(c.Unobserved(), c.Obstacle()); reason != "" {
		return unknown(reason, c.Connection().FailingSince)
	}
	verdict := Verdict{Status: metav1.ConditionTrue}
	var unproven, unsettled *Cell
	for i := range c.Cells {
		cell := &c.Cells[i]
		switch addon := cell.Addon; {
		case !addon.Wanted:
		case addon.Failure.IsDue(now):
			verdict.fail(func() (string, string) { return cell.Job.Profile.String() + " has failed", addon.Failure.Message })
		case addon.Down.IsDue(now):
			verdict.fail(func() (string, string) { return cell.Job.Profile.String() + " is down", addon.Down.Message })
		case addon.Unproven:
			unproven = cmp.Or(unproven, cell)
		case addon.Failure != nil, addon.Down != nil, cell.State != api.StateProvisioned:
			unsettled = cmp.Or(unsettled, cell)
		}
	}
	switch {
	case verdict.Fails():
	case unproven != nil:
		verdict = unknown(unproven.Job.Profile.String()+" is not deployed yet", time.Time{})
		verdict.Settling = true
	case unsettled != nil:
		verdict.Settling, verdict.Count = true, 1
		verdict.Reasons = []string{unsettled.Job.Profile.String() + " has an update or a restart that is not over yet"}
	}
	if c.Own.since != 0 {
		verdict.Since = time.Unix(int64(c.Own.since), 0).UTC()
	}
	return verdict
}
