package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	// A batch shares one sync to disk. The server takes 1,000 messages in one unless told otherwise.
	batchMessages = 1000
	batchBytes    = 8 << 20
	fewestBatched = 8
	// The server refuses more than 50 unfinished batches on one stream, from all its writers together.
	openBatches = 4

	storeTimeout = 10 * time.Second

	// errCodeWrongLastSequenceReplicated is what a replicated stream may answer in place of 10071.
	errCodeWrongLastSequenceReplicated jetstream.ErrorCode = 10164
)

// ErrOvertaken says that somebody else has written first, so that the condition of a write does not hold.
var ErrOvertaken = errors.New("another writer has the stream")

// Publish stores messages of one stream, in order, and returns once they are on disk. After an error, any number of
// the first ones may be stored.
func (b *Bus) Publish(ctx context.Context, messages ...Message) error {
	return b.storeInOrder(ctx, messages, nil)
}

// storeInOrder is storeIf for messages that need not be stored together. A lone server stages each batch in a store of
// its own, which costs more than the syncs of a few single messages.
func (b *Bus) storeInOrder(ctx context.Context, messages []Message, condition func(first *nats.Msg, stored uint64)) (err error) {
	step := len(messages)
	if step < fewestBatched && !b.Clustered() {
		step = 1
	}
	for ; len(messages) > 0 && err == nil; messages = messages[step:] {
		_, err = b.storeIf(ctx, messages[:step], condition)
	}
	return err
}

// Append is Publish for a stream's only writer: it stores nothing unless the stream's last message is number last.
// It returns the new last number.
func (b *Bus) Append(ctx context.Context, last uint64, messages ...Message) (uint64, error) {
	if len(messages) == 0 {
		return last, nil
	}
	return b.storeIf(ctx, messages, func(first *nats.Msg, stored uint64) {
		first.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(max(last, stored), 10))
	})
}

func overtaken(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == errCodeWrongLastSequenceReplicated)
}

// storeIf lets condition, if there is one, put its headers on the first message of each batch. It also gets the
// sequence number of the batch before.
func (b *Bus) storeIf(ctx context.Context, messages []Message, condition func(first *nats.Msg, stored uint64)) (last uint64, err error) {
	for len(messages) > 0 {
		var batch []*nats.Msg
		for size := 0; len(messages) > 0 && len(batch) < batchMessages && size < batchBytes; messages = messages[1:] {
			out, err := b.outbound(ctx, messages[0])
			if err != nil {
				return 0, err
			}
			batch, size = append(batch, out), size+len(out.Data)
		}
		if condition != nil {
			condition(batch[0], last)
		}
		if last, err = b.storeBatch(ctx, batch); overtaken(err) {
			return 0, ErrOvertaken
		} else if err != nil {
			return 0, fmt.Errorf("store %s: %w", batch[0].Subject, err)
		}
	}
	return last, nil
}

func (b *Bus) storeBatch(ctx context.Context, batch []*nats.Msg) (uint64, error) {
	if len(batch) > 1 {
		if err := b.batches.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer b.batches.Release(1)
	}
	timeout := storeTimeout
	if b.Clustered() {
		timeout /= 2 // A write that went to a node as it died is never answered.
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if len(batch) == 1 {
		ack, err := b.js.PublishMsg(ctx, batch[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, b.js, batch)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
