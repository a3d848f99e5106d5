package fold

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Check is a stored ClusterHealthCheck.
type Check struct {
	*api.ClusterHealthCheck
	// Paused says that it is still judged, but that no notice or finding tells of it.
	Paused   bool
	selector labels.Selector
}

// CheckType is how a status and a notice name a liveness check, such as HealthCheck:pods.
func CheckType(liveness api.LivenessCheck) string { return string(liveness.Type) + ":" + liveness.Name }

// sourceOf is the HealthCheck that a liveness check names. Admission has required it.
func sourceOf(liveness api.LivenessCheck) api.Key {
	return api.Key{Kind: api.KindHealthCheck, Name: liveness.LivenessSourceRef.Name}
}

// storeChecks reads the ClusterHealthChecks anew, and has every cluster judged again.
func (f *Fleet) storeChecks() {
	f.checks = nil
	for _, entry := range f.Desired.Catalog.All(api.KindClusterHealthCheck) {
		object := entry.Object.(*api.ClusterHealthCheck)
		_, paused := object.Annotations[api.AnnotationPaused]
		f.checks = append(f.checks, &Check{ClusterHealthCheck: object, Paused: paused, selector: catalog.ClusterSelector(object.Spec.ClusterSelector)})
	}
	slices.SortFunc(f.checks, func(a, b *Check) int { return strings.Compare(a.Name, b.Name) })
	f.QueueAll()
}

// judgeHealthChecks finds a cluster's ClusterHealthChecks, and the verdict of each HealthCheck that they name.
func (f *Fleet) judgeHealthChecks(c *Cluster) {
	c.Checks, c.verdicts, c.checkTroubles = nil, nil, nil
	for _, check := range f.checks {
		if c.Object == nil || !check.selector.Matches(labels.Set(c.Object.Labels)) {
			continue
		}
		c.Checks = append(c.Checks, check)
		for _, liveness := range check.Spec.LivenessChecks {
			if liveness.Type != api.LivenessHealthCheck {
				continue
			}
			source := sourceOf(liveness)
			if c.verdicts == nil {
				c.verdicts = map[api.Key]*Verdict{}
			}
			if c.verdicts[source] == nil {
				c.verdicts[source] = new(verdictOf(f.Answer(c, source)))
			}
			if !check.Paused {
				c.addCheckTrouble(&f.pools, check.Name+", "+CheckType(liveness)+": ", c.verdicts[source])
			}
		}
	}
}

// addCheckTrouble leaves out what is wrong with the whole cluster, which has a finding of its own.
func (c *Cluster) addCheckTrouble(p *pools, prefix string, verdict *Verdict) {
	kind := contract.FindingCheckFailed
	if !verdict.Fails() {
		kind = contract.FindingCheckUnknown
		if verdict.Passes() || c.Unobserved() != "" || verdict.Reasons[0] == NotAnsweredYet || verdict.Reasons[0] == c.Plan.Paused {
			return
		}
	}
	cause := Cause{Kind: kind, Pattern: p.text(prefix + p.pattern(verdict.Reasons[0], c.Key))}
	c.checkTroubles = append(c.checkTroubles, Trouble{Cause: cause, Message: p.text(prefix + verdict.Reasons[0] + andMore(verdict.Count-1))})
}

// HealthChecks lists those that the cluster's ClusterHealthChecks name, in order. They need not exist.
func (c *Cluster) HealthChecks() (named []api.Key) {
	for key := range c.verdicts {
		named = append(named, key)
	}
	return SortedKeys(named)
}
