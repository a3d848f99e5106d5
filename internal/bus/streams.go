package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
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
	clusterPatience = 2 * time.Minute
)

// Open is New for a service: it also makes the streams that are missing.
func Open(ctx context.Context, conn *nats.Conn, service string) (*Bus, error) {
	b, err := New(conn, service)
	if err != nil {
		return nil, err
	}
	for limit := time.Now().Add(clusterPatience); ; {
		err := b.EnsureStreams(ctx)
		if err == nil {
			return b, nil
		}
		if ctx.Err() != nil || errors.Is(err, ErrFormat) || conn.IsClosed() || time.Now().After(limit) || conn.IsConnected() && !b.Clustered() {
			return nil, err
		}
		_ = clock.Sleep(ctx, 250*time.Millisecond)
	}
}

// Clustered reports whether the server is one of a NATS cluster, where a request may fail while a leader is chosen.
func (b *Bus) Clustered() bool {
	if b.conn.IsConnected() {
		b.clustered.Store(b.conn.ConnectedClusterName() != "")
	}
	return b.clustered.Load()
}

// EnsureStreams leaves a stream that exists as it is: an operator may have tuned it.
func (b *Bus) EnsureStreams(ctx context.Context) error {
	for _, config := range streamConfigs(b.Clustered()) {
		ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
		stream, err := b.js.Stream(ctx, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = b.js.CreateStream(ctx, config)
		}
		if cancel(); err != nil {
			return fmt.Errorf("open stream %s: %w", config.Name, err)
		}
		if err := checkFormat(stream); err != nil {
			return err
		}
	}
	return nil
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
	verdicts.MaxAge, verdicts.MaxMsgs, verdicts.AllowMsgTTL = wire.VerdictLife, wire.MostVerdicts, false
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
