package listen

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Run listens as the Secret says, and stores how that goes, until ctx ends. It calls permit before it stores an event.
func Run(ctx context.Context, b *bus.Bus, log *slog.Logger, secret *corev1.Secret, permit func(context.Context) error) {
	statuses := newStatuses(secret.ResourceVersion, log)
	parts, err := parse(secret)
	if err != nil {
		statuses.set(core, reasonInvalid, err)
	}
	var listeners sync.WaitGroup
	defer listeners.Wait()
	for name, part := range parts {
		statuses.update(name, func(status *api.ListenerStatus) { status.URL, status.Subjects = part.shownURL(), part.shownSubjects() })
		l := &listener{name: name, config: part, bus: b, log: log.With("listener", name), statuses: statuses, permit: permit, refusals: rate.NewLimiter(refusalRate, refusalBurst)}
		listeners.Go(func() { l.run(ctx) })
	}
	statuses.publish(ctx, b)
}

type listener struct {
	name     string
	config   *configuration
	bus      *bus.Bus
	log      *slog.Logger
	statuses *statuses
	permit   func(context.Context) error
	// refusals keeps a flood of bad messages from pushing out the verdicts by which repeats are known.
	refusals *rate.Limiter
}

const (
	refusalRate  = 0.1
	refusalBurst = 100
)

// run begins anew after any fault, so that a first connection and a later one take the same path.
func (l *listener) run(ctx context.Context) {
	options, err := l.config.options(l.name)
	if err != nil {
		l.statuses.set(l.name, reasonInvalid, err)
		return
	}
	for failures := 1; ; failures++ {
		began := time.Now()
		err = l.session(ctx, options)
		if ctx.Err() != nil {
			return
		}
		l.statuses.set(l.name, reasonFailing, err)
		if time.Since(began) > time.Minute {
			failures = 1
		}
		if clock.Sleep(ctx, retryWait(failures)) != nil {
			return
		}
	}
}

// retryWait stays short, since core NATS keeps no messages for a subscriber that is away.
func retryWait(failures int) time.Duration {
	return min(clock.Backoff(failures, 100*time.Millisecond), 5*time.Second)
}

// session serves one connection, and always returns an error.
func (l *listener) session(ctx context.Context, options []nats.Option) error {
	connected, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := nats.Connect(l.config.URL, append(options,
		nats.Name("tender"), nats.NoReconnect(), nats.PingInterval(10*time.Second),
		nats.ClosedHandler(func(*nats.Conn) { end(errors.New("the connection was lost")) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrSlowConsumer) {
				const lost = "messages came faster than they could be stored, and some were lost; use JetStream"
				_ = l.drop(connected, contract.Verdict{Refusal: contract.TooFrequent, Problems: []contract.Problem{{Message: lost}}}) // It fails only as the session ends.
			}
		}),
	)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	if l.name == core {
		err = l.subscribe(ctx, connected, conn)
	} else {
		err = l.consume(connected, conn)
	}
	if connected.Err() != nil {
		return context.Cause(connected)
	}
	return err
}

// subscribe stores the messages that have arrived, even after the connection is lost.
func (l *listener) subscribe(ctx, connected context.Context, conn *nats.Conn) error {
	// One channel keeps the order across subjects.
	messages := make(chan *nats.Msg, 8192)
	for _, subject := range l.config.Subjects {
		if _, err := conn.ChanSubscribe(subject, messages); err != nil {
			return err
		}
	}
	// The server's refusal of a subject comes ahead of its answer to the flush.
	if err := errors.Join(conn.Flush(), conn.LastError()); err != nil {
		return err
	}
	l.statuses.set(l.name, reasonListening, nil)
	for {
		select {
		case m := <-messages:
			if err := l.store(ctx, m, m.Sub.Subject); err != nil {
				return err
			}
		case <-connected.Done():
			if len(messages) == 0 || ctx.Err() != nil {
				return connected.Err()
			}
		}
	}
}

// store returns nil once a message is stored, or dropped for good.
func (l *listener) store(ctx context.Context, raw *nats.Msg, subscription string) error {
	// On Tender's own server, a wide subscription would receive the messages that it has itself caused.
	for _, own := range []string{"tender.", "$", nats.InboxPrefix} {
		if strings.HasPrefix(raw.Subject, own) {
			return nil
		}
	}
	m, refusal := store.ForeignEvent(raw, subscription)
	if refusal != nil {
		refusal.Problems[0].Field = fmt.Sprintf("subject %.100s", raw.Subject)
		return l.drop(ctx, *refusal)
	}
	return clock.Retry(ctx, l.log, "store a listener's event", func() error {
		if err := l.permit(ctx); err != nil {
			return err
		}
		return store.InboxOf(l.bus).Submit(ctx, m)
	})
}

// drop counts a message, and stores its refusal as a verdict, from which a notice is made.
func (l *listener) drop(ctx context.Context, refusal contract.Verdict) error {
	l.statuses.drop(l.name, refusal.Problems[0].Message)
	if !l.refusals.Allow() {
		return nil
	}
	refusal.Time, refusal.Problems[0].Object = time.Now().UTC(), api.Key{Kind: api.KindListener, Name: l.name}
	// Use a subject of its own: the event's subject may hold the verdict of an event with that ID which was accepted.
	subject := wire.VerdictSubject(l.name, rand.Text())
	return clock.Retry(ctx, l.log, "store a listener's refusal", func() error {
		return l.bus.Publish(ctx, bus.Compose(ctx, l.bus, subject, wire.TypeVerdict, refusal))
	})
}
