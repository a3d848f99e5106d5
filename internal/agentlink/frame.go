package agentlink

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/tenderfleet/tender/internal/wire"
)

// SessionID tells the frames of one link from those of earlier links, and from another agent's with the same identity.
type SessionID uint64

// AnySession is in the reset with which a new relay has its agent begin again.
const AnySession SessionID = 0

// NewSessionID never returns AnySession.
func NewSessionID() SessionID { return SessionID(rand.Uint64() | 1) }

type frameKind byte

const (
	// A data frame has the next bytes of the stream.
	dataFrame frameKind = 1 + iota
	// A ping is answered by an ack.
	pingFrame
	ackFrame
	// A reset says that its sender does not have the session.
	resetFrame
)

const (
	headerSize  = 1 + 3*8
	payloadSize = wire.AgentFrameSize - 1<<10
)

// Frame is one NATS message. Its form is the same in every version of the protocol.
type Frame struct {
	Session SessionID
	kind    frameKind
	// sent counts the data frames that the sender has sent before this frame, and taken those that it has received.
	sent, taken uint64
	payload     []byte
}

// ParseFrame does not copy the data.
func ParseFrame(data []byte) (Frame, error) {
	if len(data) < headerSize || len(data) > wire.AgentFrameSize || frameKind(data[0]) < dataFrame || frameKind(data[0]) > resetFrame {
		return Frame{}, errors.New("the message is no frame")
	}
	number := binary.BigEndian.Uint64
	return Frame{kind: frameKind(data[0]), Session: SessionID(number(data[1:])), sent: number(data[9:]), taken: number(data[17:]), payload: data[headerSize:]}, nil
}

// header has room for a payload.
func (f Frame) header(room int) []byte {
	data := append(make([]byte, 0, headerSize+room), byte(f.kind))
	for _, number := range []uint64{uint64(f.Session), f.sent, f.taken} {
		data = binary.BigEndian.AppendUint64(data, number)
	}
	return data
}

// Opens reports whether the frame is the first of its session.
func (f Frame) Opens() bool { return f.kind == dataFrame && f.sent == 0 && f.Session != AnySession }

// HasData reports whether the frame has a part of a message.
func (f Frame) HasData() bool { return f.kind == dataFrame && len(f.payload) > 0 }

// IsReset reports whether the frame ends its session.
func (f Frame) IsReset() bool { return f.kind == resetFrame }

// Reset is the frame that ends a session.
func Reset(session SessionID) []byte { return Frame{kind: resetFrame, Session: session}.header(0) }
