package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// guestQuestions begins the subjects to which NATS moves the questions of guest accounts. The account and the question follow.
const guestQuestions = "tender.guest."

// importedReply begins the reply subject of a request from another account. No client may ask with such a reply subject.
const importedReply = "_R_."

// RelayQuestions moves each guest's question to where an account of the token's own would, until ctx ends. So the
// configuration of NATS lists no question. The relay keeps no state: its reply subject ends in the asker's.
func (g Guests) RelayQuestions(ctx context.Context) error {
	conn := g.Keyring.bus.Conn()
	inbox := conn.NewInbox() + "."
	answers, err := conn.Subscribe(inbox+">", func(m *nats.Msg) {
		// After an error in sending, here and in relay, the asker times out and asks again.
		_ = conn.PublishMsg(&nats.Msg{Subject: strings.TrimPrefix(m.Subject, inbox), Header: m.Header, Data: m.Data})
	})
	if err != nil {
		return fmt.Errorf("listen for the answers to guests: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = answers.Unsubscribe() })
	questions, err := conn.QueueSubscribe(guestQuestions+"*.*", "tender", func(m *nats.Msg) {
		if strings.HasPrefix(m.Reply, importedReply) {
			go g.relay(ctx, m, inbox)
		}
	})
	if err != nil {
		return fmt.Errorf("listen for the questions of guests: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = questions.Unsubscribe() })
	// No piece of a large answer may be dropped.
	return answers.SetPendingLimits(-1, -1)
}

func (g Guests) relay(ctx context.Context, m *nats.Msg, inbox string) {
	b := g.Keyring.bus
	sender, question, _ := strings.Cut(strings.TrimPrefix(m.Subject, guestQuestions), ".")
	n, _ := wire.GuestOf(contract.Sender(sender))
	switch subject, err := g.subjectOf(ctx, n, "tender.query."+question); {
	case IsRefusal(err):
		_ = b.Refuse(ctx, m.Reply, err)
	case err != nil:
		_ = b.Refuse(ctx, m.Reply, bus.ErrBehind)
	default:
		_ = b.Conn().PublishMsg(&nats.Msg{Subject: subject, Reply: inbox + m.Reply, Header: m.Header, Data: m.Data})
	}
}

// subjectOf goes by the token as it is now, since its connection may be about to end.
func (g Guests) subjectOf(ctx context.Context, n wire.GuestNumber, asked string) (string, error) {
	guest, err := GuestAt(ctx, g.Keyring.bus, n)
	if err != nil {
		return "", err
	}
	tokens, err := g.Keyring.Stored(ctx)
	if err != nil {
		return "", err
	}
	token, exists := tokens.Items[guest.Token]
	services := AccountOf(guest.Token, token.Role).Services
	at := slices.IndexFunc(services, func(s Service) bool { return s.Local == asked })
	if !exists || token.SHA256 != guest.SHA256 || at < 0 {
		return "", ErrUnknown
	}
	return services[at].Remote, token.CheckExpiry(time.Now())
}
