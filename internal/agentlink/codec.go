package agentlink

import (
	"bytes"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/tenderfleet/tender/internal/wire"
)

// Packed is a message as it has travelled: compressed JSON, and a body.
type Packed struct{ head, body []byte }

func (m *Message) encode() []byte { return s2.Encode(nil, wire.Canonical(m)) }

// Size is what the message says that its JSON has.
func (p Packed) Size() int {
	size, _ := s2.DecodedLen(p.head) // Decode fails for the same reason.
	return size
}

// Decode is for a sender that is trusted.
func (p Packed) Decode() (*Message, error) {
	data, err := s2.Decode(nil, p.head)
	if err != nil {
		return nil, err
	}
	return p.decode(data)
}

// DecodeWithin bounds the memory that the message takes. The bytes alone would not, since `{}` or `null` in a list may
// stand for a large struct.
func (p Packed) DecodeWithin(size, objects int) (*Message, error) {
	if p.Size() > size {
		return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", p.Size(), size)
	}
	data, err := s2.Decode(nil, p.head)
	if err != nil {
		return nil, err
	}
	if count := bytes.Count(data, []byte("{")) + bytes.Count(data, []byte("null")); count > objects {
		return nil, fmt.Errorf("a message has %d objects, and the limit is %d", count, objects)
	}
	return p.decode(data)
}

func (p Packed) decode(data []byte) (*Message, error) {
	m, err := wire.Decode[Message](data)
	if err != nil {
		return nil, err
	}
	m.Body = p.body
	return m, nil
}

// PackBlob makes the Body of a blob's message.
func PackBlob(data []byte) []byte { return bytes.Clone(s2.Encode(nil, data)) }

// UnpackBlob undoes PackBlob.
func UnpackBlob(body []byte) ([]byte, error) { return s2.Decode(nil, body) }
