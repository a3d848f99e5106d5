package deployer_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/deployer"
)

// firstLine keeps the first line of a log, and then stops whoever writes it.
type firstLine struct {
	text string
	stop context.CancelFunc
}

func (l *firstLine) Write(line []byte) (int, error) {
	l.stop()
	if l.text == "" {
		l.text = string(line)
	}
	return len(line), nil
}

// The plans of such a store are earlier ones, by which the worker would remove what change 2 has added.
func TestAWorkerDoesNotJoinAStoreThatHasLostItsLastChange(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	conn := natstest.Connect(t, natstest.Start(t))
	b, err := store.Open(ctx, conn, "test")
	if err == nil {
		err = b.Publish(ctx,
			bus.Compose(ctx, b, wire.ChangeSubject(1), wire.TypeChange, wire.Change{Number: 1}),
			bus.Compose(ctx, b, wire.VerdictSubject("test", "2"), wire.TypeVerdict, contract.Verdict{Change: 2, Time: time.Now()}),
		)
	}
	if err != nil {
		t.Fatal(err)
	}
	log := &firstLine{stop: stop}
	if err := deployer.Run(ctx, deployer.Config{Conn: conn, Log: slog.New(slog.NewTextHandler(log, nil))}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.text, "the store is damaged: it lacks change 2") {
		t.Errorf("the worker says %s", log.text)
	}
}
