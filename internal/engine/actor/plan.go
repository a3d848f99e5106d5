package actor

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// adopted is the plan in force, with all that it names.
type adopted struct {
	plan     *wire.Plan
	trace    trace.SpanContext
	revision map[api.Digest]*wire.Revision
	// kubeconfig is the cluster's own, and managementKubeconfig serves its Local units.
	kubeconfig, managementKubeconfig []byte
}

// takeOffer adopts the newest plan, once all of it is at hand.
func (a *Actor) takeOffer(ctx context.Context) (gone bool, err error) {
	a.mu.Lock()
	err = a.awaken()
	a.mu.Unlock()
	if err != nil {
		return false, err
	}
	var taken *offer
	var next adopted
	err = bus.Retry(ctx, a.log, "fetch a plan's revisions", func() (err error) {
		a.mu.Lock()
		taken = a.offered
		a.mu.Unlock()
		if taken == nil {
			return nil
		}
		var plan *wire.Plan
		if err := unpack(taken.plan, a.plans.Read, func(read *wire.Plan) { plan = read }); err != nil {
			return err
		}
		next, err = a.fetch(ctx, plan)
		next.trace = taken.trace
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
	a.adopted, a.packedPlan, a.stale = next, taken.plan, true
	a.forgetOtherIncarnations()
	if next.plan.Gone {
		a.plan = nil
		return true, nil
	}
	a.noteGrants()
	a.confirmIdentity()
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
	a.noteUpdating()
	return false, nil
}

func (a *Actor) fetch(ctx context.Context, plan *wire.Plan) (next adopted, err error) {
	next = adopted{plan: plan, revision: map[api.Digest]*wire.Revision{}}
	for _, job := range plan.Jobs {
		for _, digest := range []api.Digest{job.Revision, job.Next} {
			next.revision[digest] = a.revision[digest]
			if digest != "" && next.revision[digest] == nil {
				if next.revision[digest], err = a.revisions.Get(ctx, digest); err != nil {
					return next, err
				}
			}
		}
	}
	if next.kubeconfig, err = a.fetchUnless(ctx, plan.Access.Kubeconfig, a.kubeconfig); err != nil {
		return next, err
	}
	next.managementKubeconfig, err = a.fetchUnless(ctx, plan.Management, a.managementKubeconfig)
	return next, err
}

// fetchUnless returns a blob, which may be the one at hand.
func (a *Actor) fetchUnless(ctx context.Context, digest api.Digest, atHand []byte) ([]byte, error) {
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
		for _, m := range a.memory {
			m.awaitNothing()
		}
		clear(a.memory)
	}
}

// step starts all that is due. It returns when to look again at the latest, and whether the cluster needs its turn still.
func (a *Actor) step(ctx context.Context, now time.Time) (next time.Time, busy bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.plan == nil {
		return time.Time{}, false
	}
	al, overall := &alarm{now: now}, &alarm{now: now}
	a.tendLink(ctx, overall)
	a.assess()
	overdue := !a.workAt.IsZero() && !a.workAt.After(now)
	a.all = a.sighted.Swap(false) || a.all || overdue || a.stepped != a.epoch || a.traced
	if !a.all {
		al.next = a.workAt // The units that are passed over may still be due then.
	}
	a.stepped = a.epoch
	a.tendSurvey(ctx, al)
	a.tidy()
	a.cancelOutdated()
	a.tendWatches()
	a.tendHealth(al)
	a.tendRollouts(al)
	// A plan that is on its way may take back what this one asks.
	open := a.verified && len(a.granted) == 0 && (a.called == nil || !a.called.holdsWork) && a.offered == nil && !a.draining
	if open {
		a.schedule(ctx, al)
	}
	a.reportFinished()
	a.changed, a.all = nil, !open
	a.workAt, a.sleepAt = al.next, (time.Time{})
	if len(a.runs) == 0 {
		a.sleepAt = now.Add(linger)
	}
	overall.due(a.workAt)
	overall.due(a.sleepAt)
	return overall.next, a.isBusy() || a.surveying.underWay != nil
}
