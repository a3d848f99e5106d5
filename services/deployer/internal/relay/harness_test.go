package relay

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var web = api.Key{Kind: api.KindClusterProfile, Name: "web"}

// memoryHub is the store behind some relays.
type memoryHub struct {
	run.TwinSource

	mu      sync.Mutex
	blobs   map[api.Digest][]byte
	records map[api.Key]state.Stored
	writes  int
}

func newMemoryHub() *memoryHub {
	return &memoryHub{blobs: map[api.Digest][]byte{}, records: map[api.Key]state.Stored{}}
}

func (h *memoryHub) put(data []byte) api.Digest {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.blobs[wire.Sum(data)] = data
	return wire.Sum(data)
}

func (h *memoryHub) Blob(_ context.Context, digest api.Digest) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.blobs[digest], nil
}

func (h *memoryHub) Save(take func() state.Update) <-chan struct{} {
	stored := make(chan struct{})
	go func() {
		defer close(stored)
		h.mu.Lock()
		defer h.mu.Unlock()
		update := take()
		record := h.records[update.Cluster]
		record.Log.Cluster = update.Cluster
		for _, segment := range update.Segments {
			record.Log.Load(segment.Slot, segment.Body)
		}
		if update.Report != nil {
			record.Report = update.Report
		}
		h.records[update.Cluster] = record
		h.writes++
	}()
	return stored
}

func (h *memoryHub) stored(cluster api.Key) (record state.Stored, writes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.records[cluster], h.writes
}

// plan has one job, whose content is the text.
func (h *memoryHub) plan(name, text string) *wire.Plan {
	unit := wire.Unit{ID: api.UnitID{Feature: api.FeatureResources, Name: "a"}, Manifests: &wire.Manifests{Content: wire.Content{Blob: h.put([]byte(text))}}}
	return &wire.Plan{
		Cluster: api.Key{Kind: api.KindCluster, Namespace: "default", Name: name}, Incarnation: types.UID("uid-" + name), Version: 5,
		Access: wire.Access{Pull: true, FailureThreshold: 3},
		Jobs:   []wire.Job{{Profile: web, Generation: 5, Revision: h.put(wire.Canonical(wire.Revision{Units: []wire.Unit{unit}}))}},
	}
}

func outcomeOf(plan *wire.Plan, unit string, state api.State) wire.Outcome {
	return wire.Outcome{
		Cluster: plan.Cluster, Incarnation: plan.Incarnation, Profile: web, Unit: api.UnitID{Feature: api.FeatureResources, Name: unit},
		State: state, Time: time.Unix(1e9, 0).UTC(), Objects: []wire.OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: unit}}},
	}
}

// wholeOf is the record of an agent that has carried the plan out.
func wholeOf(plan *wire.Plan) *agentlink.Update {
	return &agentlink.Update{
		Whole: true, Entries: []agentlink.Entry{{Outcome: outcomeOf(plan, "a", api.StateProvisioned)}},
		Report: &wire.Report{Cluster: plan.Cluster, Incarnation: plan.Incarnation, Plan: plan.Version, Connection: wire.Connection{Reachable: true, Identity: "server"}},
	}
}

type freshLease struct{}

func (freshLease) Fresh() bool                  { return true }
func (freshLease) Permit(context.Context) error { return nil }

// world is relays and agents on a real NATS server.
type world struct {
	t      testing.TB
	hub    *memoryHub
	shared *Shared
	agents *nats.Conn
}

func newWorld(t testing.TB, silence time.Duration) *world {
	server, hub := natstest.Start(t), newMemoryHub()
	settings := Settings{Conn: natstest.Connect(t, server), Hub: hub, Lease: freshLease{}, Log: slog.New(slog.DiscardHandler), Silence: silence, Trust: silence}
	return &world{t: t, hub: hub, shared: NewShared(settings), agents: natstest.Connect(t, server)}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// serve returns once the relay has called the agent. stop waits until all that it has stored is there.
func (w *world) serve(a *testAgent, plan *wire.Plan) (r *Relay, stop func()) {
	stored, _ := w.hub.stored(plan.Cluster)
	r = New(w.shared, plan.Cluster, stored)
	r.Offer(wire.Canonical(plan), trace.SpanContext{})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
		w.must(r.record.sync(context.Background()))
	}
	w.t.Cleanup(stop)
	for a.nextFrame().Session != agentlink.AnySession {
		continue
	}
	return r, stop
}

func (w *world) awaitReport(cluster api.Key, what string, holds func(*wire.Report) bool) *wire.Report {
	w.t.Helper()
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		stored, _ := w.hub.stored(cluster)
		if stored.Report != nil && holds(stored.Report) {
			return stored.Report
		}
		if time.Since(began) > time.Minute {
			w.t.Fatalf("want %s, and the report is %s", what, wire.Canonical(stored.Report))
		}
	}
}

func isLive(report *wire.Report) bool { return !report.Agent.Away }

// testAgent speaks the protocol step by step.
type testAgent struct {
	*world
	line  wire.AgentLine
	down  *nats.Subscription
	link  *agentlink.Link
	inbox []*agentlink.Message
}

func (w *world) newAgent(plan *wire.Plan) *testAgent {
	line := wire.AgentLineOf(plan.Cluster, plan.Incarnation)
	down, err := w.agents.SubscribeSync(line.Down)
	w.must(err)
	w.must(w.agents.Flush())
	return &testAgent{world: w, line: line, down: down}
}

func (a *testAgent) nextFrame() agentlink.Frame {
	a.t.Helper()
	m, err := a.down.NextMsg(time.Minute)
	a.must(err)
	frame, err := agentlink.ParseFrame(m.Data)
	a.must(err)
	return frame
}

// next returns nil if the relay ends the session.
func (a *testAgent) next() *agentlink.Message {
	a.t.Helper()
	for len(a.inbox) == 0 {
		frame := a.nextFrame()
		if frame.Session != a.link.ID {
			continue
		}
		whole, err := a.link.Take(frame)
		if err != nil {
			return nil
		}
		for _, packed := range whole {
			m, err := packed.Decode()
			a.must(err)
			a.inbox = append(a.inbox, m)
		}
	}
	m := a.inbox[0]
	a.inbox = a.inbox[1:]
	return m
}

func (a *testAgent) greet(hello agentlink.Hello) *agentlink.Message {
	hello.Protocol, hello.Version, a.inbox = agentlink.Protocol, "v1", nil
	a.link = agentlink.New(agentlink.NewSessionID(), 1<<30, func(frame []byte) { a.must(a.agents.Publish(a.line.Up, frame)) })
	a.link.Send(agentlink.Message{Hello: &hello})
	return a.next()
}

// join greets as an agent that has carried the plan out, and sends its record.
func (a *testAgent) join(plan *wire.Plan) (*agentlink.Welcome, *agentlink.Offer) {
	welcome := a.greet(agentlink.Hello{Process: "first", Server: "server", Incarnation: plan.Incarnation, Plan: plan.Version}).Welcome
	offer := a.next().Offer
	a.link.Send(agentlink.Message{Update: wholeOf(plan)})
	return welcome, offer
}

// settle returns once the relay has taken all that was sent before.
func (a *testAgent) settle() {
	a.t.Helper()
	a.link.Send(agentlink.Message{Question: &agentlink.Question{Topic: agentlink.Twins}})
	if m := a.next(); m == nil || m.Answer == nil {
		a.t.Fatalf("want an answer, got %s", wire.Canonical(m))
	}
}
