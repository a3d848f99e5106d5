package bus_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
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

func TestAQuestionCannotNameStoredOrLentContentAsItsBody(t *testing.T) {
	b := open(t)
	check(t, bus.Serve(t.Context(), b, contract.AskList.Subject(), func(_ context.Context, query string) (string, error) { return query, nil }))
	stored, lent := []byte(`"stored"`), []byte(`"lent"`)
	check(t, b.PutBlobs(t.Context(), stored))
	answer := func(guess []byte) string {
		header := nats.Header{"ce-dataref": {string(wire.Sum(guess))}}
		return string(must(b.Conn().RequestMsgWithContext(t.Context(), &nats.Msg{Subject: contract.AskList.Subject(), Header: header}))(t).Data)
	}
	wrong := answer([]byte(`"wrong"`))
	if right := answer(stored); right != wrong {
		t.Errorf("a right guess gets %q, and a wrong one %q", right, wrong)
	}
	defer must(b.Lend(map[api.Digest][]byte{wire.Sum(lent): lent}))(t)()
	if right := answer(lent); right != wrong {
		t.Errorf("a right guess at lent content gets %q, and a wrong one %q", right, wrong)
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
