package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	// On a lone server, fewer messages than this go one by one.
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

// PublishUnlessFenced is Publish, but returns ErrOvertaken once the fence, a subject of the same stream, has a message.
func (b *Bus) PublishUnlessFenced(ctx context.Context, fence string, messages ...Message) error {
	return b.storeInOrder(ctx, messages, func(first *nats.Msg, _ uint64) {
		first.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
		first.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, fence)
	})
}

// storeInOrder is storeIf for messages that need not be stored together. A lone server stages each batch in a store of
// its own, which costs more than the syncs of a few single messages.
func (b *Bus) storeInOrder(ctx context.Context, messages []Message, condition func(first *nats.Msg, stored uint64)) error {
	together := max(len(messages), 1)
	if together < fewestBatched && !b.Clustered() {
		together = 1
	}
	for some := range slices.Chunk(messages, together) {
		if _, err := b.storeIf(ctx, some, condition); err != nil {
			return err
		}
	}
	return nil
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

// storeIf stores messages in as few batches as it can. condition, if set, may add headers to the first message of each
// batch. It also gets the last sequence number of the batch before, or zero.
func (b *Bus) storeIf(ctx context.Context, messages []Message, condition func(first *nats.Msg, stored uint64)) (last uint64, err error) {
	for len(messages) > 0 {
		batch, err := b.nextBatch(ctx, messages)
		if err != nil {
			return 0, err
		}
		messages = messages[len(batch):]
		if condition != nil {
			condition(batch[0], last)
		}
		last, err = b.storeBatch(ctx, batch)
		if overtaken(err) {
			return 0, ErrOvertaken
		}
		if err != nil {
			return 0, fmt.Errorf("store %s: %w", batch[0].Subject, err)
		}
	}
	return last, nil
}

// nextBatch prepares as many of the first messages as fit into one batch.
func (b *Bus) nextBatch(ctx context.Context, messages []Message) (batch []*nats.Msg, err error) {
	size := 0
	for _, m := range messages {
		if len(batch) == batchMessages || size >= batchBytes {
			break
		}
		out, err := b.outbound(ctx, m)
		if err != nil {
			return nil, err
		}
		batch = append(batch, out)
		size += len(out.Data)
	}
	return batch, nil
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
