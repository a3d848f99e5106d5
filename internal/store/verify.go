package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ErrDamaged says that the store has lost something that it had acknowledged.
var ErrDamaged = errors.New("the store is damaged")

// Remedy is what to do with an empty store in place of a damaged one.
const Remedy = "restore a backup, or apply your files again, which adopts what is deployed"

// Verify returns ErrDamaged if the store lacks a change that it once had. NATS drops what it cannot read, and earlier
// plans may then show again. A worker would follow them, and remove what was added since. Verify is safe while a planner writes.
func Verify(ctx context.Context, b *bus.Bus) error {
	loss, err := findLoss(ctx, b)
	if err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	if loss != "" {
		return fmt.Errorf("%w: %s, so nothing is planned, deployed or removed. Start with an empty store, and then %s", ErrDamaged, loss, Remedy)
	}
	return nil
}

// findLoss says what is missing, or returns "". It reads the verdict and the mark before the changes, and the queue before
// the intake, so that what a planner stores in between is not reported as lost.
func findLoss(ctx context.Context, b *bus.Bus) (string, error) {
	asking, cancel := context.WithTimeout(ctx, 2*bus.AskTimeout)
	defer cancel()
	events, eventsErr := b.Stream(asking, bus.Events)
	desired, desiredErr := b.Stream(asking, bus.Desired)
	if err := errors.Join(eventsErr, desiredErr); err != nil {
		return "", err
	}
	verdict, _, verdictErr := bus.LastOf[contract.Verdict](ctx, b, bus.Verdicts, wire.AllVerdicts)
	mark, _, markErr := bus.LastOf[wire.Mark](ctx, b, bus.Desired, wire.MarkSubject)
	intake, _, intakeErr := bus.LastOf[wire.Intake](ctx, b, bus.Desired, wire.IntakeSubject)
	if err := errors.Join(verdictErr, markErr, intakeErr); err != nil {
		return "", err
	}
	// A stream that was made anew has no plans from before, and so removes nothing.
	if verdict.Time.Before(desired.CachedInfo().Created) {
		verdict.Change = 0
	}
	missing, err := missingChange(ctx, b, mark.Change, verdict.Change)
	if err != nil {
		return "", err
	}
	if missing != 0 {
		return fmt.Sprintf("it lacks change %d", missing), nil
	}
	// Verdicts expire, but the queue always knows how far it was purged. Only answered events are purged, so the intake
	// must reach that far.
	queue := events.CachedInfo()
	if intake.Stream.Equal(queue.Created) && queue.State.FirstSeq > intake.Event+1 {
		return fmt.Sprintf("it lacks what became of events %d to %d", intake.Event+1, queue.State.FirstSeq-1), nil
	}
	return "", nil
}

// missingChange returns a change that the store lacks, or zero. The stored changes must run without a gap from change 1
// or from a snapshot, and must reach the last one that was planned and the last one that was answered.
func missingChange(ctx context.Context, b *bus.Bus, planned, answered api.ChangeNumber) (api.ChangeNumber, error) {
	for {
		subjects, err := b.Subjects(ctx, bus.Desired, wire.AllChanges)
		if err != nil {
			return 0, err
		}
		numbers := []api.ChangeNumber{0}
		for subject := range subjects {
			number, _ := strconv.ParseUint(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64)
			numbers = append(numbers, api.ChangeNumber(number))
		}
		slices.Sort(numbers)
		start := len(numbers) - 1
		// A restore stores the verdicts first, and its one change last.
		if numbers[start] < planned || start > 0 && numbers[start] < answered {
			return numbers[start] + 1, nil
		}
		for start > 0 && numbers[start-1]+1 == numbers[start] {
			start--
		}
		if start == 0 {
			return 0, nil
		}
		// The changes from start on have no gap, so a snapshot must be among them. It need not be the first, since a kill
		// can cut the purge of the earlier ones short. If one is purged as it is read, a planner is folding: look again.
		folded := false
		for _, number := range numbers[start:] {
			change, sequence, err := bus.LastOf[struct{ Snapshot bool }](ctx, b, bus.Desired, wire.ChangeSubject(number))
			if err != nil || change.Snapshot {
				return 0, err
			}
			folded = sequence == 0
			if folded {
				break
			}
		}
		if !folded {
			return numbers[start] - 1, nil
		}
	}
}
