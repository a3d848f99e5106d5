package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Stream is the name of one of Tender's streams.
type Stream string

// The streams.
const (
	// Events holds requests for changes until the planner has answered them.
	Events Stream = "TENDER_EVENTS"
	// Verdicts holds the answers to events, which also tell an event that comes again.
	Verdicts Stream = "TENDER_VERDICTS"
	// Notices holds what Tender tells other systems.
	Notices Stream = "TENDER_NOTICES"
	// Told holds what the notices have said so far.
	Told Stream = "TENDER_TOLD"
	// Desired holds all that the planner writes. It is one stream so that one compare-and-set fences it all.
	Desired Stream = "TENDER_DESIRED"
	// Outcomes holds all that deployers write, and the fences that stop them.
	Outcomes Stream = "TENDER_OUTCOMES"
	// Blobs holds content by its digest.
	Blobs Stream = "TENDER_BLOBS"
	// Leases holds signs of life. Losing it costs each worker a fresh start, and nothing else.
	Leases Stream = "TENDER_LEASES"
)

const (
	clusterReplicas = 3
	noticeLife      = 7 * 24 * time.Hour
	mostNotices     = 100_000
	// clusterPatience is how long a service waits at its start for a NATS cluster to form.
	clusterPatience  = 2 * time.Minute
	reminderInterval = 10 * time.Second

	// errCodeReplicasNotSupported is how a lone server refuses a stream with replicas.
	errCodeReplicasNotSupported jetstream.ErrorCode = 10074
)

// Open is New for a service: it also makes the streams that are missing.
func Open(ctx context.Context, conn *nats.Conn, service string) (*Bus, error) {
	b, err := New(conn, service)
	if err != nil {
		return nil, err
	}
	if err := b.AwaitStreams(ctx, slog.Default()); err != nil {
		return nil, err
	}
	return b, nil
}

// AwaitStreams is EnsureStreams with patience for a NATS cluster that is still forming. It logs what it waits for.
func (b *Bus) AwaitStreams(ctx context.Context, log *slog.Logger) error {
	limit := time.Now().Add(clusterPatience)
	for nextReminder := time.Now(); ; {
		err := b.EnsureStreams(ctx)
		mayPass := !b.conn.IsClosed() && (!b.conn.IsConnected() || b.mayBeClustered()) && !errors.Is(err, ErrFormat)
		if err == nil || ctx.Err() != nil || !mayPass {
			return err
		}
		if time.Now().After(limit) {
			return fmt.Errorf("JetStream is not ready after %s: %w", clusterPatience, err)
		}
		if time.Now().After(nextReminder) {
			log.Warn("waiting for JetStream; a NATS cluster needs three nodes and a leader", "error", err, "remaining", time.Until(limit).Round(time.Second))
			nextReminder = time.Now().Add(reminderInterval)
		}
		_ = clock.Sleep(ctx, 250*time.Millisecond)
	}
}

// Clustered reports whether the server is one of a NATS cluster, where a request may fail while a leader is chosen.
func (b *Bus) Clustered() bool {
	if !b.proven.Load() && b.conn.IsConnected() {
		// A lone server with a leaf-node remote gives its own name as that of a cluster.
		name := b.conn.ConnectedClusterName()
		b.clustered.Store(name != "" && name != b.conn.ConnectedServerName())
	}
	return b.clustered.Load()
}

// mayBeClustered does not trust the server's name, since a stream that is made with one replica keeps it.
func (b *Bus) mayBeClustered() bool {
	return b.Clustered() || !b.proven.Load() && b.conn.ConnectedClusterName() != ""
}

func (b *Bus) prove(clustered bool) {
	b.proven.Store(true)
	b.clustered.Store(clustered)
}

// EnsureStreams leaves a stream that exists as it is: an operator may have tuned it.
func (b *Bus) EnsureStreams(ctx context.Context) error {
	err := b.ensureStreams(ctx, b.mayBeClustered())
	if refusal, is := errors.AsType[*jetstream.APIError](err); is && refusal.ErrorCode == errCodeReplicasNotSupported {
		b.prove(false)
		return b.ensureStreams(ctx, false)
	}
	return err
}

func (b *Bus) ensureStreams(ctx context.Context, clustered bool) error {
	for _, config := range streamConfigs(clustered) {
		stream, err := b.ensureStream(ctx, config)
		if err != nil {
			return fmt.Errorf("open stream %s: %w", config.Name, err)
		}
		switch stored := stream.CachedInfo().Config; {
		case stored.Replicas > 1:
			b.prove(true)
		case config.Name == string(Leases) && stored.Storage == jetstream.MemoryStorage:
			b.prove(false) // They are made so only on a lone server.
		}
		if err := checkFormat(stream); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bus) ensureStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.js.CreateStream(ctx, config)
	}
	return stream, err
}

func streamConfigs(clustered bool) []jetstream.StreamConfig {
	latest := func(name Stream, subjects ...string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name: string(name), Subjects: subjects, Storage: jetstream.FileStorage,
			MaxMsgsPerSubject: 1, AllowAtomicPublish: true, AllowMsgTTL: true,
		}
	}
	leases := latest(Leases, wire.AllLeases)
	if !clustered {
		// An idle fleet then writes nothing to disk. Replicas that restart must remember a revocation, so they use it.
		leases.Storage = jetstream.MemoryStorage
	}
	verdicts := latest(Verdicts, wire.AllVerdicts)
	verdicts.MaxAge, verdicts.MaxMsgs, verdicts.AllowMsgTTL = contract.VerdictLife, contract.MostVerdicts, false
	desired := latest(Desired, wire.AllChanges, wire.AllPlans, wire.AllSources, wire.AllHistories,
		wire.MarkSubject, wire.NeedsSubject, wire.TokensSubject, wire.IntakeSubject, wire.CondemnedSubject, wire.RestoreSubject)
	desired.Metadata = map[string]string{formatKey: strconv.Itoa(wire.Format)}
	// The stream with the format comes first, so that nothing is made in a newer store.
	configs := []jetstream.StreamConfig{
		desired,
		{Name: string(Events), Subjects: []string{wire.AllEvents}, Storage: jetstream.FileStorage, MaxMsgs: limits.QueuedEvents, Discard: jetstream.DiscardNew},
		verdicts,
		{
			Name: string(Notices), Subjects: []string{wire.AllNotices}, Storage: jetstream.FileStorage,
			MaxAge: noticeLife, MaxMsgs: mostNotices, AllowAtomicPublish: true,
		},
		latest(Outcomes, wire.AllOutcomes, wire.AllReports, wire.AllWorkers, wire.AllClaims, wire.AllFences, wire.AllSinks, wire.ListenersSubject),
		latest(Told, wire.AllTold),
		latest(Blobs, wire.AllBlobs),
		leases,
	}
	for i := range configs {
		if clustered {
			configs[i].Replicas = clusterReplicas
		}
	}
	return configs
}
