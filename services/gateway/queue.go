package gateway

import (
	"context"
	"io"

	"github.com/tenderfleet/tender/internal/limits"
)

// queuedBody waits for its turn once it proves large. A request takes several times its size in memory until it is
// stored, so a few large requests at once would take all the memory.
type queuedBody struct {
	io.ReadCloser
	turn    chan struct{}
	gone    <-chan struct{}
	read    int
	hasTurn bool
}

func (b *queuedBody) Read(buffer []byte) (int, error) {
	if b.read > limits.PlainBatchBytes && !b.hasTurn {
		select {
		case b.turn <- struct{}{}:
			b.hasTurn = true
		case <-b.gone:
			return 0, context.Canceled
		}
	}
	n, err := b.ReadCloser.Read(buffer)
	b.read += n
	return n, err
}

func (b *queuedBody) endTurn() {
	if b.hasTurn {
		b.hasTurn = false
		<-b.turn
	}
}
