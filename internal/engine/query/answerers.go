package query

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// Answerers works on the questions of one cluster. Its results go to the store with no pass, so the engine sleeps on.
// But for Close, the caller holds the lock of the cluster's state.
type Answerers struct {
	// MonitorFor gives a monitor with the rights of a tenant, or of the platform.
	MonitorFor func(api.Tenant) *observe.Monitor
	State      *state.Cluster
	// Queries has those of the plan in force, by digest.
	Queries map[api.Digest]*Query

	monitors map[api.Tenant]*observe.Monitor
	running  map[schedule.Question]*answerer
	// sizes has that of each observer's last finding.
	sizes map[api.Key]int
	group sync.WaitGroup
}

// Update starts and stops work, as the schedule's questions ask.
func (all *Answerers) Update(ctx context.Context, c *schedule.Cluster) {
	questions := slices.DeleteFunc(c.Facts.Questions(), func(question schedule.Question) bool {
		why := whyUnasked(c, all.Queries[question.Query].Tenant)
		if why != "" {
			c.Facts.Answer(question, schedule.NotKnown(why))
		}
		return why != ""
	})
	ended := all.stop(func(question schedule.Question, _ *answerer) bool { return !slices.Contains(questions, question) })
	var started subscriptions
	for _, question := range questions {
		if all.running[question] == nil {
			query := all.Queries[question.Query]
			started = started.with(query.Tenant, all.start(ctx, question, newEvaluation(query, c.Facts.Last(question.Observer))))
		}
	}
	all.replace(ended, started)
}

// whyUnasked says why nothing may be read for a tenant now, or "".
func whyUnasked(c *schedule.Cluster, tenant api.Tenant) string {
	if tenant.IsZero() {
		return ""
	}
	switch roles := c.Roles(tenant); {
	case !roles.Requested:
		return progress.NoRoleRequest(tenant)
	case !roles.InPlace():
		return fmt.Sprintf("the roles of the tenant %s are not as requested yet", tenant)
	}
	return ""
}

// RightsChanged has the next Update start a tenant's work again. A cluster judges a watch only when it begins.
func (all *Answerers) RightsChanged(tenant api.Tenant) {
	all.replace(all.stop(func(_ schedule.Question, a *answerer) bool { return a.evaluation.query.Tenant == tenant }), nil)
}

// subscriptions are grouped by their tenant, and so by their monitor.
type subscriptions map[api.Tenant][]*observe.Subscription

func (s subscriptions) with(tenant api.Tenant, one *observe.Subscription) subscriptions {
	if s == nil {
		s = subscriptions{}
	}
	s[tenant] = append(s[tenant], one)
	return s
}

// stop ends the work that passes a test, and returns its subscriptions.
func (all *Answerers) stop(test func(schedule.Question, *answerer) bool) (ended subscriptions) {
	for question, a := range all.running {
		if test(question, a) {
			a.stop()
			ended = ended.with(a.evaluation.query.Tenant, a.subscription)
			delete(all.running, question)
			delete(all.sizes, question.Observer)
		}
	}
	return ended
}

func (all *Answerers) replace(ended, started subscriptions) {
	for tenant, monitor := range all.monitors {
		if len(ended[tenant])+len(started[tenant]) > 0 {
			monitor.Replace(ended[tenant], started[tenant])
		}
	}
}

func (all *Answerers) start(ctx context.Context, question schedule.Question, evaluation *evaluation) *observe.Subscription {
	if all.running == nil {
		all.running, all.sizes = map[schedule.Question]*answerer{}, map[api.Key]int{}
		all.monitors = map[api.Tenant]*observe.Monitor{}
	}
	tenant := evaluation.query.Tenant
	if all.monitors[tenant] == nil {
		all.monitors[tenant] = all.MonitorFor(tenant)
	}
	ctx, stop := context.WithCancel(ctx)
	a := &answerer{evaluation: evaluation, woken: make(chan struct{}, 1), stop: stop}
	a.subscription = all.monitors[tenant].Subscription(evaluation.query.filters, a.wake)
	a.deliver = func(result schedule.Result) (bool, int) { return all.deliver(ctx, question, result) }
	all.running[question] = a
	a.wake() // A query that does not compile watches nothing.
	all.group.Go(func() { a.run(ctx) })
	return a.subscription
}

func (all *Answerers) deliver(ctx context.Context, question schedule.Question, result schedule.Result) (news bool, bytes int) {
	c := all.State.LockAsleep()
	defer all.State.Unlock()
	if ctx.Err() != nil {
		return false, 0
	}
	if result.Size() > 0 {
		all.sizes[question.Observer] = result.Size()
	}
	for _, size := range all.sizes {
		bytes += size
	}
	return c.Facts.Answer(question, result), bytes
}

// Close returns once all work has ended.
func (all *Answerers) Close() {
	var ended subscriptions
	for _, a := range all.running {
		a.stop()
		ended = ended.with(a.evaluation.query.Tenant, a.subscription)
	}
	all.group.Wait()
	all.replace(ended, nil)
	for tenant, monitor := range all.monitors {
		if !tenant.IsZero() { // The platform's serves the units too.
			monitor.Wait()
		}
	}
}
