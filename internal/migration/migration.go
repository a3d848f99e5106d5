// Package migration brings a store or a backup of format 1 to this release's format. No other package knows format 1.
//
// Format 1 has a message for each unit's outcome, and all of a cluster's jobs in its plan. Its errors may quote Secrets.
//
// Each step can be repeated, and nothing is dropped before its replacement is on disk. So a migration that is killed, or
// that meets a full disk, goes on at the next try. Every write is conditional, so several planners may try at once.
package migration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
)

// Run returns once all of the store has this release's format. It tries until ctx ends, but returns store.ErrFormat for a newer store.
func Run(ctx context.Context, b *bus.Bus, log *slog.Logger) (err error) {
	m := &migration{bus: b, log: log}
	_ = clock.Retry(ctx, log, "migrate the store", func() error {
		err = m.try(ctx)
		if errors.Is(err, store.ErrFormat) || b.Conn().IsClosed() {
			return nil
		}
		return err
	})
	return err
}

type migration struct {
	bus *bus.Bus
	log *slog.Logger
	// logged is when the progress was last logged.
	logged time.Time
}

type step struct {
	name string
	run  func(context.Context) error
}

func (m *migration) steps() []step {
	return []step{
		{"add the new subjects", m.addSubjects},
		{"stop the earlier release's planners and status services", m.stopReaders},
		{"set the format", m.setFormat},
		{"stop the earlier release's workers", m.stopWorkers},
		{"convert the records", m.convertRecords},
		{"drop the old records", m.dropOutcomes},
		{"convert the plans", m.convertPlans},
		{"convert the record of notices", m.convertNotified},
		{"open the store", m.finish},
	}
}

func (m *migration) try(ctx context.Context) error {
	began, steps := time.Now(), m.steps()
	for i, next := range steps {
		// Another planner may have finished.
		if migrated, err := store.Migrated(ctx, m.bus); migrated || err != nil {
			return err
		}
		m.log.Info("migrating the store", "format", wire.Format, "step", strconv.Itoa(i+1)+" of "+strconv.Itoa(len(steps)), "doing", next.name)
		if err := next.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", next.name, err)
		}
	}
	m.log.Info("the store is migrated", "format", wire.Format, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// progressInterval is the time between two lines of progress within a step.
const progressInterval = 2 * time.Second

func (m *migration) logProgress(doing string, done, left uint64) {
	if time.Since(m.logged) > progressInterval {
		m.logged = time.Now()
		m.log.Info("migrating the store", "doing", doing, "done", done, "of", done+left)
	}
}

// configure edits a stream's settings, and keeps what an operator has tuned.
func (m *migration) configure(ctx context.Context, name bus.Stream, edit func(*jetstream.StreamConfig)) error {
	ctx, cancel := context.WithTimeout(ctx, 5*bus.AskTimeout)
	defer cancel()
	stream, err := m.bus.Stream(ctx, name)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	edit(&config)
	_, err = m.bus.JetStream().UpdateStream(ctx, config)
	return err
}

func (m *migration) addSubjects(ctx context.Context) error {
	add := func(subject string) func(*jetstream.StreamConfig) {
		return func(config *jetstream.StreamConfig) {
			if !slices.Contains(config.Subjects, subject) {
				config.Subjects = append(config.Subjects, subject)
			}
		}
	}
	return errors.Join(m.configure(ctx, bus.Desired, add(wire.MigrationSubject)), m.configure(ctx, bus.Outcomes, add(wire.AllSegments)))
}

// setFormat keeps the earlier release's services from starting, and its workers from joining again.
func (m *migration) setFormat(ctx context.Context) error {
	return m.configure(ctx, bus.Desired, func(config *jetstream.StreamConfig) {
		if config.Metadata == nil {
			config.Metadata = map[string]string{}
		}
		config.Metadata[store.FormatKey] = strconv.Itoa(wire.Format)
	})
}

// finish writes only once, since a second message would end the term of the planner that has begun to lead.
func (m *migration) finish(ctx context.Context) error {
	barrier, sequence, err := bus.LastOf[wire.Migration](ctx, m.bus, bus.Desired, wire.MigrationSubject)
	if err != nil || barrier.Done {
		return err
	}
	_, err = m.bus.Swap(ctx, m.readersBarrier(ctx, true).Replacing(sequence))
	return err
}

// loadEarlier is Load for a step that appends what it has converted. If another planner has finished meanwhile, the
// messages may be this release's, and it returns bus.ErrOvertaken.
func (m *migration) loadEarlier(ctx context.Context, reader bus.Reader) (last uint64, err error) {
	if last, err = m.bus.Load(ctx, reader); err != nil {
		return 0, err
	}
	migrated, err := store.Migrated(ctx, m.bus)
	if migrated {
		return 0, bus.ErrOvertaken
	}
	return last, err
}
