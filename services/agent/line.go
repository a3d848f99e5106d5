package agent

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
)

// largestMessage leaves room for the largest blob, even if packing has made it grow.
const largestMessage = 3 * limits.TreeBytes

var errSilent = errors.New("the hub does not answer")

// line is the agent's two subjects. One goroutine at a time reads from it.
type line struct {
	conn         *nats.Conn
	subscription *nats.Subscription
	frames       chan *nats.Msg
	connected    chan nats.Status
}

func openLine(conn *nats.Conn) (l *line, err error) {
	l = &line{conn: conn, frames: make(chan *nats.Msg, 4*agentlink.InboxSize)}
	if l.subscription, err = conn.ChanSubscribe(wire.AgentDown, l.frames); err != nil {
		return nil, err
	}
	l.connected = conn.StatusChanged(nats.CONNECTED)
	return l, nil
}

func (l *line) close() {
	l.conn.RemoveStatusListener(l.connected)
	_ = l.subscription.Unsubscribe() // It fails only on a closed connection.
}

// open begins a session with its first message.
func (l *line) open(first agentlink.Message) *agentlink.Link {
	for len(l.frames) > 0 {
		<-l.frames
	}
	link := agentlink.New(agentlink.NewSessionID(), largestMessage, func(frame []byte) {
		// The connection would keep frames while it is down, and send them when they are long out of date.
		if l.conn.IsConnected() {
			_ = l.conn.Publish(wire.AgentUp, frame) // The next ping shows the gap.
		}
	})
	link.Send(first)
	return link
}

// receive returns the next messages of a session. It fails if no frame comes for some time.
func (l *line) receive(ctx context.Context, link *agentlink.Link, silence time.Duration) (messages []*agentlink.Message, err error) {
	timer := time.NewTimer(silence)
	defer timer.Stop()
	for len(messages) == 0 {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-timer.C:
			return nil, errSilent
		case <-l.connected:
			link.Ping()
		case m := <-l.frames:
			frame, err := agentlink.ParseFrame(m.Data)
			if err != nil || frame.Session != link.ID && frame.Session != agentlink.AnySession {
				continue
			}
			timer.Reset(silence)
			if messages, err = take(link, frame); err != nil {
				return nil, err
			}
		}
	}
	return messages, nil
}

func take(link *agentlink.Link, frame agentlink.Frame) ([]*agentlink.Message, error) {
	packed, err := link.Take(frame)
	messages := make([]*agentlink.Message, len(packed))
	for i := 0; i < len(packed) && err == nil; i++ {
		messages[i], err = packed[i].Decode()
	}
	return messages, err
}

// pause ends early when the connection is back, or a new relay calls.
func (l *line) pause(ctx context.Context, pause time.Duration) {
	for over := time.After(pause); ; {
		select {
		case m := <-l.frames:
			if frame, err := agentlink.ParseFrame(m.Data); err != nil || frame.Session != agentlink.AnySession {
				continue
			}
		case <-l.connected:
		case <-over:
		case <-ctx.Done():
		}
		return
	}
}

// knock tells the hub of a problem, which may be empty, and reports whether the cluster is in pull mode.
func (l *line) knock(ctx context.Context, problem string) bool {
	link := l.open(agentlink.Message{Knock: &agentlink.Knock{Problem: problem}})
	messages, err := l.receive(ctx, link, knockEvery)
	return err == nil && messages[0].Welcome != nil
}
