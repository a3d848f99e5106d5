package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/clock"
)

// AskTimeout bounds a request that is tried again, so that one lost with a NATS node costs little.
const AskTimeout = 2 * time.Second

// stuckAfter is how many readings in a row must fail without progress before that is logged.
const stuckAfter = 3

// Reader says what to read from a stream and what to do with it. Its functions are called one at a time.
type Reader struct {
	Stream Stream
	// Subjects filter the stream. None means all.
	Subjects []string
	// After, if set, skips the messages up to this sequence number.
	After uint64
	// Sentinel, if set, is one of Subjects that was written after everything that must be loaded. Loading ends at its
	// last message, even if others keep writing.
	Sentinel string
	// HeadersOnly leaves the bodies out.
	HeadersOnly bool
	// SkipUnreadable ends loading once NATS has nothing more to give, although it counts more messages. Without it, a
	// reader waits for ever for a damaged message at the end of the stream.
	SkipUnreadable bool
	// Handle gets each message in order. An error ends the reading.
	Handle func(Message) error
	// Loaded, if set, is called once, when all that was stored has been handled. It gets the stream's last sequence
	// number from before the reading began.
	Loaded func(last uint64)
	// Passed, if set, is told about once a second, while no message comes, of a sequence number up to which the reader has
	// had all its messages. That includes those that the filter leaves out. A signal on Hurry makes it come in a few milliseconds.
	Passed func(sequence uint64)
	Hurry  <-chan struct{}
	// BodyLost, if set, gets each message whose large body is missing from the store. Without it, such a message ends
	// the reading.
	BodyLost func(Message, error) error

	// position is the sequence of the last message handled, and failure what Handle ended the reading with.
	position uint64
	failure  error
}

// Load reads what is stored and returns the stream's last sequence number from before the reading began.
func (b *Bus) Load(ctx context.Context, r Reader) (last uint64, err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	loaded := false
	r.Loaded = func(sequence uint64) {
		last = sequence
		loaded = true
		stop()
	}
	if err := b.Follow(reading, r); !loaded {
		return 0, err
	}
	return last, nil
}

// Follow reads what is stored and then all that comes, until ctx ends. It goes on from where it was after a reconnect
// or the loss of a NATS node. It always returns an error.
func (b *Bus) Follow(ctx context.Context, r Reader) error {
	r.position = r.After
	for failures := 0; ; {
		from := r.position
		began := time.Now()
		err := b.read(ctx, &r)
		// On a NATS cluster, a stream is also not found while it has no leader.
		streamGone := errors.Is(err, jetstream.ErrStreamNotFound) && !b.Clustered()
		switch {
		case r.failure != nil:
			return r.failure
		case ctx.Err() != nil:
			return ctx.Err()
		case b.conn.IsClosed(), errors.Is(err, errRewound), streamGone:
			return fmt.Errorf("read stream %s: %w", r.Stream, err)
		}
		failures++
		if r.position != from || time.Since(began) > 2*pullExpiry {
			failures = 0
		}
		if failures == stuckAfter {
			b.Log.Warn("a stream cannot be read; trying again", "stream", r.Stream, "after", r.position, "error", err)
		}
		_ = clock.Sleep(ctx, 100*time.Millisecond)
	}
}

var errRewound = errors.New("the stream has lost messages that were already read")

// read follows the stream through one consumer.
func (b *Bus) read(ctx context.Context, r *Reader) error {
	ctx, cancel := b.WhileConnected(ctx)
	defer cancel()
	stream, consumer, err := b.consume(ctx, r)
	if err != nil {
		return err
	}
	defer func() {
		// No answer is awaited: the server drops an idle consumer in time anyway.
		_ = b.conn.PublishRequest(fmt.Sprintf("$JS.API.CONSUMER.DELETE.%s.%s", r.Stream, consumer.CachedInfo().Name), b.conn.NewInbox(), nil)
	}()
	messages, err := newPuller(b.conn, r.Stream, consumer.CachedInfo().Name)
	if err != nil {
		return err
	}
	defer messages.stop()

	// A consumer may sit on a replica that lags, so only the stream's leader can say when all has been read.
	var through, delivered uint64
	if r.Passed != nil {
		err := messages.reportIdle(r.Hurry, func(sent, passed uint64) {
			if sent == delivered {
				r.Passed(passed)
			}
		})
		if err != nil {
			return err
		}
	}
	if r.Loaded != nil && !r.SkipUnreadable {
		if through, err = r.lastStored(ctx, stream); err != nil {
			return err
		}
	}
	hasSentinel := r.Sentinel != "" && through > 0
	pending := consumer.CachedInfo().NumPending
	for {
		if r.Loaded != nil && r.position >= through && (pending == 0 || hasSentinel) {
			loaded := r.Loaded
			r.Loaded = nil
			loaded(stream.CachedInfo().State.LastSeq)
		}
		// A pending message may expire before it is loaded. So a loading reader does not wait, but starts again.
		raw, err := messages.next(ctx, r.Loaded == nil)
		if errors.Is(err, errIdle) && r.SkipUnreadable {
			pending = 0
			continue
		}
		if err != nil {
			return err
		}
		meta, err := raw.Metadata()
		delivered++
		if err != nil || meta.Sequence.Consumer != delivered {
			return errors.New("a message was lost on the way")
		}
		m := Message{Subject: raw.Subject, Header: raw.Header}
		if !r.HeadersOnly {
			m, err = b.awaitBody(ctx, raw)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		m.Sequence, m.Time, m.Pending = meta.Sequence.Stream, meta.Timestamp, meta.NumPending
		r.position = m.Sequence
		pending = m.Pending
		r.failure = r.pass(m, err)
		if r.failure != nil {
			return r.failure
		}
	}
}

// pass hands a message to the reader's functions. bodyErr is the error of fetching its body.
func (r *Reader) pass(m Message, bodyErr error) error {
	switch {
	case bodyErr == nil:
		return r.Handle(m)
	case r.BodyLost != nil && errors.Is(bodyErr, ErrNoBlob):
		return r.BodyLost(m, bodyErr)
	}
	return bodyErr
}

func (b *Bus) consume(ctx context.Context, r *Reader) (jetstream.Stream, jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	stream, err := b.Stream(ctx, r.Stream)
	if err != nil {
		return nil, nil, err
	}
	if stream.CachedInfo().State.LastSeq < r.position && !b.Clustered() {
		return nil, nil, errRewound
	}
	config := jetstream.ConsumerConfig{
		Name: nuid.Next(), AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: 30 * time.Second, FilterSubjects: r.Subjects, HeadersOnly: r.HeadersOnly,
	}
	if r.position > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.position+1
	}
	consumer, err := stream.CreateConsumer(ctx, config)
	return stream, consumer, err
}

// askedAtOnce bounds the requests of lastStored. A reader of some partitions has a hundred subjects or more.
const askedAtOnce = 32

// lastStored is the sequence of the last message that the reader is to get, or zero.
func (r *Reader) lastStored(ctx context.Context, stream jetstream.Stream) (uint64, error) {
	subjects := r.Subjects
	if r.Sentinel != "" {
		subjects = []string{r.Sentinel}
	} else if len(subjects) == 0 {
		subjects = []string{">"}
	}
	sequences := make([]uint64, len(subjects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(askedAtOnce)
	for i, subject := range subjects {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, AskTimeout)
			defer cancel()
			last, err := stream.GetLastMsgForSubject(ctx, subject)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			}
			if err == nil {
				sequences[i] = last.Sequence
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Max(sequences), err
}

// awaitBody is inbound for a reader, which outlives a reconnect: it waits for a large body until the store answers.
func (b *Bus) awaitBody(ctx context.Context, raw *nats.Msg) (m Message, err error) {
	_ = clock.Retry(ctx, b.Log, "fetch a body", func() error {
		m, err = b.inbound(ctx, raw.Subject, raw.Header, raw.Data)
		if errors.Is(err, ErrNoBlob) || b.conn.IsClosed() {
			return nil
		}
		return err
	})
	return m, err
}
