package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/wire"
)

// A reader asks for this much at a time, at most.
const (
	pullMessages = 2000
	PullBytes    = 2 << 20
)

const (
	pullExpiry    = 30 * time.Second
	pullHeartbeat = time.Second
	// A probe is a short pull beside the open one, made only for its heartbeats.
	probeExpiry    = 18 * time.Millisecond
	probeHeartbeat = 3 * time.Millisecond
)

// pullRequest is the body of JetStream's CONSUMER.MSG.NEXT.
type pullRequest struct {
	Batch     int           `json:"batch"`
	MaxBytes  int           `json:"max_bytes,omitempty"`
	Expires   time.Duration `json:"expires"`
	Heartbeat time.Duration `json:"idle_heartbeat"`
}

// puller takes a consumer's messages, of any size, with a bounded number of bytes on their way.
//
// The client's own iterator cannot: it repeats for ever a pull that the next message does not fit, and reports nothing.
// Nor can the size of a pull be taken from max_payload, which may have been larger when the message was stored.
type puller struct {
	conn    *nats.Conn
	subject string
	inbox   *nats.Subscription
	arrived chan *nats.Msg
	// left counts the messages that the open pull may still bring.
	left int
	// silence is how long the open pull may bring nothing at all, and heard when it last brought something. The answers
	// to probes do not count, since NATS also answers for a consumer that is gone.
	silence time.Duration
	heard   time.Time

	// These are nil until reportIdle is called.
	probes *nats.Subscription
	hurry  <-chan struct{}
	idle   func(sent, passed uint64)
}

func newPuller(conn *nats.Conn, stream Stream, consumer string) (*puller, error) {
	// There is room for a whole pull, with its heartbeats.
	arrived := make(chan *nats.Msg, 2*pullMessages)
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), arrived)
	return &puller{conn: conn, subject: fmt.Sprintf("$JS.API.CONSUMER.MSG.NEXT.%s.%s", stream, consumer), inbox: inbox, arrived: arrived}, err
}

func (p *puller) stop() {
	_ = p.inbox.Unsubscribe()
	if p.probes != nil {
		_ = p.probes.Unsubscribe()
	}
}

// reportIdle has next call idle with what each heartbeat says: how many messages the consumer has sent, and how far it
// has looked through the stream. A signal on hurry sends a probe, since a consumer sleeps through the messages that it filters out.
func (p *puller) reportIdle(hurry <-chan struct{}, idle func(sent, passed uint64)) (err error) {
	p.hurry, p.idle = hurry, idle
	p.probes, err = p.conn.ChanSubscribe(p.conn.NewInbox(), p.arrived)
	return err
}

func (p *puller) noteHeartbeat(header nats.Header) {
	sent, errSent := strconv.ParseUint(header.Get("Nats-Last-Consumer"), 10, 64)
	passed, errPassed := strconv.ParseUint(header.Get("Nats-Last-Stream"), 10, 64)
	if p.idle != nil && errSent == nil && errPassed == nil {
		p.idle(sent, passed)
	}
}

var (
	errIdle   = errors.New("the consumer has no message to give")
	errSilent = errors.New("NATS does not answer a pull")
)

// next waits for a message. Unless wait is set, it returns errIdle when the server says that it has none.
func (p *puller) next(ctx context.Context, wait bool) (*nats.Msg, error) {
	for {
		if p.left == 0 {
			if err := p.pull(pullMessages, PullBytes, 2*pullHeartbeat); err != nil {
				return nil, err
			}
		}
		m, err := p.receive(ctx)
		if err != nil {
			return nil, err
		}
		if m.Sub == p.inbox {
			p.heard = time.Now()
		}
		// A stored message may have any header, Status too. Only the server's own status messages come without a reply subject.
		if m.Reply != "" {
			if m.Sub == p.inbox {
				p.left--
			}
			return m, nil
		}
		p.noteHeartbeat(m.Header)
		if m.Sub != p.inbox {
			continue
		}
		if err := p.handleStatus(m.Header, wait); err != nil {
			return nil, err
		}
	}
}

func (p *puller) receive(ctx context.Context) (*nats.Msg, error) {
	if len(p.arrived) > 0 {
		return <-p.arrived, nil
	}
	for silent := time.After(p.silence - time.Since(p.heard)); ; {
		select {
		case m := <-p.arrived:
			return m, nil
		case <-p.hurry:
			probe := pullRequest{Batch: 1, Expires: probeExpiry, Heartbeat: probeHeartbeat}
			if err := p.conn.PublishRequest(p.subject, p.probes.Subject, wire.Canonical(probe)); err != nil {
				return nil, err
			}
		case <-silent:
			return nil, errSilent
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// handleStatus acts on what the server says of the open pull.
func (p *puller) handleStatus(header nats.Header, wait bool) error {
	switch description := header.Get("Description"); description {
	case "Batch Completed":
	case "Idle Heartbeat":
		if !wait {
			return errIdle
		}
	case "Request Timeout":
		p.left = 0
	case "Message Size Exceeds MaxBytes":
		// Ask for the large message alone. Sending it may delay the heartbeats.
		return p.pull(1, 0, pullExpiry)
	default:
		return fmt.Errorf("NATS answers a pull with %s %s", header.Get("Status"), description)
	}
	return nil
}

func (p *puller) pull(messages, bytes int, silence time.Duration) error {
	p.left, p.silence, p.heard = messages, silence, time.Now()
	request := pullRequest{Batch: messages, MaxBytes: bytes, Expires: pullExpiry, Heartbeat: pullHeartbeat}
	return p.conn.PublishRequest(p.subject, p.inbox.Subject, wire.Canonical(request))
}
