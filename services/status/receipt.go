package status

import (
	"context"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// rolloutPause lets a burst of outcomes share one look at a rollout.
const rolloutPause = 25 * time.Millisecond

// publishersReceipt takes the sender from the subject.
func (s *server) publishersReceipt(ctx context.Context, query contract.ReceiptQuery) (contract.Receipt, error) {
	sender := strings.TrimPrefix(bus.AskedOn(ctx), contract.AskReceipt.Subject()+".")
	return s.receipt(ctx, asker{sender: contract.Sender(sender)}, query)
}

func (s *server) receipt(ctx context.Context, who asker, query contract.ReceiptQuery) (contract.Receipt, error) {
	if err := query.Validate(); err != nil {
		return contract.Receipt{}, err
	}
	limit := time.Now().Add(time.Duration(query.Wait) * time.Second)
	verdict, err := s.awaitVerdict(ctx, query, who, limit)
	if verdict == nil {
		return contract.Receipt{Source: query.Source, ID: query.ID, State: contract.EventPending}, err
	}
	receipt := verdict.Receipt()
	if receipt.State == contract.EventRefused || query.Until != "" && query.Until != contract.StageRollout {
		return receipt, nil
	}
	work := verdict.Work()
	work.SkipUnreachable, work.After, work.Probe = query.SkipUnreachable, query.After, query.Probe
	receipt.Rollout, err = s.awaitRollout(ctx, who, work, limit)
	if err == nil && receipt.Rollout.Done {
		receipt.State = contract.EventDone
	}
	return receipt, err
}

// awaitVerdict returns nil if the sender has no verdict by the limit. Another sender's verdict counts as none.
func (s *server) awaitVerdict(ctx context.Context, query contract.ReceiptQuery, who asker, limit time.Time) (*contract.Verdict, error) {
	subject := wire.VerdictSubjectOf(who.tenant, query.Source, query.ID)
	own := func(verdict *contract.Verdict) bool { return who.sender == "" || verdict.Sender == who.sender }
	waiting, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	var found *contract.Verdict
	var failure error
	look := func() error {
		var stored contract.Verdict
		var sequence uint64
		stored, sequence, failure = bus.LastOf[contract.Verdict](ctx, s.replica.bus, bus.Verdicts, subject)
		if sequence != 0 && own(&stored) {
			found = &stored
		}
		if found != nil || failure != nil {
			cancel()
		}
		return nil
	}
	// A verdict that was published just before the subscription may be stored only after the look, so look again and again.
	for looks := 1; ; looks++ {
		round, end := context.WithTimeout(waiting, min(clock.Backoff(looks, rolloutPause), time.Second))
		published, err := bus.Await[contract.Verdict](round, s.replica.bus, subject, look)
		if err == nil && own(published) {
			found = published
		} else if err != nil && round.Err() == nil {
			failure = err
		}
		end()
		if found != nil || failure != nil || waiting.Err() != nil {
			break
		}
	}
	if failure != nil {
		s.replica.log.Debug("cannot read a verdict", "error", failure)
		return nil, bus.ErrBehind
	}
	return found, nil
}

func (s *server) awaitRollout(ctx context.Context, who asker, work contract.ProgressQuery, limit time.Time) (*contract.Progress, error) {
	if len(work.Objects) == 0 {
		return &contract.Progress{Done: true}, nil
	}
	for {
		progress, err := s.progress(ctx, who, work)
		if err != nil || progress.Done || !time.Now().Before(limit) {
			return &progress, err
		}
		work.After, work.Probe = progress.Position, false
		time.Sleep(rolloutPause)
	}
}
