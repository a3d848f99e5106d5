package bus_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/embedded/embeddedtest"
)

func TestFailedAnnouncementLeavesNoAnswerBehind(t *testing.T) {
	server := embeddedtest.Start(t)
	conn := embeddedtest.Connect(t, server)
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
