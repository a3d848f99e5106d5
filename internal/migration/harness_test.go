package migration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// oldStore is a store of format 1, with the outcomes and plans that it must have after a migration.
type oldStore struct {
	*migration
	t      *testing.T
	ctx    context.Context
	server *natstest.Server
	want   map[string]string
}

func clusterKey(number int) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "default", Name: fmt.Sprint("c", number)}
}

func newOldStore(t *testing.T, clusters int) *oldStore {
	// The limit only keeps a broken test from hanging.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	s := &oldStore{t: t, ctx: ctx, server: natstest.Start(t), want: map[string]string{}}
	s.migration = &migration{bus: must(store.Open(ctx, natstest.Connect(t, s.server), "test")), log: quiet}
	must(0, s.configure(ctx, bus.Desired, func(config *jetstream.StreamConfig) {
		config.Metadata[store.FormatKey] = "1"
		config.Subjects = slices.DeleteFunc(config.Subjects, func(subject string) bool { return subject == wire.MigrationSubject })
	}))
	must(0, s.configure(ctx, bus.Outcomes, func(config *jetstream.StreamConfig) {
		config.Subjects[slices.Index(config.Subjects, wire.AllSegments)] = allOutcomes
	}))
	var plans, outcomes []bus.Message
	for number := range clusters {
		plan := wire.Plan{Cluster: clusterKey(number), Shard: api.DefaultShard, Version: 3}
		for profile := range 4 {
			job := wire.Job{Profile: api.Key{Kind: api.KindClusterProfile, Name: fmt.Sprint("p", profile)}, Generation: 2, Revision: wire.Sum(nil)}
			o := &wire.Outcome{
				Cluster: plan.Cluster, Profile: job.Profile, State: api.StateProvisioned, Time: time.Unix(1e9, int64(number)).UTC(),
				Objects: []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: job.Profile.Name}}},
			}
			plan.Jobs, outcomes = append(plan.Jobs, job), append(outcomes, s.outcomeMessage(o))
			s.want[outcomeSubject(o)] = string(wire.Canonical(o))
		}
		subject := wire.PlanSubject(plan.Shard, plan.Cluster)
		plans, s.want[subject] = append(plans, bus.Compose(ctx, s.bus, subject, wire.TypePlan, plan)), string(wire.Canonical(plan))
	}
	must(0, errors.Join(s.bus.Publish(ctx, plans...), s.bus.Publish(ctx, outcomes...)))
	return s
}

func outcomeSubject(o *wire.Outcome) string {
	return fmt.Sprintf("tender.outcome.%d.%s.%s.unit", wire.Partition(o.Cluster), o.Cluster.Name, o.Profile.Name)
}

func (s *oldStore) outcomeMessage(o *wire.Outcome) bus.Message {
	return bus.Compose(s.ctx, s.bus, outcomeSubject(o), typeOutcome, o)
}

func write[T any](s *oldStore, subject string, t contract.Type, body T) {
	must(0, s.bus.Publish(s.ctx, bus.Compose(s.ctx, s.bus, subject, t, body)))
}

func (s *oldStore) migrate() { must(0, Run(s.ctx, s.bus, quiet)) }

func (s *oldStore) messages(stream bus.Stream, subjects ...string) (all []bus.Message) {
	must(s.bus.Load(s.ctx, bus.Reader{Stream: stream, Subjects: subjects, Handle: func(m bus.Message) error { all = append(all, m); return nil }}))
	return all
}

func (s *oldStore) wantMigrated() {
	s.t.Helper()
	got := map[string]string{}
	for _, m := range s.messages(bus.Outcomes, wire.AllSegments) {
		for _, o := range must(must(wire.DecodeSegment(m.Data)).Outcomes()) {
			got[outcomeSubject(o)] = string(wire.Canonical(o))
		}
	}
	plans := store.NewPlans(s.bus)
	for _, m := range s.messages(bus.Desired, wire.AllPlans) {
		plan := must(plans.Read(s.ctx, m))
		plan.List = ""
		got[m.Subject] = string(wire.Canonical(plan))
	}
	if !maps.Equal(got, s.want) {
		s.t.Errorf("got %.2000s, want %.2000s", fmt.Sprint(got), fmt.Sprint(s.want))
	}
	left := slices.ContainsFunc(s.messages(bus.Outcomes), func(m bus.Message) bool { return strings.HasPrefix(m.Subject, "tender.outcome.") })
	if migrated := must(store.Migrated(s.ctx, s.bus)); !migrated || left {
		s.t.Errorf("migrated: %t; old outcomes are left: %t", migrated, left)
	}
}

// storeWrite begins each request that changes the store, in the protocol of NATS.
var storeWrite = regexp.MustCompile(`H?PUB (tender\.|\$JS\.API\.STREAM\.(UPDATE|PURGE))`)

// mortal is the connection of a process that is killed after some writes.
type mortal struct {
	net.Conn
	server *natstest.Server
	writes int
	die    func()
}

func (m *mortal) InProcessConn() (_ net.Conn, err error) {
	if m.Conn != nil {
		return nil, net.ErrClosed
	}
	m.Conn, err = m.server.InProcessConn()
	return m, err
}

func (m *mortal) Write(data []byte) (int, error) {
	found := storeWrite.FindAllIndex(data, -1)
	if len(found) <= m.writes {
		m.writes -= len(found)
		return m.Conn.Write(data)
	}
	sent, _ := m.Conn.Write(data[:found[m.writes][0]])
	m.die()
	return sent, errors.Join(net.ErrClosed, m.Close())
}

// failures is a log that tells of each failed try.
type failures chan string

func (f failures) Write(line []byte) (int, error) {
	select {
	case f <- string(line):
	default:
	}
	return len(line), nil
}
