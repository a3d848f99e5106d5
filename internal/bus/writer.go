package bus

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/clock"
)

// Writer stores messages of one stream in the order in which they were queued. Those queued while a write is under
// way share the next one, and so one sync to disk.
type Writer struct {
	bus  *Bus
	log  *slog.Logger
	wake chan struct{}
	// fence is a subject of the stream. Once it has a message, the store takes none of this writer's.
	fence string

	mu     sync.Mutex
	queue  []func() []Message
	stored Receipt
}

// Receipt is closed once the messages that it was given for are on disk.
type Receipt chan struct{}

// Wait returns nil once the messages are on disk.
func (r Receipt) Wait(ctx context.Context) error {
	select {
	case <-r:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// NewWriter returns a writer of the Outcomes stream, which stores nothing until it runs.
func NewWriter(b *Bus, log *slog.Logger, fence string) *Writer {
	return &Writer{bus: b, log: log, fence: fence, wake: make(chan struct{}, 1), stored: make(Receipt)}
}

// Queue never blocks. The receipt also covers all that was queued before. A message made by Replacing is stored
// after the plain messages of the same write, and is dropped if it is overtaken.
func (w *Writer) Queue(messages ...Message) Receipt {
	return w.QueueLater(func() []Message { return messages })
}

// QueueLater is Queue for messages that are made only as their write begins, so that they can sum up all that has happened by then.
func (w *Writer) QueueLater(compose func() []Message) Receipt {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, compose)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return w.stored
}

// Run writes until ctx ends, or returns ErrOvertaken once it is fenced. A failed write is tried again, which is safe
// since each subject keeps its last message.
func (w *Writer) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		}
		w.mu.Lock()
		queue, receipt := w.queue, w.stored
		w.queue, w.stored = nil, make(Receipt)
		w.mu.Unlock()
		var batch, swaps []Message
		for _, compose := range queue {
			batch = append(batch, compose()...)
		}
		batch = slices.DeleteFunc(batch, func(m Message) bool {
			if m.replaces() != "" {
				swaps = append(swaps, m)
			}
			return m.replaces() != ""
		})
		if err := w.write(ctx, batch); err != nil {
			return err
		}
		if err := clock.Retry(ctx, w.log, "release claims", func() error { return w.bus.swapEach(ctx, swaps) }); err != nil {
			return err
		}
		close(receipt)
	}
}

func (w *Writer) write(ctx context.Context, messages []Message) error {
	fenced := false
	err := clock.Retry(ctx, w.log, "store outcomes", func() error {
		err := w.bus.PublishUnlessFenced(ctx, w.fence, messages...)
		if errors.Is(err, ErrOvertaken) {
			// A replicated stream also gives this answer while an earlier try is still under way.
			if fence, _ := w.bus.Last(ctx, Outcomes, w.fence); fence.Sequence != 0 {
				fenced = true
				return nil
			}
		}
		return err
	})
	if fenced {
		return ErrOvertaken
	}
	return err
}
