package actor

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/ledger"
)

// adopted is the plan in force, with all that it names.
type adopted struct {
	plan     *wire.Plan
	trace    trace.SpanContext
	revision map[wire.Digest]*wire.Revision
	// kubeconfig is the cluster's own, and managementKubeconfig serves its Local units.
	kubeconfig, managementKubeconfig []byte
}

// takeOffer adopts the newest plan, once all of it is at hand.
func (a *Actor) takeOffer(ctx context.Context) (gone bool, err error) {
	var taken *offer
	var next adopted
	err = bus.Persist(ctx, a.log, "fetch a plan's revisions", func() (err error) {
		a.mu.Lock()
		taken = a.offered
		a.mu.Unlock()
		if taken != nil {
			next, err = a.fetch(ctx, taken)
		}
		return err
	})
	if err != nil || taken == nil {
		return false, err
	}
	if a.report.Incarnation != next.plan.Incarnation || next.plan.Gone {
		a.endRuns()
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.offered == taken {
		a.offered = nil
	}
	last := a.adopted
	a.adopted, a.stale = next, true
	a.forgetOtherIncarnations()
	if next.plan.Gone {
		a.plan = nil
		return true, nil
	}
	a.noteGrants()
	a.noteRollouts(ctx, last.plan)
	a.report.Plan = next.plan.Version
	a.epoch++
	a.keepRendered()
	if last.plan == nil || last.plan.Incarnation != next.plan.Incarnation || last.plan.Access.Kubeconfig != next.plan.Access.Kubeconfig {
		a.relink()
	}
	if last.plan != nil && last.plan.Retry != next.plan.Retry {
		a.nextProbe = time.Time{}
	}
	if last.plan == nil || last.plan.Management != next.plan.Management {
		a.relinkManagement()
	}
	a.cancelOutdated()
	return false, nil
}

func (a *Actor) fetch(ctx context.Context, o *offer) (next adopted, err error) {
	next = adopted{plan: o.plan, trace: o.trace, revision: map[wire.Digest]*wire.Revision{}}
	for _, job := range o.plan.Jobs {
		for _, digest := range []wire.Digest{job.Revision, job.Next} {
			if next.revision[digest] = a.revision[digest]; digest != "" && next.revision[digest] == nil {
				if next.revision[digest], err = a.revisions.Get(ctx, digest); err != nil {
					return next, err
				}
			}
		}
	}
	if next.kubeconfig, err = a.fetchUnless(ctx, o.plan.Access.Kubeconfig, a.kubeconfig); err != nil {
		return next, err
	}
	next.managementKubeconfig, err = a.fetchUnless(ctx, o.plan.Management, a.managementKubeconfig)
	return next, err
}

// fetchUnless returns a blob, which may be the one at hand.
func (a *Actor) fetchUnless(ctx context.Context, digest wire.Digest, atHand []byte) ([]byte, error) {
	switch digest {
	case "":
		return nil, nil
	case wire.Sum(atHand):
		return atHand, nil
	}
	return a.bus.Blob(ctx, digest)
}

// endRuns returns once no unit is worked on.
func (a *Actor) endRuns() {
	a.mu.Lock()
	running := slices.Collect(maps.Values(a.runs))
	for _, r := range running {
		r.cancel()
	}
	a.mu.Unlock()
	for _, r := range running {
		<-r.done
	}
}

// forgetOtherIncarnations drops the record of a deleted cluster. Nothing on the cluster is touched.
func (a *Actor) forgetOtherIncarnations() {
	for _, units := range a.outcomes {
		for _, o := range units {
			if a.plan.Gone || o.Incarnation != a.plan.Incarnation {
				a.drop(o)
			}
		}
	}
	if a.plan.Gone && a.report.Incarnation != "" && !a.report.Gone {
		a.report = wire.Report{Cluster: a.key, Incarnation: a.report.Incarnation, Gone: true}
		a.publishReport()
		a.log.Info("the cluster is forgotten")
	} else if !a.plan.Gone && a.report.Incarnation != a.plan.Incarnation {
		a.report = wire.Report{Cluster: a.key, Incarnation: a.plan.Incarnation}
		clear(a.memory)
	}
}

func (a *Actor) facts() progress.Facts {
	return progress.Facts{Plan: a.plan, Outcomes: a.outcomes, Report: &a.report, Revision: func(d wire.Digest) *wire.Revision { return a.revision[d] }}
}

// assess brings pairs and units up to date.
func (a *Actor) assess() {
	if !a.stale {
		return
	}
	a.pairs, a.stale = progress.Assess(a.facts()), false
	a.units = make(map[ledger.Key]standing, len(a.units))
	for i := range a.pairs {
		pair := &a.pairs[i]
		for j := range pair.Units {
			a.units[ledger.Key{Profile: pair.Job.Profile, Unit: pair.Units[j].ID}] = standing{pair, &pair.Units[j]}
		}
	}
}

// step starts all that is due, and returns when to look again at the latest.
func (a *Actor) step(ctx context.Context, now time.Time) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.plan == nil {
		return time.Time{}
	}
	al := &alarm{now: now}
	a.tendLink(ctx, al)
	a.tidy()
	a.cancelOutdated()
	a.tendWatches()
	a.tendHealth(al)
	a.tendRollouts(al)
	// A plan that is on its way may take back what this one asks.
	if a.verified && len(a.granted) == 0 && a.offered == nil && !a.draining {
		a.schedule(ctx, al)
	}
	a.reportFinished()
	return al.next
}
