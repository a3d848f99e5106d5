package documents

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// A management cluster stores an object of 1.5 MiB at most, so a status lists only so many clusters. It counts them all.
const (
	mostChecked         = 500
	mostConditionsBytes = 512 << 10
)

// standing is the worst verdict of a cluster's checks. The worst comes first.
type standing int

const (
	failing standing = iota
	notKnown
	passing
	standings
)

// checkPart is one fold's part of a ClusterHealthCheck's status.
type checkPart struct {
	Object    *api.ClusterHealthCheck
	Unplanned bool
	Counts    [standings]int
	Since     metav1.Time
	// Matching has the first clusters, and Worst the first of those that are worst off.
	Matching []api.Key
	Worst    []checkedCluster
	Brief    bool
	// Notifications are the same in every fold.
	Notifications []api.NotificationSummary
}

type checkedCluster struct {
	Key       api.Key
	Standing  standing
	Condition api.ClusterCondition
}

func partOfCheck(f fold.View, object *api.ClusterHealthCheck, brief bool) *checkPart {
	part := &checkPart{Object: object, Unplanned: f.Desired.Unplanned[api.KeyOf(object)] != 0, Brief: brief}
	part.Notifications = notificationSummaries(f, object)
	listed := mostChecked
	if brief {
		listed = 1 // The Ready condition speaks of it.
	}
	var first [standings][]*fold.Cluster
	for _, c := range f.Clusters.Sorted() {
		if !slices.ContainsFunc(c.Checks, func(check *fold.Check) bool { return check.Name == object.Name }) {
			continue
		}
		worst := passing
		for _, liveness := range object.Spec.LivenessChecks {
			verdict := c.Judge(liveness, f.Now)
			worst, part.Since = min(worst, standingOf(verdict.Status)), later(part.Since, metav1.NewTime(verdict.Since.Truncate(time.Second)))
		}
		part.Counts[worst]++
		if len(first[worst]) < listed {
			first[worst] = append(first[worst], c)
		}
		if len(part.Matching) < listed {
			part.Matching = append(part.Matching, c.Key)
		}
	}
	for worst, clusters := range first {
		for _, c := range clusters[:min(len(clusters), listed-len(part.Worst))] {
			part.Worst = append(part.Worst, checkedCluster{c.Key, standing(worst), checkedCondition(f, object, c)})
		}
	}
	return part
}

func standingOf(status metav1.ConditionStatus) standing {
	switch status {
	case metav1.ConditionTrue:
		return passing
	case metav1.ConditionFalse:
		return failing
	default:
		return notKnown
	}
}

func checkedCondition(f fold.View, object *api.ClusterHealthCheck, c *fold.Cluster) api.ClusterCondition {
	condition := api.ClusterCondition{ClusterInfo: api.SourceClusterInfo{Cluster: referenceTo(c.Key), Hash: checksInForce(object, c), Status: api.StateProvisioned}}
	for _, liveness := range object.Spec.LivenessChecks {
		verdict := c.Judge(liveness, f.Now)
		judged := api.LivenessCondition{
			Name: liveness.Name, Type: fold.CheckType(liveness), Status: verdict.Status, Message: verdict.Message(),
			LastTransitionTime: later(later(object.CreationTimestamp, c.Object.CreationTimestamp), metav1.NewTime(verdict.Since)),
		}
		switch info := &condition.ClusterInfo; {
		case verdict.Fails():
			judged.Severity = "Warning"
		case verdict.Passes(), verdict.Settling, info.Status == api.StateFailed:
		case judged.Message == fold.NotAnsweredYet:
			info.Status = api.StateProvisioning
		default:
			info.Status, info.FailureMessage = api.StateFailed, judged.Message
		}
		condition.Conditions = append(condition.Conditions, judged)
	}
	return condition
}

// checksInForce is a digest of the HealthChecks in the cluster's plan. An API server would refuse an empty hash.
func checksInForce(object *api.ClusterHealthCheck, c *fold.Cluster) []byte {
	var queries []api.Digest
	if c.Plan != nil {
		for _, key := range catalog.HealthChecksOf(object) {
			queries = append(queries, c.Plan.Queries[key])
		}
	}
	return wire.DigestOf(queries).Bytes()
}

func mergeCheck(parts []*item) *api.ClusterHealthCheck {
	sum := parts[0].Check
	for _, it := range parts[1:] {
		part := it.Check
		for i, count := range part.Counts {
			sum.Counts[i] += count
		}
		sum.Unplanned = sum.Unplanned || part.Unplanned || part.Object.ResourceVersion != sum.Object.ResourceVersion
		sum.Since, sum.Matching, sum.Worst = later(sum.Since, part.Since), append(sum.Matching, part.Matching...), append(sum.Worst, part.Worst...)
	}
	slices.SortFunc(sum.Worst, func(a, b checkedCluster) int {
		return cmp.Or(cmp.Compare(a.Standing, b.Standing), a.Key.Compare(b.Key))
	})
	check := *sum.Object
	check.Status = api.ClusterHealthCheckStatus{Passing: sum.Counts[passing], Failing: sum.Counts[failing], Unknown: sum.Counts[notKnown]}
	if !sum.Unplanned {
		check.Status.ObservedGeneration = check.Generation
	}
	check.Status.Conditions = sum.conditions(check.Status.ObservedGeneration)
	if !sum.Brief {
		sum.list(&check.Status)
	}
	return &check
}

func (p *checkPart) list(status *api.ClusterHealthCheckStatus) {
	matching := fold.SortedKeys(p.Matching)
	status.MatchingClusters = api.ClusterReferences(matching[:min(len(matching), mostChecked)])
	size := 0
	for _, c := range p.Worst[:min(len(p.Worst), mostChecked)] {
		c.Condition.NotificationSummaries = p.Notifications
		size += len(wire.Canonical(c.Condition))
		if size > mostConditionsBytes {
			return
		}
		status.ClusterConditions = append(status.ClusterConditions, c.Condition)
	}
}

func (p *checkPart) conditions(generation int64) []metav1.Condition {
	total := p.Counts[failing] + p.Counts[notKnown] + p.Counts[passing]
	ready, reason, message := metav1.ConditionTrue, "Passing", ""
	switch {
	case p.Unplanned:
		ready, reason = metav1.ConditionUnknown, "Unplanned"
	case total == 0:
		ready, reason, message = metav1.ConditionUnknown, api.ReasonNotKnown, "no cluster matches"
	case p.Counts[failing] > 0:
		ready, reason = metav1.ConditionFalse, "Failing"
		message = fmt.Sprintf("failing on %d of %d; %s", p.Counts[failing], total, p.Worst[0].describe())
	case p.Counts[notKnown] > 0:
		ready, reason = metav1.ConditionUnknown, api.ReasonNotKnown
		message = fmt.Sprintf("not known on %d of %d; %s", p.Counts[notKnown], total, p.Worst[0].describe())
	}
	conditions := readyCondition(ready, reason, message, generation, later(p.Object.CreationTimestamp, p.Since))
	if _, paused := p.Object.Annotations[api.AnnotationPaused]; paused {
		conditions = append(conditions, metav1.Condition{
			Type: "Paused", Status: metav1.ConditionTrue, Reason: "Annotated", Message: "the checks are judged, but nobody is told",
			ObservedGeneration: generation, LastTransitionTime: p.Object.CreationTimestamp,
		})
	}
	return append(conditions, undelivered(p.Object, p.Notifications, generation)...)
}

// describe speaks of the cluster's first check that is as bad as any.
func (c *checkedCluster) describe() string {
	conditions := c.Condition.Conditions
	worst := conditions[slices.IndexFunc(conditions, func(each api.LivenessCondition) bool { return standingOf(each.Status) == c.Standing })]
	return wording.Summary(c.Key.Path()+", "+worst.Type, worst.Message)
}
