package planner

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// answered holds hashes of the subjects that may have a verdict, which spares new events a look into the store.
type answered struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
}

func (a answered) add(subject string) { a.hashes[maphash.String(a.seed, subject)] = struct{}{} }

func (a answered) mayHave(subject string) bool {
	_, has := a.hashes[maphash.String(a.seed, subject)]
	return has
}

func (t *term) loadAnswered(ctx context.Context) error {
	subjects, err := t.bus.Subjects(ctx, bus.Verdicts, wire.AllVerdicts)
	if err != nil {
		return err
	}
	t.answered = answered{maphash.MakeSeed(), map[uint64]struct{}{}}
	for subject := range subjects {
		t.answered.add(subject)
	}
	return nil
}

// storedVerdict is the zero value if there is none.
func (t *term) storedVerdict(ctx context.Context, subject string) (verdict contract.Verdict, err error) {
	if t.answered.mayHave(subject) {
		verdict, _, err = bus.LastOf[contract.Verdict](ctx, t.bus, bus.Verdicts, subject)
	}
	return verdict, err
}

// earlierVerdict is marked Repeated if the event has been accepted before. One that was refused had no effect, and is
// judged again.
func (t *term) earlierVerdict(ctx context.Context, subject string) (verdict contract.Verdict, err error) {
	if at := slices.IndexFunc(t.outbox.answers, func(a wire.Answer) bool { return a.Subject == subject }); at >= 0 {
		verdict = t.outbox.answers[at].Verdict
	} else {
		verdict, err = t.storedVerdict(ctx, subject)
	}
	verdict.Repeated = !verdict.Time.IsZero() && verdict.Refusal == ""
	return verdict, err
}

func (t *term) storeVerdicts(ctx context.Context, answers []wire.Answer) error {
	messages := make([]bus.Message, len(answers))
	for i, answer := range answers {
		t.answered.add(answer.Subject)
		messages[i] = bus.Compose(ctx, t.bus, answer.Subject, wire.TypeVerdict, answer.Verdict)
	}
	if err := t.bus.Publish(ctx, messages...); err != nil || len(t.answered.hashes) < 2*contract.MostVerdicts {
		return err
	}
	return t.loadAnswered(ctx)
}
