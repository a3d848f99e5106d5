// Package sender hands one message to one service: a chat, a mail server, Alertmanager, the management cluster, or a
// receiver of CloudEvents. It keeps no state, and tries once.
package sender

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
)

// Sender talks to one service.
type Sender interface {
	// Send returns the service's own text, which only an admin may see. An error has only Tender's words, so it may go
	// into a status or a log. Any error but a *Refusal is worth another try.
	Send(ctx context.Context, m message.Message) (answer string, err error)
	// Close drops idle connections.
	Close()
}

// Refusal is a service's answer that it has not taken a message.
type Refusal struct {
	Reason string
	// Final says that the fault is this message's, so that another try would only hold up the later ones.
	Final bool
	// Partial says that some recipients have the message. It is also Final.
	Partial bool
	// RetryAfter is how long the service has asked to be left alone.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Reason }

// Config says how to reach a service.
type Config struct {
	Format api.SinkFormat
	// URL is that of a WebhookSink, which comes before any address in the Secret.
	URL string
	// Secret is nil if none is named.
	Secret *corev1.Secret
}

// New checks the settings, and sends nothing.
func New(config Config) (Sender, error) {
	s := newSettings(config)
	switch config.Format {
	case api.FormatCloudEvents:
		return newCloudEvents(s)
	case api.FormatSlack:
		return newSlack(s)
	case api.FormatTeams:
		return newTeams(s)
	case api.FormatDiscord:
		return newDiscord(s)
	case api.FormatWebex:
		return newWebex(s)
	case api.FormatTelegram:
		return newTelegram(s)
	case api.FormatSMTP:
		return newMail(s)
	case api.FormatAlertmanager:
		return newAlertmanager(s)
	}
	return nil, fmt.Errorf("there is no sender for %q", config.Format)
}
