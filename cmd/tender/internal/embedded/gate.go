package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// refusedPrefix takes the place of tender.event. in the subjects of the events that are not to be stored.
const refusedPrefix = "tender.refused."

// urgentPrefix takes its place in the subjects of the events that pass all the same. It is mapped back, and NATS maps only once.
const urgentPrefix = "tender.urgent."

// gate keeps events out of the store, and answers each with the reason. It works by mapping their subjects, which
// needs no write to the disk and holds for every client of NATS.
type gate struct {
	account *server.Account
	conn    *nats.Conn
	keyring *auth.Keyring

	mu sync.Mutex
	// reasons has an entry for each sender whose events are refused. The entry for everybody refuses all events.
	reasons map[contract.Sender]string
	// passesUrgent says that the disk takes writes, and has a reserve left.
	passesUrgent bool
}

const everybody contract.Sender = ""

func newGate(account *server.Account, b *bus.Bus) (*gate, error) {
	conn := b.Conn()
	g := &gate{account: account, conn: conn, keyring: auth.NewKeyring(b, "")}
	for _, subject := range []string{refusedPrefix + ">", wire.RoomSubject} {
		if _, err := conn.Subscribe(subject, g.answer); err != nil {
			return nil, err
		}
	}
	return g, conn.Flush()
}

// refuse replaces the list of refused senders.
func (g *gate) refuse(reasons map[contract.Sender]string, passesUrgent bool) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if passesUrgent && !g.passesUrgent {
		// It stays, since an event may be on its way through.
		err = g.account.AddMapping(urgentPrefix+">", wire.AllEvents)
	}
	g.passesUrgent = passesUrgent
	for sender := range g.reasons {
		if reasons[sender] == "" {
			g.account.RemoveMapping(wire.SentBy(sender, ">"))
		}
	}
	for sender := range reasons {
		events := wire.SentBy(sender, ">")
		if g.reasons[sender] == "" {
			err = errors.Join(err, g.account.AddMapping(events, strings.Replace(events, wire.SentBy("", ""), refusedPrefix, 1)))
		}
	}
	g.reasons = maps.Clone(reasons)
	if err != nil {
		return fmt.Errorf("turn events away: %w", err)
	}
	return nil
}

// answer has the form of JetStream's own refusals.
func (g *gate) answer(m *nats.Msg) {
	sender, _ := wire.SenderOf(strings.Replace(m.Subject, refusedPrefix, wire.SentBy("", ""), 1))
	g.mu.Lock()
	reason := g.reasons[everybody]
	if reason == "" {
		reason = g.reasons[sender]
	}
	passesUrgent := g.passesUrgent
	g.mu.Unlock()
	if passesUrgent && m.Subject != wire.RoomSubject && isUrgent(context.Background(), g.keyring, sender, m) {
		// The store itself answers the sender. After an error here, the sender times out.
		_ = g.conn.PublishMsg(&nats.Msg{Subject: urgentPrefix + strings.TrimPrefix(m.Subject, refusedPrefix), Reply: m.Reply, Header: m.Header, Data: m.Data})
		return
	}
	if reason == "" && m.Subject != wire.RoomSubject {
		reason = "there was no room a moment ago; send it again"
	}
	var answer server.JSPubAckResponse
	if reason != "" {
		answer.Error = &server.ApiError{Code: http.StatusInsufficientStorage, ErrCode: uint16(server.JSStorageResourcesExceededErr), Description: reason}
	}
	text, _ := json.Marshal(answer) // It has only numbers and text.
	_ = m.Respond(text)             // It fails for a sender that wants no answer.
}
