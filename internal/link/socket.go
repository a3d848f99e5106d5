// Package link is an agent's one connection to the hub: NATS over a WebSocket to the gateway.
package link

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tenderfleet/tender/internal/agentkey"
)

// Path is where the gateway takes agents, below any prefix that an ingress removes.
const Path = "/agent"

// closeRefused is the status with which the gateway closes a WebSocket whose login it refuses. The text is the reason.
const closeRefused = 4001

const (
	// longestReason is what fits into a closing frame.
	longestReason = 123
	closeTimeout  = time.Second
)

// Socket is a WebSocket as a stream of bytes. One goroutine may read while another writes.
type Socket struct {
	// Conn gives the addresses and Close.
	net.Conn

	ws *websocket.Conn
	// patience is how long a read waits for a byte, and a write for room. So a link that stalls ends, and a slow one does not.
	patience time.Duration
	message  io.Reader
	writing  sync.Mutex
}

// NewSocket takes the WebSocket over.
func NewSocket(ws *websocket.Conn, patience time.Duration) *Socket {
	return &Socket{Conn: ws.NetConn(), ws: ws, patience: patience}
}

// Read returns an agentkey.Refusal if the other side has ended with one.
func (s *Socket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if err = s.ws.SetReadDeadline(time.Now().Add(s.patience)); err != nil {
			break
		}
		if s.message == nil {
			_, s.message, err = s.ws.NextReader()
			continue
		}
		if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
	}
	if closed, is := errors.AsType[*websocket.CloseError](err); is && closed.Code == closeRefused {
		return n, agentkey.Refusal(closed.Text)
	}
	return n, err
}

// writePiece is small enough for a slow link to take within the patience.
const writePiece = 32 << 10

func (s *Socket) Write(p []byte) (n int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for n < len(p) {
		piece := p[n:min(len(p), n+writePiece)]
		if err := errors.Join(s.ws.SetWriteDeadline(time.Now().Add(s.patience)), s.ws.WriteMessage(websocket.BinaryMessage, piece)); err != nil {
			s.Close() // The reader then learns of it too.
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// End tells the other side why the socket closes, and closes it.
func (s *Socket) End(reason error) {
	status, text := websocket.CloseTryAgainLater, reason.Error()
	if errors.As(reason, new(agentkey.Refusal)) {
		status = closeRefused
	}
	frame := websocket.FormatCloseMessage(status, text[:min(len(text), longestReason)])
	_ = s.ws.WriteControl(websocket.CloseMessage, frame, time.Now().Add(closeTimeout)) // The other side may be gone.
	s.Close()
}

// SetDeadline does nothing, like the two below. The NATS client would clear the deadline of a read that is under way.
func (*Socket) SetDeadline(time.Time) error { return nil }

// SetReadDeadline implements net.Conn.
func (*Socket) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline implements net.Conn.
func (*Socket) SetWriteDeadline(time.Time) error { return nil }
