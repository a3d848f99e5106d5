package migration

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The first release stored errors as third parties had worded them, so any of them may quote a Secret.

// decodeOutcome moves those texts to Withheld.
func decodeOutcome(body []byte) (*wire.Outcome, error) {
	o, err := wire.Decode[wire.Outcome](body)
	if err != nil {
		return nil, err
	}
	var texts []string
	withhold := func(message *string) {
		if *message == "" {
			return
		}
		if !slices.Contains(texts, *message) {
			texts = append(texts, *message)
		}
		*message = wire.MessageUnscreened
	}
	if o.State != api.StateProvisioned && o.State != api.StateConflict && o.State != api.StateBlocked {
		withhold(&o.Message)
	}
	for i := range o.History {
		if o.History[i].State == api.StateFailed {
			withhold(&o.History[i].Message)
		}
	}
	if p := o.DryRun; p != nil {
		if p.Release != nil && p.Release.Action == api.ActionUpdateValues {
			withhold(&p.Release.Message)
		}
		for i := range p.Objects {
			if p.Objects[i].Action != api.ActionConflict {
				withhold(&p.Objects[i].Message)
			}
		}
	}
	o.Withheld = strings.Join(texts, "\n")
	return o, nil
}

// quotedAddress begins client-go's errors that quote a kubeconfig's address.
var quotedAddress = regexp.MustCompile(`invalid 'proxy-url'|host must be a URL`)

func screenConnection(c *wire.Connection) {
	if quotedAddress.MatchString(c.Message) {
		c.Message = wire.MessageUnscreened
	}
}

// screenNotified takes the errors out of a wire.Notified, since the notice of a recovery repeats them.
func screenNotified(body []byte) ([]byte, error) {
	notified, err := wire.Decode[wire.Notified](body)
	if err != nil {
		return nil, err
	}
	for _, cluster := range notified.Clusters {
		for _, pair := range cluster.Pairs {
			for i := range pair.Failures {
				pair.Failures[i].Message = wire.MessageUnscreened
			}
		}
	}
	return wire.Canonical(notified), nil
}

// screenOutbox takes them out of the notices that a wire.Outbox has yet to publish.
func screenOutbox(body []byte) ([]byte, error) {
	outbox, err := wire.Decode[wire.Outbox](body)
	if err != nil {
		return nil, err
	}
	for i, notice := range outbox.Notices {
		outbox.Notices[i].Body = wire.ScreenNotice(notice.Type, notice.Body)
	}
	return wire.Canonical(outbox), nil
}

// convertNotified passes over a message that cannot be read, as the status service does.
func (m *migration) convertNotified(ctx context.Context) error {
	var messages []bus.Message
	last, err := m.loadEarlier(ctx, bus.Reader{Stream: bus.Notified, Handle: func(stored bus.Message) error {
		screen := screenNotified
		if stored.Type() == wire.TypeOutbox {
			screen = screenOutbox
		}
		if body, err := screen(stored.Data); err == nil && !slices.Equal(body, stored.Data) {
			messages = append(messages, bus.ComposeJSON(ctx, m.bus, stored.Subject, stored.Type(), body))
		}
		return nil
	}})
	if err == nil {
		_, err = m.bus.Append(ctx, last, messages...)
	}
	return err
}
