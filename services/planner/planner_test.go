package planner_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner"
)

type bench struct {
	t               *testing.T
	ctx             context.Context
	bus             *bus.Bus
	collectInterval time.Duration
}

func newBench(t *testing.T) *bench {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	b, err := store.Open(ctx, natstest.Connect(t, natstest.Start(t)), "test")
	if err != nil {
		t.Fatal(err)
	}
	return &bench{t: t, ctx: ctx, bus: b}
}

// start runs a planner until the function that it returns is called.
func (b *bench) start(log slog.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	done := make(chan error, 1)
	go func() {
		done <- planner.Run(ctx, planner.Config{Conn: b.bus.Conn(), Log: slog.New(log), CollectInterval: b.collectInterval})
	}()
	return func() {
		cancel()
		if <-done != nil {
			b.t.Error("the planner failed")
		}
	}
}

func (b *bench) event(name, value string) bus.Message {
	object := api.New(api.KindConfigMap).(*corev1.ConfigMap)
	object.Name, object.Data = name, map[string]string{"key": value}
	return bus.Compose(b.ctx, b.bus, wire.EventSubject(contract.TypeApply), contract.TypeApply, object)
}

func (b *bench) send(event bus.Message) *contract.Verdict {
	b.t.Helper()
	verdict := b.awaitVerdict(event.VerdictSubject(), func() { b.must(b.bus.Publish(b.ctx, event)) })
	if len(verdict.Problems) > 0 {
		b.t.Fatalf("%+v", verdict)
	}
	return verdict
}

// awaitVerdict returns once the verdict is stored, which is after it is received. A planner that starts in between sends it again.
func (b *bench) awaitVerdict(subject string, send func()) *contract.Verdict {
	b.t.Helper()
	received, err := bus.Await[contract.Verdict](b.ctx, b.bus, subject, func() error { send(); return nil })
	b.must(err)
	for ; ; time.Sleep(time.Millisecond) {
		stored, _, err := bus.LastOf[contract.Verdict](b.ctx, b.bus, bus.Verdicts, subject)
		b.must(err)
		if !stored.Time.Before(received.Time) {
			return received
		}
	}
}

func TestAnEventThatComesAgainAfterARestartGetsItsFirstVerdict(t *testing.T) {
	b := newBench(t)
	stop, event := b.start(slog.DiscardHandler), b.event("a", "1")
	first := b.send(event)
	stop()
	defer b.start(slog.DiscardHandler)()
	first.Repeated = true
	if again := b.send(event); fmt.Sprint(again) != fmt.Sprint(first) || again.Results[0].Effect != contract.Created {
		t.Errorf("the verdicts are %+v and %+v", first, again)
	}
}

func TestALongLogIsFoldedAndLosesNothing(t *testing.T) {
	b := newBench(t)
	stop := b.start(slog.DiscardHandler)
	b.send(b.event("first", "kept"))
	const edits = 12
	for i := range edits {
		b.send(b.event("large", fmt.Sprint(i, strings.Repeat("x", 500<<10))))
	}
	stop()
	defer b.start(slog.DiscardHandler)()
	if verdict := b.send(b.event("first", "kept")); verdict.Results[0].Effect != contract.Unchanged {
		t.Errorf("after a restart the first object is %s", verdict.Results[0].Effect)
	}

	var stored catalog.Catalog
	changes := 0
	_, err := b.bus.Load(b.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllChanges}, Handle: func(m bus.Message) error {
		changes++
		return bus.Handle(m, func(c *wire.Change) error { _, err := stored.Fold(c); return err })
	}})
	if err != nil || changes >= edits || len(stored.Keys()) != 2 {
		t.Errorf("%d changes are left, which store %v (%v)", changes, stored.Keys(), err)
	}
}

// NATS purges block by block, so a kill can leave the later of the changes that a snapshot replaces.
func TestAFoldThatWasCutShortLosesNothing(t *testing.T) {
	b := newBench(t)
	stop := b.start(slog.DiscardHandler)
	b.send(b.event("a", "1"))
	b.send(b.event("b", "1"))
	stop()
	snapshot := wire.Change{Number: 3, Snapshot: true}
	_, err := b.bus.Load(b.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllChanges}, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(c *wire.Change) error { snapshot.Put = append(snapshot.Put, c.Put...); return nil })
	}})
	b.must(err)
	b.must(b.bus.Publish(b.ctx,
		bus.Compose(b.ctx, b.bus, wire.ChangeSubject(3), wire.TypeChange, snapshot),
		bus.Compose(b.ctx, b.bus, wire.MarkSubject, wire.TypeMark, wire.Mark{Epoch: 1, Change: 3}),
	))
	b.must(b.bus.Purge(b.ctx, bus.Desired, wire.ChangeSubject(1), 0))

	log := make(lines, 1)
	defer b.start(slog.NewTextHandler(log, nil))()
	if line := <-log; !strings.Contains(line, "the planner leads") {
		t.Fatalf("the planner says %s", line)
	}
	if verdict := b.send(b.event("a", "1")); verdict.Results[0].Effect != contract.Unchanged {
		t.Errorf("the first object is %s", verdict.Results[0].Effect)
	}
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestAStoreThatLacksAChangeIsNotPlannedFrom(t *testing.T) {
	b := newBench(t)
	stop := b.start(slog.DiscardHandler)
	b.send(b.event("a", "1"))
	b.send(b.event("b", "1"))
	stop()
	if err := b.bus.Purge(b.ctx, bus.Desired, wire.ChangeSubject(1), 0); err != nil {
		t.Fatal(err)
	}
	log := make(lines, 1)
	defer b.start(slog.NewTextHandler(log, nil))()
	select {
	case line := <-log:
		if !strings.Contains(line, "lacks change 1, so nothing is planned") {
			t.Errorf("the planner says %s", line)
		}
	case <-b.ctx.Done():
		t.Error("the planner says nothing")
	}
}
