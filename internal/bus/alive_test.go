package bus_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
)

func TestFailedAnnouncementLeavesNoAnswerBehind(t *testing.T) {
	server := natstest.Start(t)
	conn := natstest.Connect(t, server)
	b := must(bus.New(conn, "test"))(t)
	before := conn.NumSubscriptions()
	server.Close()
	if _, err := b.Announce("planner"); err == nil {
		t.Fatal("announced with no server")
	}
	if left := conn.NumSubscriptions() - before; left != 0 {
		t.Errorf("%d subscriptions would answer after a reconnect", left)
	}
}
