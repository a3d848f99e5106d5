package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/clock"
)

// consumerName is Tender's own, so that a Sveltos beside it loses no message.
const consumerName = "tender"

var errStarting = errors.New("starting")

// consume reads each stream by itself, so that a missing stream holds up no other.
func (l *listener) consume(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// The listener's status is the first fault among its streams, and is Listening once all are being read.
	var mu sync.Mutex
	faults := slices.Repeat([]error{errStarting}, len(l.config.Streams))
	setFault := func(stream int, err error) {
		mu.Lock()
		defer mu.Unlock()
		faults[stream] = err
		switch first := cmp.Or(faults...); {
		case first == nil:
			l.statuses.set(l.name, reasonListening, nil)
		case !errors.Is(first, errStarting):
			l.statuses.set(l.name, reasonFailing, first)
		}
	}
	var group errgroup.Group
	for i, s := range l.config.Streams {
		group.Go(func() error {
			for failures := 1; ; failures++ {
				err := l.read(ctx, js, s, func() {
					failures = 1
					setFault(i, nil)
				})
				if ctx.Err() != nil {
					return ctx.Err()
				}
				setFault(i, fmt.Errorf("stream %s: %w", s.Name, err))
				_ = clock.Sleep(ctx, retryWait(failures))
			}
		})
	}
	return group.Wait()
}

// read acknowledges a message only once it is stored. It always returns an error.
func (l *listener) read(ctx context.Context, js jetstream.JetStream, s stream, reading func()) error {
	consumer, err := consumerOf(ctx, js, s)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(2), jetstream.PullHeartbeat(5*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	reading()
	for {
		m, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		subscription := s.Name
		if at := slices.IndexFunc(s.Subjects, func(filter string) bool { return server.SubjectMatchesFilter(m.Subject(), filter) }); at >= 0 {
			subscription = s.Subjects[at]
		}
		if err := l.store(ctx, &nats.Msg{Subject: m.Subject(), Header: m.Headers(), Data: m.Data()}, subscription); err != nil {
			return errors.Join(err, m.Nak())
		}
		if err := m.Ack(); err != nil {
			return err
		}
	}
}

// consumerOf keeps the starting point of a consumer that exists, which is the operator's to choose.
func consumerOf(ctx context.Context, js jetstream.JetStream, s stream) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	config := jetstream.ConsumerConfig{Durable: consumerName, AckWait: 10 * time.Second}
	existing, err := js.Consumer(ctx, s.Name, consumerName)
	if err == nil {
		config = existing.CachedInfo().Config
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	// With only one message under way, a redelivery cannot come after a later message.
	config.AckPolicy, config.MaxAckPending = jetstream.AckExplicitPolicy, 1
	config.FilterSubject, config.FilterSubjects = "", s.Subjects
	return js.CreateOrUpdateConsumer(ctx, s.Name, config)
}
