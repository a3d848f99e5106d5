// Package store is what Tender keeps in JetStream, over a bus: the streams and their format, the inbox of events, the
// blobs, the notices, and the check that nothing is lost.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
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

// Open is bus.New for a service: it also makes the streams that are missing, and waits until the store has this release's format.
func Open(ctx context.Context, conn *nats.Conn, service string) (*bus.Bus, error) {
	b, err := OpenUnmigrated(ctx, conn, service)
	if err != nil {
		return nil, err
	}
	return b, awaitMigration(ctx, b, slog.Default().With("service", service))
}

// OpenUnmigrated is Open for a caller that migrates the store itself.
func OpenUnmigrated(ctx context.Context, conn *nats.Conn, service string) (*bus.Bus, error) {
	b, err := bus.New(conn, service)
	if err != nil {
		return nil, err
	}
	if err := AwaitStreams(ctx, b, slog.Default()); err != nil {
		return nil, err
	}
	return b, nil
}

// AwaitStreams is EnsureStreams, tried again while a NATS cluster is still forming. It logs what it waits for.
func AwaitStreams(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	limit := time.Now().Add(clusterPatience)
	nextReminder := time.Now()
	for {
		err := EnsureStreams(ctx, b)
		permanent := b.Conn().IsClosed() || errors.Is(err, ErrFormat)
		loneServerAnswered := b.Conn().IsConnected() && !b.MayBeClustered()
		if err == nil || ctx.Err() != nil || permanent || loneServerAnswered {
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

// EnsureStreams makes the streams that are missing. It leaves the others as they are, since an operator may have tuned them.
func EnsureStreams(ctx context.Context, b *bus.Bus) error {
	err := ensureStreams(ctx, b, b.MayBeClustered())
	if refusal, is := errors.AsType[*jetstream.APIError](err); is && refusal.ErrorCode == errCodeReplicasNotSupported {
		b.SetClustered(false)
		return ensureStreams(ctx, b, false)
	}
	return err
}

func ensureStreams(ctx context.Context, b *bus.Bus, clustered bool) error {
	for _, config := range streamConfigs(clustered) {
		stream, err := ensureStream(ctx, b, config)
		if err != nil {
			return fmt.Errorf("open stream %s: %w", config.Name, err)
		}
		switch stored := stream.CachedInfo().Config; {
		case stored.Replicas > 1:
			b.SetClustered(true)
		case config.Name == string(bus.Leases) && stored.Storage == jetstream.MemoryStorage:
			b.SetClustered(false) // Only a lone server keeps leases in memory.
		}
		if _, err := FormatOf(stream); err != nil {
			return err
		}
	}
	return nil
}

func ensureStream(ctx context.Context, b *bus.Bus, config jetstream.StreamConfig) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*bus.AskTimeout)
	defer cancel()
	stream, err := b.JetStream().Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.JetStream().CreateStream(ctx, config)
	}
	return stream, err
}

func streamConfigs(clustered bool) []jetstream.StreamConfig {
	latest := func(name bus.Stream, subjects ...string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name: string(name), Subjects: subjects, Storage: jetstream.FileStorage,
			MaxMsgsPerSubject: 1, AllowAtomicPublish: true, AllowMsgTTL: true,
		}
	}
	leases := latest(bus.Leases, wire.AllLeases)
	if !clustered {
		// An idle fleet then writes nothing to disk. A NATS cluster uses the disk, since a node that restarts must remember a revocation.
		leases.Storage = jetstream.MemoryStorage
	}
	verdicts := latest(bus.Verdicts, wire.AllVerdicts)
	verdicts.MaxAge, verdicts.MaxMsgs, verdicts.AllowMsgTTL = contract.VerdictLife, contract.MostVerdicts, false
	desired := latest(bus.Desired, wire.AllChanges, wire.AllPlans, wire.AllSources, wire.AllHistories,
		wire.MarkSubject, wire.NeedsSubject, wire.TokensSubject, wire.IntakeSubject, wire.GarbageSubject, wire.RestoreSubject, wire.MigrationSubject)
	desired.Metadata = map[string]string{FormatKey: strconv.Itoa(wire.Format)}
	// The stream with the format comes first, so that nothing is made in a newer store.
	configs := []jetstream.StreamConfig{
		desired,
		{Name: string(bus.Events), Subjects: []string{wire.AllEvents}, Storage: jetstream.FileStorage, MaxMsgs: limits.QueuedEvents, Discard: jetstream.DiscardNew},
		verdicts,
		{
			Name: string(bus.Notices), Subjects: []string{wire.AllNotices}, Storage: jetstream.FileStorage,
			MaxAge: noticeLife, MaxMsgs: mostNotices, AllowAtomicPublish: true,
		},
		latest(bus.Outcomes, wire.AllSegments, wire.AllReports, wire.AllWorkers, wire.AllClaims, wire.AllFences, wire.AllSinks, wire.ListenersSubject),
		latest(bus.Notified, wire.AllNotified),
		latest(bus.Blobs, wire.AllBlobs),
		latest(bus.Logins, wire.AllLogins),
		leases,
	}
	for i := range configs {
		if clustered {
			configs[i].Replicas = clusterReplicas
		}
	}
	return configs
}
