package query

import (
	"context"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/pkg/api"
)

// Answerers works on the questions of one cluster. Its results go to the store with no pass, so the engine sleeps on.
// But for Close, the caller holds the lock of the cluster's state.
type Answerers struct {
	Monitor *observe.Monitor
	State   *state.Cluster
	// Queries has those of the plan in force, by digest.
	Queries map[api.Digest]*Query

	running map[schedule.Question]*answerer
	// sizes has that of each observer's last finding.
	sizes map[api.Key]int
	group sync.WaitGroup
}

// Update starts and stops work, as the schedule's questions ask.
func (all *Answerers) Update(ctx context.Context, facts *schedule.Facts) {
	questions := facts.Questions()
	var ended, started []*observe.Subscription
	for question, a := range all.running {
		if !slices.Contains(questions, question) {
			a.stop()
			ended = append(ended, a.subscription)
			delete(all.running, question)
			delete(all.sizes, question.Observer)
		}
	}
	for _, question := range questions {
		if all.running[question] == nil {
			started = append(started, all.start(ctx, question, newEvaluation(all.Queries[question.Query], facts.Last(question.Observer))))
		}
	}
	if len(ended)+len(started) > 0 {
		all.Monitor.Replace(ended, started)
	}
}

func (all *Answerers) start(ctx context.Context, question schedule.Question, evaluation *evaluation) *observe.Subscription {
	if all.running == nil {
		all.running, all.sizes = map[schedule.Question]*answerer{}, map[api.Key]int{}
	}
	ctx, stop := context.WithCancel(ctx)
	a := &answerer{evaluation: evaluation, woken: make(chan struct{}, 1), stop: stop}
	a.subscription = all.Monitor.Subscription(evaluation.query.filters, a.wake)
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
	var ended []*observe.Subscription
	for _, a := range all.running {
		a.stop()
		ended = append(ended, a.subscription)
	}
	all.group.Wait()
	all.Monitor.Replace(ended, nil)
}
