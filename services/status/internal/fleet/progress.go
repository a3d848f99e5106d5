package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const mostOutstanding = 50

// Progress says what is not done. It leaves the answer's position to the caller.
func (f *Fleet) Progress(query wire.ProgressQuery) (wire.Progress, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return wire.Progress{}, err
	}
	var p wire.Progress
	if change := cmp.Or(query.Change, f.Stored()); f.planned < change {
		p.Outstanding = append(p.Outstanding, pending(api.Key{}, fmt.Sprintf("no planner has planned change %d yet", change)))
	}
	scope := newScope(query)
	matched := map[api.Key]bool{}
	for _, m := range f.sortedMembers("") {
		for i := range m.pairs {
			if job := m.pairs[i].Job; !job.Leaving && scope.named[job.Profile] {
				matched[job.Profile] = true
			}
		}
		if selector.Matches(labels.Set(m.object.Labels)) || !f.settled(m) && mayMatchLater(selector, m) {
			f.addCluster(&p, m, scope, query.SkipUnreachable)
		}
	}
	for _, key := range query.Objects {
		if key.Kind.IsProfile() && f.catalog.Get(key) != nil && !matched[key] {
			p.Unmatched = append(p.Unmatched, key)
		}
	}
	p.Done = len(p.Outstanding) == 0
	p.Outstanding, p.More = worstFirst(p.Outstanding)
	return p, nil
}

func (f *Fleet) addCluster(p *wire.Progress, m *member, scope scope, skipUnreachable bool) {
	pairs := scope.pairs(m)
	asked := scope.covers(m) || len(pairs) > 0
	// Selectors may match a cluster once its version is known. One that is known not to answer holds up only its own work.
	unsettled := !f.settled(m) && (asked || !m.unreachable())
	switch {
	case !asked && !unsettled:
		return
	case skipUnreachable && m.unreachable():
		p.Skipped++
		return
	}
	if asked {
		p.Clusters++
	}
	var open []wire.Outstanding
	for _, pair := range pairs {
		open = append(open, addPair(p, m.key, pair)...)
	}
	// One line says why a cluster takes no work, in place of a line for each of its units.
	if obstacle := m.obstacle(); obstacle != "" && (unsettled || len(open) > 0) {
		open = slices.DeleteFunc(open, func(o wire.Outstanding) bool { return o.Unit.Message == obstacle })
		open = slices.Insert(open, 0, pending(m.key, obstacle))
	} else if unsettled {
		open = append(open, pending(m.key, "the last probe of the cluster has not been planned for yet"))
	}
	p.Outstanding = append(p.Outstanding, open...)
}

func addPair(p *wire.Progress, cluster api.Key, pair *progress.Pair) (open []wire.Outstanding) {
	p.Units += len(pair.Units)
	for i := range pair.Units {
		if u := &pair.Units[i]; u.Done {
			p.Provisioned++
		} else {
			open = append(open, wire.Outstanding{Cluster: cluster, Profile: pair.Job.Profile, Unit: u.Status})
		}
	}
	if !pair.Done && open == nil {
		open = append(open, wire.Outstanding{Cluster: cluster, Profile: pair.Job.Profile, Unit: api.UnitStatus{State: pair.State, Message: pair.Message}})
	}
	return open
}

// settled says that the cluster's plan was made knowing all that the probes have found.
func (f *Fleet) settled(m *member) bool {
	if m.plan == nil || !m.plan.Probed || f.unplanned[m.key] != 0 {
		return false
	}
	version := m.connection().Version
	return version == "" || version == m.object.Status.Version
}

// mayMatchLater reports whether only the labels that Tender sets after a probe can keep a selector from the cluster.
func mayMatchLater(selector labels.Selector, m *member) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() != api.LabelKubernetesVersion && r.Key() != api.LabelAgent && !r.Matches(labels.Set(m.object.Labels))
	})
}

func (m *member) obstacle() string {
	if m.plan == nil {
		return "the cluster has no plan yet"
	}
	return progress.Facts{Plan: m.plan, Report: m.report, Unserved: m.unserved}.Obstacle()
}

func pending(cluster api.Key, message string) wire.Outstanding {
	return wire.Outstanding{Cluster: cluster, Unit: api.UnitStatus{State: api.StatePending, Message: message}}
}

// urgency puts causes before what only waits for them. An entry without a profile is always a cause.
func urgency(o wire.Outstanding) int {
	switch {
	case failing(o.Unit):
		return 0
	case o.Profile == api.Key{}:
		return 1
	case o.Unit.State == api.StateProvisioning, o.Unit.State == api.StateRemoving:
		return 2
	case o.Unit.State == api.StateBlocked:
		return 3
	}
	return 4
}

func worstFirst(all []wire.Outstanding) (worst []wire.Outstanding, more int) {
	for rank := 0; len(worst) < min(len(all), mostOutstanding); rank++ {
		for i := range all {
			if len(worst) < mostOutstanding && urgency(all[i]) == rank {
				worst = append(worst, all[i])
			}
		}
	}
	return worst, len(all) - len(worst)
}
