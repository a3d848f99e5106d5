package deployer

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// twinsTimeout bounds the question to the planner.
const twinsTimeout = 10 * time.Second

// hub implements engine.Hub on NATS.
type hub struct {
	bus    *bus.Bus
	writer *bus.Writer
}

func (h hub) Blob(ctx context.Context, digest api.Digest) ([]byte, error) {
	return h.bus.Blob(ctx, digest)
}

func (h hub) PutOutcome(ctx context.Context, o *wire.Outcome) <-chan struct{} {
	m := bus.Compose(ctx, h.bus, wire.OutcomeSubject(o.Cluster, o.Profile, o.Unit), wire.TypeOutcome, o)
	if o.State == api.StateRemoved {
		m = m.WithTTL()
	}
	return h.writer.Queue(m)
}

func (h hub) PutReport(ctx context.Context, report *wire.Report) <-chan struct{} {
	m := bus.Compose(ctx, h.bus, wire.ReportSubject(report.Cluster), wire.TypeReport, report)
	if report.Gone {
		m = m.WithTTL()
	}
	return h.writer.Queue(m)
}

func (h hub) Renew(ctx context.Context, renewal wire.Renewal) error {
	event := bus.Compose(ctx, h.bus, wire.EventSubject(contract.TypeRenew), contract.TypeRenew, renewal)
	verdict, err := bus.Await[contract.Verdict](ctx, h.bus, event.VerdictSubject(), func() error { return store.InboxOf(h.bus).Submit(ctx, event) })
	switch {
	case err != nil:
		return errors.New("no planner has stored the new token")
	case len(verdict.Problems) > 0:
		return errors.New(verdict.Problems[0].Message)
	}
	return nil
}

func (h hub) TwinsOf(ctx context.Context, cluster api.Key) ([]wire.Twin, error) {
	ctx, cancel := context.WithTimeout(ctx, twinsTimeout)
	defer cancel()
	twins, err := bus.Ask[[]wire.Twin](ctx, h.bus, wire.TwinsSubject, wire.TwinsQuery{Cluster: cluster})
	if err != nil {
		return nil, err
	}
	return *twins, nil
}

func (h hub) PlanOf(ctx context.Context, twin wire.Twin) (*wire.Plan, error) {
	plan, _, err := bus.LastOf[wire.Plan](ctx, h.bus, bus.Desired, wire.PlanSubject(twin.Shard, twin.Cluster))
	if err == nil && plan.Version < twin.Version {
		err = redact.Errorf("the store has not given its latest plan")
	}
	return &plan, err
}

func (h hub) OutcomesOf(ctx context.Context, cluster api.Key) (progress.Outcomes, error) {
	outcomes := progress.Outcomes{}
	_, err := h.bus.Load(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: wire.RecordSubjects(cluster)[:1],
		Handle: func(m bus.Message) error {
			return bus.Handle(m, func(outcome *wire.Outcome) error {
				outcomes.Record(outcome)
				return nil
			})
		},
	})
	return outcomes, err
}
