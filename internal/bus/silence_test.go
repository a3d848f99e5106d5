package bus

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/natstest"
)

// That is what a reader meets when the NATS node with its consumer dies: the open pull is silent, and each probe is refused.
func TestProbesDoNotHideAConsumersDeath(t *testing.T) {
	conn := natstest.Connect(t, natstest.Start(t))
	p, err := newPuller(conn, "GONE", "consumer")
	if err != nil {
		t.Fatal(err)
	}
	defer p.stop()
	dying, err := conn.SubscribeSync(p.subject)
	if err != nil {
		t.Fatal(err)
	}
	hurry := make(chan struct{})
	if err := errors.Join(dying.AutoUnsubscribe(1), p.reportIdle(hurry, func(uint64, uint64) {}), p.pull(1, 0, 200*time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		for ticks := time.Tick(time.Millisecond); ctx.Err() == nil; <-ticks {
			select {
			case hurry <- struct{}{}:
			default:
			}
		}
	}()
	if _, err := p.next(ctx, true); !errors.Is(err, errSilent) {
		t.Errorf("got %v, want %v", err, errSilent)
	}
}
