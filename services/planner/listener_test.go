package planner_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestAnEventFromAListenerApprovesNothing(t *testing.T) {
	b := newBench(t)
	defer b.start(slog.DiscardHandler)()
	const head = `{"apiVersion":"lib.projectsveltos.io/v1beta1","metadata":{"name":"all"},`
	b.ask("", "source", contract.TypeApply, head+`"kind":"EventSource","spec":{"messagingMatchCriteria":[{"cloudEventSource":"test"}]}}`)
	b.ask("", "trigger", contract.TypeApply, head+`"kind":"EventTrigger","spec":{"eventSourceName":"all","destinationClusterSelector":{"matchLabels":{"a":"b"}}}}`)
	approving := func(id string) string { return structured(id, "com.example.any", `{},"approve":"true"`) }
	b.verdictOf("own", func() { b.store("", approving("own")) })
	b.verdictOf("foreign", func() {
		m, refusal := store.ForeignEvent(&nats.Msg{Subject: "orders", Data: []byte(approving("foreign"))}, "orders")
		if refusal != nil {
			t.Fatal(refusal)
		}
		b.must(store.InboxOf(b.bus).Submit(b.ctx, m))
	})

	var got []string
	_, err := b.bus.Load(b.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllChanges}, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(c *wire.Change) error {
			got = append(got, fmt.Sprint(c.Author, " ", c.Steering.Approves))
			return nil
		})
	}})
	b.must(err)
	if want := "[admin false admin false admin true listener false]"; fmt.Sprint(got) != want {
		t.Errorf("the authors and approvals are %v, want %s", got, want)
	}
}
