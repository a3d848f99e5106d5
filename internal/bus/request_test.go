package bus_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestQueriesAndAnswersOfAnySize(t *testing.T) {
	b := open(t)
	check(t, bus.Serve(t.Context(), b, contract.AskList.Subject(), func(_ context.Context, query []byte) ([]byte, error) {
		if len(query) == 0 {
			return nil, errors.New("nothing was asked")
		}
		return bytes.Repeat(query, 2), nil
	}))
	for _, size := range []int{1, 2 << 20} {
		query := noise(size)
		if answer := must(bus.Ask[[]byte](t.Context(), b, contract.AskList.Subject(), query))(t); !bytes.Equal(*answer, bytes.Repeat(query, 2)) {
			t.Errorf("a query of %d bytes got %d wrong ones", size, len(*answer))
		}
	}
	if _, err := bus.Ask[[]byte](t.Context(), b, contract.AskList.Subject(), []byte{}); !errors.Is(err, bus.Refusal("nothing was asked")) {
		t.Errorf("got %v, want the refusal", err)
	}
}

func TestAskingNobodyFailsWithoutATimeout(t *testing.T) {
	if _, err := bus.Ask[int](t.Context(), open(t), contract.AskList.Subject(), 1); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}

func TestPresenceFollowsTheAnnouncement(t *testing.T) {
	b := open(t)
	withdraw := must(b.Announce("planner"))(t)
	if got := b.Presence(t.Context(), "planner"); got != bus.Present {
		t.Errorf("announced: %v", got)
	}
	withdraw()
	if got := b.Presence(t.Context(), "planner"); got != bus.Absent {
		t.Errorf("withdrawn: %v", got)
	}
}
