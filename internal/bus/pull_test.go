package bus_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
)

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAReaderThatGetsNoFurtherSaysWhyAndGoesOnWhenItCan(t *testing.T) {
	b := open(t)
	logged := make(logLines, 10)
	b.Log = slog.New(slog.NewTextHandler(logged, nil))
	js := must(jetstream.New(b.Conn()))(t)
	config := must(js.Stream(t.Context(), string(bus.Desired)))(t).CachedInfo().Config
	config.MaxConsumers = 1
	stream := must(js.UpdateStream(t.Context(), config))(t)
	must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "other"}))(t)
	check(t, b.Publish(t.Context(), changes(t, b, 1, 1)...))

	seen := follow(t, b)
	if line := receive(t, logged); !strings.Contains(line, "TENDER_DESIRED") || !strings.Contains(line, "maximum consumers") {
		t.Errorf("the log says %s", line)
	}
	check(t, stream.DeleteConsumer(t.Context(), "other"))
	expect(t, seen, "1", "loaded")
}
