package sender

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
)

// alertLife is how long Alertmanager keeps an alert that it is not told again. It is long, so that a restart or an
// upgrade of Tender resolves nothing.
const alertLife = time.Hour

// Alertmanager is a Sender that can also be told the same alerts again.
type Alertmanager struct{ endpoint }

type postedAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func newAlertmanager(s *settings) (Sender, error) {
	const path = "/api/v2/alerts"
	a := &Alertmanager{endpoint{address: s.webhook("ALERTMANAGER_URL"), judge: judgeStatus}}
	a.address.Path = strings.TrimSuffix(strings.TrimRight(a.address.Path, "/"), path) + path
	switch user, password := s.optional("ALERTMANAGER_USERNAME"), s.optional("ALERTMANAGER_PASSWORD"); {
	case s.optional("ALERTMANAGER_TOKEN") != "":
		a.header = bearer(s.token("ALERTMANAGER_TOKEN"))
	case user != "":
		login := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		a.header = http.Header{"Authorization": {"Basic " + login}}
		s.credentials = append(s.credentials, login, password)
	case password != "":
		s.needs("the key ALERTMANAGER_USERNAME beside ALERTMANAGER_PASSWORD")
	}
	// Otherwise whoever may apply a sink could have anybody's login sent to an address of their own.
	if a.header != nil && s.url != "" {
		s.needs("the key ALERTMANAGER_URL in place of the sink's url, since a login goes only to the address that is stored with it")
	}
	return a, a.open(s)
}

// Send posts a message as an alert that is not kept up.
func (a *Alertmanager) Send(ctx context.Context, m message.Message) (string, error) {
	now := time.Now()
	return a.Post(ctx, alerts.Take(nil, m, true, now), now)
}

// Post tells Alertmanager of alerts that fire or have ended, in one request.
func (a *Alertmanager) Post(ctx context.Context, all []wire.Alert, now time.Time) (string, error) {
	posted := make([]postedAlert, len(all))
	for i, alert := range all {
		annotations := map[string]string{"summary": alert.Summary, "description": cmp.Or(alert.Description, alert.Summary)}
		if alert.Clusters > 0 {
			annotations["affected_clusters"] = strconv.Itoa(alert.Clusters)
		}
		posted[i] = postedAlert{
			Labels: alert.Labels, Annotations: annotations, GeneratorURL: alert.Link,
			StartsAt: alert.StartsAt, EndsAt: cmp.Or(alert.EndsAt, now.Add(alertLife)),
		}
		// The notice's time may be another replica's, and Alertmanager refuses an end before the start.
		if posted[i].EndsAt.Before(alert.StartsAt) {
			posted[i].EndsAt = alert.StartsAt
		}
	}
	return a.post(ctx, encode(posted))
}
