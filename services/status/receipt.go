package status

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// rolloutBreath lets a burst of outcomes share one look at a rollout.
const rolloutBreath = 25 * time.Millisecond

// serveReceipts answers an admin on the question's subject, and each publisher on its own.
func (r *replica) serveReceipts(ctx context.Context) error {
	question := contract.AskReceipt.Describe()
	return errors.Join(bus.Serve(ctx, r.bus, question.Subject, r.receipt), bus.Serve(ctx, r.bus, question.SubjectFor("*"), r.receipt))
}

func (r *replica) receipt(ctx context.Context, query contract.ReceiptQuery) (contract.Receipt, error) {
	if err := query.Validate(); err != nil {
		return contract.Receipt{}, err
	}
	limit := time.Now().Add(time.Duration(query.Wait) * time.Second)
	asker := contract.Sender(strings.TrimPrefix(strings.TrimPrefix(bus.AskedOn(ctx), contract.AskReceipt.Subject()), "."))
	verdict, err := r.awaitVerdict(ctx, query, asker, limit)
	if verdict == nil {
		return contract.Receipt{Source: query.Source, ID: query.ID, State: contract.EventPending}, err
	}
	receipt := verdict.Receipt()
	if receipt.State == contract.EventRefused || query.Until != "" && query.Until != contract.StageRollout {
		return receipt, nil
	}
	work := verdict.Work()
	work.SkipUnreachable, work.After, work.Probe = query.SkipUnreachable, query.After, query.Probe
	receipt.Rollout, err = r.awaitRollout(ctx, work, limit)
	if err == nil && receipt.Rollout.Done {
		receipt.State = contract.EventDone
	}
	return receipt, err
}

// awaitVerdict returns nil if the asker has no verdict by the limit. Another's is as good as none.
func (r *replica) awaitVerdict(ctx context.Context, query contract.ReceiptQuery, asker contract.Sender, limit time.Time) (*contract.Verdict, error) {
	subject := wire.VerdictSubject(query.Source, query.ID)
	own := func(verdict *contract.Verdict) bool { return asker == "" || verdict.Sender == asker }
	waiting, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	var found *contract.Verdict
	var failure error
	look := func() error {
		var stored contract.Verdict
		var sequence uint64
		stored, sequence, failure = bus.LastOf[contract.Verdict](ctx, r.bus, bus.Verdicts, subject)
		if sequence != 0 && own(&stored) {
			found = &stored
		}
		if found != nil || failure != nil {
			cancel()
		}
		return nil
	}
	// A verdict that was passed on just before the subscription may be stored only after the look, so look again in time.
	for looks := 1; found == nil && failure == nil && (looks == 1 || waiting.Err() == nil); looks++ {
		round, end := context.WithTimeout(waiting, min(clock.Backoff(looks, rolloutBreath), time.Second))
		heard, err := bus.Await[contract.Verdict](round, r.bus, subject, look)
		if err == nil && own(heard) {
			found = heard
		} else if err != nil && round.Err() == nil {
			failure = err
		}
		end()
	}
	if failure != nil {
		r.log.Debug("cannot read a verdict", "error", failure)
		return nil, bus.ErrBehind
	}
	return found, nil
}

func (r *replica) awaitRollout(ctx context.Context, work contract.ProgressQuery, limit time.Time) (*contract.Progress, error) {
	if len(work.Objects) == 0 {
		return &contract.Progress{Done: true}, nil
	}
	for {
		progress, err := r.progress(ctx, work)
		if err != nil || progress.Done || !time.Now().Before(limit) {
			return &progress, err
		}
		work.After, work.Probe = progress.Position, false
		time.Sleep(rolloutBreath)
	}
}
