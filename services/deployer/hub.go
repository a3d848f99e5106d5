package deployer

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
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
	plans  store.Plans
}

func (h hub) Blob(ctx context.Context, digest api.Digest) ([]byte, error) {
	return h.bus.Blob(ctx, digest)
}

func (h hub) Save(take func() state.Update) <-chan struct{} {
	return h.writer.QueueLater(func() (messages []bus.Message) {
		update := take()
		// Readers add no span for these messages. An outcome that is to have one says so itself.
		ctx := telemetry.Muted(telemetry.Continue(context.Background(), update.Trace))
		for _, segment := range update.Segments {
			messages = append(messages, bus.ComposeSegment(ctx, h.bus, update.Cluster, segment))
		}
		if update.Report == nil {
			return messages
		}
		report := bus.Compose(ctx, h.bus, wire.ReportSubject(update.Cluster), wire.TypeReport, update.Report)
		if update.Report.Gone {
			report = report.WithTTL()
		}
		return append(messages, report)
	})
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
	stored, _, err := bus.LastOf[wire.StoredPlan](ctx, h.bus, bus.Desired, wire.PlanSubject(twin.Shard, twin.Cluster))
	if err != nil {
		return nil, err
	}
	if stored.Version < twin.Version {
		return nil, redact.Errorf("the store has not given its latest plan")
	}
	return h.plans.Whole(ctx, &stored)
}

func (h hub) ProofOf(ctx context.Context, cluster api.Key) (lease string, err error) {
	report, _, err := bus.LastOf[wire.Report](ctx, h.bus, bus.Outcomes, wire.ReportSubject(cluster))
	if err != nil || report.Agent == nil || report.Agent.Version == "" {
		return "", err
	}
	return wire.AgentLease(cluster, report.Agent.LeaseScope), nil
}

func (h hub) OutcomesOf(ctx context.Context, cluster api.Key) (progress.Outcomes, error) {
	log := wire.RecordLog{Cluster: cluster}
	_, err := h.bus.Load(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: []string{wire.SegmentsOf(cluster)}, Handle: func(m bus.Message) error { return loadSegment(&log, m) },
	})
	if err != nil {
		return nil, err
	}
	outcomes := progress.Outcomes{}
	return outcomes, log.Outcomes(outcomes.Record)
}
