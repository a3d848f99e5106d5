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
	count := func(bus.Message) error {
		read++
		return nil
	}
	if _, err := b.Load(ctx, bus.Reader{Stream: name, HeadersOnly: true, SkipUnreadable: true, Handle: count}); err != nil {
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

// planHead is what FindLostPlan reads of a wire.Plan.
type planHead struct {
	registration
	Version wire.PlanVersion `json:"version"`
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
	err = scanBodies(ctx, b, bus.Desired, wire.AllPlans, func(plan *planHead, stored time.Time) {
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
	return finding, err
}

// scanBodies visits the messages on some subjects. It skips those that it cannot read, which the services report.
func scanBodies[T any](ctx context.Context, b *bus.Bus, name bus.Stream, filter string, visit func(body *T, stored time.Time)) error {
	_, err := b.Load(ctx, bus.Reader{
		Stream: name, Subjects: []string{filter}, SkipUnreadable: true,
		BodyLost: func(bus.Message, error) error { return nil },
		Handle: func(m bus.Message) error {
			if body, err := bus.Decode[T](m); err == nil {
				visit(body, m.Time)
			}
			return nil
		},
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil // The store is new.
	}
	return err
}
