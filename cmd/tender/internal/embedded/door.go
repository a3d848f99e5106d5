package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// turnedAway takes the place of tender.event. in the subjects of the events that are not to be stored.
const turnedAway = "tender.refused."

// door keeps events out of the store, and answers for it with the reason. It works by mapping their subjects, which
// needs no write to the disk and holds for every client of NATS.
type door struct {
	account *server.Account

	mu sync.Mutex
	// reasons has one for each sender that is turned away, and under everybody one for all.
	reasons map[contract.Sender]string
}

const everybody contract.Sender = ""

func newDoor(account *server.Account, conn *nats.Conn) (*door, error) {
	d := &door{account: account}
	for _, subject := range []string{turnedAway + ">", wire.RoomSubject} {
		if _, err := conn.Subscribe(subject, d.answer); err != nil {
			return nil, err
		}
	}
	return d, conn.Flush()
}

// refuse replaces the reasons.
func (d *door) refuse(reasons map[contract.Sender]string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for sender := range d.reasons {
		if reasons[sender] == "" {
			d.account.RemoveMapping(wire.SentBy(sender, ">"))
		}
	}
	for sender := range reasons {
		events := wire.SentBy(sender, ">")
		if d.reasons[sender] == "" {
			err = errors.Join(err, d.account.AddMapping(events, strings.Replace(events, wire.SentBy("", ""), turnedAway, 1)))
		}
	}
	d.reasons = maps.Clone(reasons)
	if err != nil {
		return fmt.Errorf("turn events away: %w", err)
	}
	return nil
}

// answer has the form of JetStream's own refusals.
func (d *door) answer(m *nats.Msg) {
	sender, _ := wire.SenderOf(strings.Replace(m.Subject, turnedAway, wire.SentBy("", ""), 1))
	d.mu.Lock()
	reason := d.reasons[everybody]
	if reason == "" {
		reason = d.reasons[sender]
	}
	d.mu.Unlock()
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
