package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Unlike Verify, the checks here read whole streams, and are right only while nobody writes.

// FindUnreadable says how many of a stream's messages cannot be read, or returns "". NATS checks a message's checksum
// only as it reads the message, and silently skips a bad one.
func FindUnreadable(ctx context.Context, b *bus.Bus, name bus.Stream) (string, error) {
	var read uint64
	if err := scan(ctx, b, name, jetstream.ConsumerConfig{HeadersOnly: true}, func(jetstream.Msg) { read++ }); err != nil {
		return "", err
	}
	// The count comes after the scan, during which messages may expire.
	stream, err := b.Stream(ctx, name)
	if err != nil {
		return "", err
	}
	// When NATS cuts a damaged file off, it lowers its count of messages but keeps their subjects.
	stored := max(stream.CachedInfo().State.Msgs, stream.CachedInfo().State.NumSubjects)
	if read < stored {
		return fmt.Sprintf("%d of its %d messages are unreadable", stored-read, stored), nil
	}
	return "", nil
}

// registration is one SveltosCluster, from its creation to its deletion.
type registration struct {
	Cluster     api.Key   `json:"cluster"`
	Incarnation types.UID `json:"incarnation"`
}

// FindLostPlan names a cluster whose worker has taken up a later plan than the store holds, or returns "". That happens
// when NATS has dropped a plan, so that the plan before it shows again. The worker would then remove what the lost plan
// had added.
func FindLostPlan(ctx context.Context, b *bus.Bus) (finding string, err error) {
	type storedPlan struct {
		version wire.PlanVersion
		time    time.Time
	}
	// A cluster that has moved has a plan under each shard, and the later one counts.
	plans := map[registration]storedPlan{}
	err = scanBodies(ctx, b, bus.Desired, wire.AllPlans, func(plan *struct {
		registration
		Version wire.PlanVersion `json:"version"`
	}, stored time.Time) {
		plans[plan.registration] = storedPlan{plan.Version, stored}
	})
	if err != nil || len(plans) == 0 {
		return "", err
	}
	err = scanBodies(ctx, b, bus.Outcomes, wire.AllReports, func(report *wire.Report, stored time.Time) {
		plan, planned := plans[registration{report.Cluster, report.Incarnation}]
		// A plan that is newer than the report is no leftover, whatever its version.
		if planned && plan.version < report.Plan && plan.time.Before(stored) {
			finding = fmt.Sprintf("it lacks plan %d of cluster %s", report.Plan, report.Cluster.Path())
		}
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "", nil
	}
	return finding, err
}

// scanBodies is scan for the decoded bodies on some subjects.
func scanBodies[T any](ctx context.Context, b *bus.Bus, name bus.Stream, filter string, visit func(body *T, stored time.Time)) error {
	return scan(ctx, b, name, jetstream.ConsumerConfig{FilterSubject: filter}, func(m jetstream.Msg) {
		data := m.Data()
		if len(data) == 0 {
			data, _ = b.Blob(ctx, api.Digest(m.Headers().Get("ce-dataref"))) // The services report a lost body.
		}
		body, bodyErr := wire.Decode[T](data)
		meta, metaErr := m.Metadata()
		if bodyErr == nil && metaErr == nil {
			visit(body, meta.Timestamp)
		}
	})
}

// scan visits each message that NATS can read. bus.Load would wait for ever for one that NATS counts and cannot read.
func scan(ctx context.Context, b *bus.Bus, name bus.Stream, config jetstream.ConsumerConfig, visit func(jetstream.Msg)) error {
	const batchSize = 500
	config.AckPolicy, config.MemoryStorage = jetstream.AckNonePolicy, true
	consumer, err := b.JetStream().CreateConsumer(ctx, string(name), config)
	if err != nil {
		return err
	}
	for more := true; more; {
		batch, err := consumer.FetchNoWait(batchSize)
		if err != nil {
			return err
		}
		more = false
		for m := range batch.Messages() {
			visit(m)
			more = true
		}
		if err := batch.Error(); err != nil {
			return err
		}
	}
	return b.JetStream().DeleteConsumer(ctx, string(name), consumer.CachedInfo().Name)
}
