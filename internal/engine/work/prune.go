package work

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// mostReadings is how often one attempt reads an object that keeps changing under its deletion.
const mostReadings = 10

// waiting is what a pruning has had to put off.
type waiting struct {
	// note says why some objects stay while other units' wishes are not known.
	note     string
	requests []contract.DeletionRequest
}

func (w waiting) any() bool { return w.note != "" || len(w.requests) > 0 }

func (w waiting) has(reason contract.HoldReason) bool {
	return slices.ContainsFunc(w.requests, func(request contract.DeletionRequest) bool { return request.Reason == reason })
}

// prune carries out the ledger's decision on the stale objects that pass a test, the release itself apart. Other units
// may come to want an object at any time, so it asks again before each wave.
func (t *Task) prune(ctx context.Context, remover *apply.Remover, such func(wire.OwnedObject) bool) (waiting, error) {
	j, readings := t.newJudging(remover), map[api.ObjectID]int{}
	for {
		disposal, err := t.Books.Dispose(ctx)
		if err != nil {
			return waiting{}, err
		}
		t.abandon(disposal.Abandon)
		disposal.Unwanted = slices.DeleteFunc(disposal.Unwanted, func(h wire.OwnedObject) bool { return h.IsRelease() || !such(h) })
		var decision ledger.Decision
		if len(disposal.Unwanted) > 0 {
			if decision, err = j.decide(ctx, disposal); err != nil {
				return waiting{}, err
			}
		}
		done, err := j.advance(ctx, decision, readings)
		if err != nil {
			return waiting{}, err
		}
		if done {
			j.ask(decision.Requests)
			return waiting{disposal.Held, decision.Requests}, nil
		}
	}
}

// advance does all that a decision lets it do now, and reports whether that was nothing.
func (j *judging) advance(ctx context.Context, decision ledger.Decision, readings map[api.ObjectID]int) (done bool, err error) {
	j.notePermits(decision)
	var due []ledger.Step
	done = true
	for _, verdict := range decision.Steps {
		switch verdict.Action {
		case ledger.Hold, ledger.Later:
			continue
		case ledger.Inspect:
			// All that was to leave has gone by now.
			if err := j.look(ctx, verdict.ObjectID, nil, j.Books.Outcome().Attempts+1 >= triesToLook); err != nil {
				return false, err
			}
		default:
			due = append(due, verdict)
		}
		done = false
	}
	if len(due) == 0 {
		return done, nil
	}
	if err := j.Books.Sync(ctx); err != nil {
		return false, err
	}
	results, err := j.remover.Execute(ctx, due, j.reading)
	j.noteResults(results)
	for _, result := range results {
		if !result.Changed {
			continue
		}
		delete(j.reading, result.ObjectID)
		delete(j.contents, result.ObjectID)
		readings[result.ObjectID]++
		if readings[result.ObjectID] == mostReadings {
			err = cmp.Or(err, redact.Errorf("delete %s: it keeps changing", result.ObjectID))
		}
	}
	return false, err
}

// notePermits records that some objects need no permit, or have it. What remains after a crash or a hold would
// otherwise be judged as a loss of its own.
func (t *Task) notePermits(decision ledger.Decision) {
	permitted := map[api.ObjectID]bool{}
	for _, verdict := range decision.Steps {
		if verdict.Goes() && !verdict.NeedsPermit && !verdict.Permitted && !verdict.IsRelease() {
			permitted[verdict.ObjectID] = true
		}
	}
	if len(permitted) > 0 {
		t.amendHoldings(func(h *wire.OwnedObject) { h.Permitted = h.Permitted || h.Stale && permitted[h.ObjectID] })
	}
}

func (t *Task) noteResults(results []*apply.Result) {
	var deleted []api.ObjectID
	var left []wire.LeftObject
	settled := map[api.ObjectID]bool{}
	for _, result := range results {
		settled[result.ObjectID] = result.Settled
		if result.Deleted {
			deleted = append(deleted, result.ObjectID)
		}
		if result.Settled && result.Action == ledger.Leave {
			left = append(left, wire.LeftObject{ObjectID: result.ObjectID, Reason: result.Reason, Container: result.Contents != nil})
		}
	}
	t.Books.Amend(func(o *wire.Outcome) {
		o.Objects = slices.DeleteFunc(o.Objects, func(h wire.OwnedObject) bool { return h.Stale && settled[h.ObjectID] })
		o.Cleanup = o.Cleanup.With(deleted, left)
	})
}

// abandon lets go of the Namespaces and CRDs that hold what other units want.
func (t *Task) abandon(left []wire.LeftObject) {
	if len(left) == 0 {
		return
	}
	t.Books.Amend(func(o *wire.Outcome) {
		o.Objects = slices.DeleteFunc(o.Objects, func(h wire.OwnedObject) bool {
			return h.Stale && slices.ContainsFunc(left, func(l wire.LeftObject) bool { return l.ObjectID == h.ObjectID })
		})
		o.Cleanup = o.Cleanup.With(nil, left)
	})
}

// ask puts the unit's requests on record, and has it run again when one of their objects changes.
func (j *judging) ask(requests []contract.DeletionRequest) {
	var watched []*kube.Object
	for _, request := range requests {
		for _, id := range request.Objects {
			if request.Reason != contract.HoldMajor {
				watched = append(watched, j.reading[id])
			}
		}
	}
	j.Awaited, j.Asked = watched, true
	if len(j.unreplaced) > 0 {
		requests = append(slices.Clone(requests), j.terms().Request(contract.HoldVolume, j.unreplaced))
	}
	if len(requests)+len(j.Books.Outcome().Requests) > 0 {
		j.Books.Amend(func(o *wire.Outcome) { o.Requests = requests })
	}
}

// holdReplacement ends work that has written all but some volumes, which force may not replace yet.
func (t *Task) holdReplacement(ctx context.Context) error {
	// The revision of a release has failed by it, and so the last one still needs its objects.
	prunes := func(wire.OwnedObject) bool { return t.Spec.Release == nil }
	waits, err := t.prune(ctx, t.remover(), prunes)
	return cmp.Or[error](err, Held(waits.note))
}
