package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// Replacing is a compare-and-set: the message and the rest of its batch are stored only if the last message on its
// subject has this sequence number, or with zero, if the subject is empty. Otherwise Publish returns ErrOvertaken.
func (m Message) Replacing(sequence uint64) Message {
	m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(sequence, 10))
	return m
}

// Swap stores a few messages that are Replacing others, all or none, and returns the last one's sequence number.
func (b *Bus) Swap(ctx context.Context, messages ...Message) (uint64, error) {
	return b.storeIf(ctx, messages, nil)
}

func (m Message) replaces() string { return m.Header.Get(jetstream.ExpectedLastSubjSeqHeader) }

// swapEach is Swap for independent messages of the Outcomes stream: it drops each one that is overtaken, and stores the
// rest. If none is overtaken, that takes one sync.
func (b *Bus) swapEach(ctx context.Context, messages []Message) error {
	_, err := b.Swap(ctx, messages...)
	if !errors.Is(err, ErrOvertaken) {
		return err
	}
	if half := len(messages) / 2; half > 0 {
		return errors.Join(b.swapEach(ctx, messages[:half]), b.swapEach(ctx, messages[half:]))
	}
	// A replicated stream also gives this answer while an earlier try is still under way.
	last, err := b.Last(ctx, Outcomes, messages[0].Subject)
	if err == nil && strconv.FormatUint(last.Sequence, 10) == messages[0].replaces() {
		return ErrOvertaken
	}
	return err
}

// Last asks a stream's leader for the last message of a subject. With none, the message's Sequence is zero.
func (b *Bus) Last(ctx context.Context, name Stream, subject string) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	stream, err := b.CachedStream(ctx, name)
	if err != nil {
		return Message{}, err
	}
	raw, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{Subject: subject}, nil
	}
	if err != nil {
		return Message{}, fmt.Errorf("read %s: %w", subject, err)
	}
	m, err := b.inbound(ctx, raw.Subject, raw.Header, raw.Data)
	m.Sequence = raw.Sequence
	return m, err
}

// HasLater reports whether a subject has a message after a sequence number. If it has none, no body is read.
func (b *Bus) HasLater(ctx context.Context, name Stream, subject string, after uint64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	stream, err := b.CachedStream(ctx, name)
	if err == nil {
		_, err = stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil, err
}

// LastOf is Last with the body decoded. With no message the body is the zero value.
func LastOf[T any](ctx context.Context, b *Bus, name Stream, subject string) (body T, sequence uint64, err error) {
	m, err := b.Last(ctx, name, subject)
	if err != nil || m.Sequence == 0 {
		return body, 0, err
	}
	decoded, err := Decode[T](m)
	if err != nil {
		return body, m.Sequence, err
	}
	return *decoded, m.Sequence, nil
}
