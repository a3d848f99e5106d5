package agents

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestOnlyWhatAnAgentNeedsIsPassedOn(t *testing.T) {
	largest := fmt.Sprintf("PUB up %d\r\n%s\r\n", wire.AgentFrameSize, strings.Repeat("\n", wire.AgentFrameSize))
	subscriptions := strings.Repeat("SUB down 1\r\n", limits.AgentSubscriptions)
	for name, c := range map[string]struct {
		sent, passed string
		refused      bool
	}{
		"the usual":              {"PING\r\nSUB down  1\r\nPUB up 2\r\nhi\r\nUNSUB 1 \r\nPONG\r\n", "PING\r\nSUB down 1\r\nPUB up 2\r\nhi\r\nUNSUB 1\r\nPONG\r\n", false},
		"the largest message":    {largest, largest, false},
		"a larger one":           {fmt.Sprintf("PUB up %d\r\n", wire.AgentFrameSize+1), "", true},
		"a negative size":        {"PUB up -1\r\n", "", true},
		"a reply subject":        {"PUB up b 0\r\n\r\n", "", true},
		"headers":                {"HPUB a 12 12\r\nNATS/1.0\r\n\r\n\r\n", "", true},
		"a queue":                {"SUB down q 1\r\n", "", true},
		"a subject by its name":  {"SUB own.down 1\r\n", "", true},
		"publishing downwards":   {"PUB down 0\r\n\r\n", "", true},
		"hearing all":            {"SUB > 1\r\n", "", true},
		"a second login":         {"CONNECT {}\r\n", "", true},
		"an empty line":          {"\r\n", "", true},
		"a long line":            {"SUB " + strings.Repeat("a", bufferSize) + " 1\r\n", "", true},
		"too many subscriptions": {subscriptions + "SUB down 1\r\n", subscriptions, true},
	} {
		c.sent = strings.NewReplacer(" up ", " "+wire.AgentUp+" ", " down ", " "+wire.AgentDown+" ").Replace(c.sent)
		c.passed = strings.NewReplacer(" up ", " own.up ", " down ", " own.down ").Replace(c.passed)
		var passed strings.Builder
		charged := 0
		err := pass(&passed, bufio.NewReaderSize(strings.NewReader(c.sent), bufferSize), wire.AgentLine{Up: "own.up", Down: "own.down"}, func(size int) error {
			charged += size
			return nil
		})
		if refused := errors.As(err, new(violation)); refused != c.refused || !refused && !errors.Is(err, io.EOF) || passed.String() != c.passed || charged < passed.Len() {
			t.Errorf("%s: passed %.80q, charged %d, ended with %v", name, passed.String(), charged, err)
		}
	}
}

func TestAClustersConnectionsShareItsLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s seats
		var lives []context.Context
		began := time.Now()
		for range limits.AgentConnections + 1 {
			ctx, end := context.WithCancel(t.Context())
			seat, leave := s.take(api.Key{Name: "a"}, end)
			defer leave()
			lives = append(lives, ctx)
			for range limits.AgentMessagesPerSecond {
				if err := seat.wait(ctx, 1); err != nil {
					t.Fatal(err)
				}
			}
		}
		if took := time.Since(began).Round(time.Second); took != limits.AgentConnections*time.Second {
			t.Errorf("the messages took %s", took)
		}
		if lives[0].Err() == nil || lives[1].Err() != nil {
			t.Error("just the oldest connection is to end")
		}
	})
}
