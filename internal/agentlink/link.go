// Package agentlink is the protocol between an agent and its relay.
//
// Each session is a stream of messages in both directions, cut into frames that travel as plain NATS messages. NATS
// keeps their order and may lose some. Nothing is sent again: a gap ends the session, and the next one begins with all
// that the other side needs.
package agentlink

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/wire"
)

const (
	// windowFrames may be unacknowledged at a time.
	windowFrames = 64
	// InboxSize is how many frames a receiver must be able to queue: the window, and the acks and pings beside it.
	InboxSize = 2 * windowFrames
	// prefixSize is that of the lengths of a message's head and body.
	prefixSize = 8
)

// ErrBroken says that the other side has ended the session, or that a frame was lost.
var ErrBroken = errors.New("the link is broken")

// Link is one side of a session. One goroutine calls Take; all else is safe for concurrent use.
type Link struct {
	ID      SessionID
	publish func(frame []byte)
	// largest bounds an incoming message, as it travels.
	largest int
	// partial is the beginning of the next incoming message.
	partial []byte

	mu sync.Mutex
	// queue has what waits for room in the window. Bodies are not copied, so that relays can share them.
	queue  [][]byte
	queued int
	// unacked has the size of each data frame that is under way.
	unacked      []int
	unackedBytes int
	sent, taken  uint64
	// owedFrames and owedBytes have been taken, and not acknowledged.
	owedFrames, owedBytes int
	// shrunk is closed when the queue gets shorter, if somebody waits for that.
	shrunk chan struct{}
}

// New returns a link that has sent nothing yet. A frame that publish fails to send shows as a gap.
func New(id SessionID, largest int, publish func(frame []byte)) *Link {
	return &Link{ID: id, largest: largest, publish: publish}
}

// Send queues a message, and does not wait for the other side.
func (l *Link) Send(m Message) {
	head := m.encode()
	prefix := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(head))), uint32(len(m.Body)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, prefix, head)
	if len(m.Body) > 0 {
		l.queue = append(l.queue, m.Body)
	}
	l.queued += len(prefix) + len(head) + len(m.Body)
	l.pump()
}

// Wait returns nil once no more than some bytes wait for room in the window.
func (l *Link) Wait(ctx context.Context, bytes int) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		if l.queued <= bytes {
			l.mu.Unlock()
			return nil
		}
		if l.shrunk == nil {
			l.shrunk = make(chan struct{})
		}
		shrunk := l.shrunk
		l.mu.Unlock()
		select {
		case <-shrunk:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Backlog counts the pieces of messages that wait for room in the window, of which a message has up to three.
func (l *Link) Backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue)
}

// Ping has the other side answer. It also shows either side a gap that no later frame would.
func (l *Link) Ping() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish(l.header(pingFrame, 0))
}

// header acknowledges all that has been taken.
func (l *Link) header(kind frameKind, room int) []byte {
	l.owedFrames, l.owedBytes = 0, 0
	return Frame{kind: kind, Session: l.ID, sent: l.sent, taken: l.taken}.header(room)
}

// pump sends as much as the window allows.
func (l *Link) pump() {
	for l.queued > 0 && len(l.unacked) < windowFrames && l.unackedBytes+payloadSize <= wire.AgentWindow {
		size := min(l.queued, payloadSize)
		frame := l.header(dataFrame, size)
		for missing := size; missing > 0; {
			n := min(missing, len(l.queue[0]))
			frame, missing = append(frame, l.queue[0][:n]...), missing-n
			l.queue[0] = l.queue[0][n:]
			if len(l.queue[0]) == 0 {
				l.queue[0], l.queue = nil, l.queue[1:]
			}
		}
		l.publish(frame)
		l.sent++
		l.queued -= size
		l.unacked, l.unackedBytes = append(l.unacked, size), l.unackedBytes+size
		if l.shrunk != nil {
			close(l.shrunk)
			l.shrunk = nil
		}
	}
}

// Take takes in a frame of the session, and returns the messages that it completes. After an error the link is of no use.
func (l *Link) Take(f Frame) (whole []Packed, err error) {
	if err := l.account(f); err != nil || f.kind != dataFrame {
		return nil, err
	}
	l.partial = append(l.partial, f.payload...)
	for len(l.partial) >= prefixSize {
		head, body := int(binary.BigEndian.Uint32(l.partial)), int(binary.BigEndian.Uint32(l.partial[4:]))
		if head+body > l.largest {
			return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", head+body, l.largest)
		}
		rest := l.partial[prefixSize:]
		if len(rest) < head+body {
			break
		}
		whole = append(whole, Packed{head: rest[:head], body: rest[head : head+body]})
		l.partial = rest[head+body:]
	}
	if len(whole) > 0 {
		// An idle link is not to keep the memory of its last message.
		l.partial = append([]byte(nil), l.partial...)
	}
	return whole, nil
}

// account checks a frame's numbers, and sends what they allow or ask for.
func (l *Link) account(f Frame) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	acked := l.sent - uint64(len(l.unacked))
	if f.IsReset() || f.sent != l.taken || f.taken < acked || f.taken > l.sent {
		return ErrBroken
	}
	for _, size := range l.unacked[:f.taken-acked] {
		l.unackedBytes -= size
	}
	l.unacked = slices.Delete(l.unacked, 0, int(f.taken-acked))
	if f.kind == dataFrame {
		l.taken++
		l.owedFrames, l.owedBytes = l.owedFrames+1, l.owedBytes+len(f.payload)
	}
	l.pump()
	if f.kind == pingFrame || l.owedFrames >= windowFrames/4 || l.owedBytes >= wire.AgentWindow/4 {
		l.publish(l.header(ackFrame, 0))
	}
	return nil
}
