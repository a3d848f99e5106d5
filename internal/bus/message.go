package bus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// LargestBody is the most data in one NATS message. It leaves room for headers within NATS's default limit of 1 MiB.
const LargestBody = 900 << 10

// TTL is how long a message that reports a deletion is kept, for readers that were away.
const TTL = wire.DeletionLife

// Message is a CloudEvent in the binary mode of the NATS binding: attributes are headers that start with ce-.
type Message struct {
	Subject string
	Data    []byte
	// Sequence is the message's number in its stream, and Time is when it was stored. Only a Reader sets Time.
	Sequence uint64
	Time     time.Time
	// Pending counts the messages that the reader has yet to get after this one.
	Pending uint64
	// BodyBlob is the blob from which Data was fetched, if the body was too large for one message.
	BodyBlob api.Digest
	Header   nats.Header
}

// Compose makes a message that continues the trace in ctx.
func Compose[T any](ctx context.Context, b *Bus, subject string, t contract.Type, body T) Message {
	return ComposeJSON(ctx, b, subject, t, wire.Canonical(body))
}

// ComposeJSON is Compose for a body that is already encoded.
func ComposeJSON(ctx context.Context, b *Bus, subject string, t contract.Type, body []byte) Message {
	m := b.envelope(ctx, subject, t, "application/json")
	m.Data = body
	return m
}

// ComposeSegment makes the message of a segment of a cluster's record.
func ComposeSegment(ctx context.Context, b *Bus, cluster api.Key, segment wire.StoredSegment) Message {
	m := b.envelope(ctx, wire.SegmentSubject(cluster, segment.Slot), wire.TypeSegment, "application/octet-stream")
	m.Data = segment.Body
	if segment.Expires {
		return m.WithTTL()
	}
	return m
}

func (b *Bus) envelope(ctx context.Context, subject string, t contract.Type, contentType string) Message {
	m := Message{Subject: subject, Header: nats.Header{}}
	m.Set("specversion", "1.0")
	m.Set("type", string(t))
	m.Set("source", b.source)
	m.Set("id", nuid.Next())
	m.Set("datacontenttype", contentType)
	propagation.TraceContext{}.Inject(ctx, m)
	return m
}

// Decode reads the body of a message. Unknown fields are skipped, so services can be upgraded one at a time.
func Decode[T any](m Message) (*T, error) { return DecodeWith(m, wire.Decode[T]) }

// DecodeWith is Decode for a body that has a reader of its own.
func DecodeWith[T any](m Message, read func([]byte) (*T, error)) (*T, error) {
	body, err := read(m.Data)
	if err != nil {
		return nil, fmt.Errorf("read the message on %s: %w", m.Subject, err)
	}
	return body, nil
}

// Handle passes the body of a message to a function.
func Handle[T any](m Message, handle func(*T) error) error {
	body, err := Decode[T](m)
	if err != nil {
		return err
	}
	return handle(body)
}

// Type is the event's type.
func (m Message) Type() contract.Type { return contract.Type(m.Get("type")) }

// Get returns an attribute.
func (m Message) Get(attribute string) string { return m.Header.Get("ce-" + attribute) }

// Set sets an attribute.
func (m Message) Set(attribute, value string) { m.Header.Set("ce-"+attribute, value) }

// Keys lists the attributes of the trace context. With Get and Set it makes a Message a carrier for one.
func (Message) Keys() []string { return propagation.TraceContext{}.Fields() }

// Trace is the trace that the message belongs to.
func (m Message) Trace() trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), m))
}

// VerdictSubject is where the planner answers this event.
func (m Message) VerdictSubject() string { return wire.VerdictSubject(m.Get("source"), m.Get("id")) }

// WithTTL has the stream drop the message after TTL. It is for a message that reports a deletion.
func (m Message) WithTTL() Message {
	m.Header.Set(jetstream.MsgTTLHeader, TTL.String())
	return m
}

// HasTTL reports whether a stored message was made WithTTL.
func (m Message) HasTTL() bool { return m.Header.Get(jetstream.MsgTTLHeader) != "" }

// outbound puts a body that is too large into a blob, and names the blob in the dataref attribute.
func (b *Bus) outbound(ctx context.Context, m Message) (*nats.Msg, error) {
	out := &nats.Msg{Subject: m.Subject, Header: make(nats.Header, len(m.Header)+4), Data: m.Data}
	maps.Copy(out.Header, m.Header)
	if len(m.Data) > LargestBody {
		if err := b.putBody(ctx, m); err != nil {
			return nil, err
		}
		out.Header.Set("ce-dataref", string(wire.Sum(m.Data)))
		out.Data = nil
	}
	return out, nil
}

// inbound undoes outbound.
func (b *Bus) inbound(ctx context.Context, subject string, header nats.Header, data []byte) (Message, error) {
	m := Message{Subject: subject, Header: header, Data: data}
	// Other systems use the attribute too, for addresses.
	ref := api.Digest(m.Get("dataref"))
	if len(data) > 0 || len(ref.Bytes()) != sha256.Size {
		return m, nil
	}
	var err error
	m.BodyBlob = ref
	m.Data, err = b.Blob(ctx, ref)
	return m, err
}
