package bus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Attributes of an answer, which comes in as many pieces as it needs.
const (
	attributeMore    = "more"
	attributeFailure = "failure"
)

// Refusal is an error that the other side of a request sent back.
type Refusal string

func (r Refusal) Error() string { return string(r) }

const failureNotFound = "notfound"

// notFound is a refusal that wrapped contract.ErrNotFound.
type notFound struct{ Refusal }

func (n notFound) Unwrap() []error { return []error{n.Refusal, contract.ErrNotFound} }

type subjectKey struct{}

// AskedOn gives a function that was passed to Serve the subject of its query.
func AskedOn(ctx context.Context) string { return ctx.Value(subjectKey{}).(string) }

// ErrBehind is the refusal of a replica that could not catch up with the store in time. Another try may work.
const ErrBehind Refusal = "the status service cannot catch up with the store; try again"

// Send passes a message to whoever listens now. Nothing is stored.
func (b *Bus) Send(m Message) error {
	for {
		piece := m.Data[:min(len(m.Data), LargestBody)]
		m.Data = m.Data[len(piece):]
		m.Header.Del("ce-" + attributeMore)
		if len(m.Data) > 0 {
			m.Set(attributeMore, "true")
		}
		if err := b.conn.PublishMsg(&nats.Msg{Subject: m.Subject, Header: m.Header, Data: piece}); err != nil {
			return fmt.Errorf("send to %s: %w", m.Subject, err)
		}
		if len(m.Data) == 0 {
			return nil
		}
	}
}

// Await listens on a subject, calls trigger, and returns the first whole message that is sent or stored there.
func Await[T any](ctx context.Context, b *Bus, subject string, trigger func() error) (*T, error) {
	sub, err := b.conn.SubscribeSync(subject)
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := errors.Join(sub.SetPendingLimits(-1, -1), trigger()); err != nil {
		return nil, err
	}
	whole := Message{Subject: subject}
	for {
		piece, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		whole.Header = piece.Header
		whole.Data = append(whole.Data, piece.Data...)
		switch failure := whole.Get(attributeFailure); {
		case failure == failureNotFound:
			return nil, notFound{Refusal(whole.Data)}
		case failure != "":
			return nil, Refusal(whole.Data)
		case whole.Get(attributeMore) == "":
			if whole, err = b.inbound(ctx, subject, whole.Header, whole.Data); err != nil {
				return nil, err
			}
			return Decode[T](whole)
		}
	}
}

// Ask sends a query and waits for its answer.
func Ask[Answer, Query any](ctx context.Context, b *Bus, subject string, query Query) (*Answer, error) {
	m := Compose(ctx, b, subject, wire.TypeQuery, query)
	if len(m.Data) > LargestBody {
		// A question stores nothing, however large.
		body := m.Data
		digest := wire.Sum(body)
		end, err := b.lend(func(name string) []byte {
			if name == questionLoan(digest) {
				return body
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		defer end()
		m.Set("dataref", string(digest))
		m.Data = nil
	}
	inbox := b.conn.NewInbox()
	return Await[Answer](ctx, b, inbox, func() error {
		return b.conn.PublishMsg(&nats.Msg{Subject: subject, Reply: inbox, Header: m.Header, Data: m.Data})
	})
}

// questionLoan names the body of a large question apart from all other content.
func questionLoan(digest api.Digest) string { return "question-" + string(digest) }

// question gets a large body only from its asker. If the store could supply it, any token could try the digests of its
// guesses at a Secret.
func (b *Bus) question(ctx context.Context, raw *nats.Msg) (m Message, err error) {
	m = Message{Subject: raw.Subject, Header: raw.Header, Data: raw.Data}
	if digest := api.Digest(m.Get("dataref")); len(m.Data) == 0 && len(digest.Bytes()) == sha256.Size {
		m.Data, err = b.borrow(ctx, questionLoan(digest), digest)
	}
	return m, err
}

// Refuse answers a query with an error.
func (b *Bus) Refuse(ctx context.Context, replySubject string, reason error) error {
	reply := b.envelope(ctx, replySubject, wire.TypeResponse, "text/plain")
	reply.Set(attributeFailure, "true")
	if errors.Is(reason, contract.ErrNotFound) {
		reply.Set(attributeFailure, failureNotFound)
	}
	reply.Data = []byte(reason.Error())
	return b.Send(reply)
}

// Serve answers queries, sharing them with the other replicas, until ctx ends. Each runs in a goroutine of its own.
func Serve[Query, Answer any](ctx context.Context, b *Bus, subject string, answer func(context.Context, Query) (Answer, error)) error {
	respond := func(raw *nats.Msg) (Message, error) {
		m, err := b.question(ctx, raw)
		if err != nil {
			return m, err
		}
		query, err := Decode[Query](m)
		if err != nil {
			return m, err
		}
		result, err := answer(context.WithValue(ctx, subjectKey{}, raw.Subject), *query)
		return Compose(ctx, b, raw.Reply, wire.TypeResponse, result), err
	}
	sub, err := b.conn.QueueSubscribe(subject, "tender", func(raw *nats.Msg) {
		go func() {
			reply, err := respond(raw)
			if ctx.Err() != nil {
				return
			}
			// After an error in sending, the asker times out and asks again.
			if err != nil {
				_ = b.Refuse(ctx, raw.Reply, err)
			} else {
				_ = b.Send(reply)
			}
		}()
	})
	if err != nil {
		return fmt.Errorf("listen on %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	return b.conn.Flush()
}
