package sendertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"
)

// Alert is as Alertmanager keeps it.
type Alert struct {
	Labels, Annotations map[string]string
	StartsAt, EndsAt    time.Time
	GeneratorURL        string
}

// Alertmanager tells alerts apart by their labels alone.
type Alertmanager struct {
	*Service
	alerts map[string]Alert
}

var labelName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// NewAlertmanager serves under /prefix. It wants this Authorization header, or with an empty one none.
func NewAlertmanager(t *testing.T, authorization string) *Alertmanager {
	a := &Alertmanager{alerts: map[string]Alert{}}
	a.Service = serve(t, func(r *http.Request, body []byte) (*Post, Reply) {
		var posted []Alert
		switch err := json.Unmarshal(body, &posted); {
		case r.URL.Path != "/prefix/api/v2/alerts":
			return refuse(http.StatusNotFound, "404 page not found")
		case r.Header.Get("Authorization") != authorization:
			return refuse(http.StatusUnauthorized, "Unauthorized")
		case err != nil:
			return refuse(http.StatusBadRequest, err.Error())
		}
		for _, alert := range posted {
			if len(alert.Labels) == 0 || alert.EndsAt.Before(alert.StartsAt) {
				return refuse(http.StatusBadRequest, "at least one label pair required, and start time must be before end time")
			}
			for name := range alert.Labels {
				if !labelName.MatchString(name) {
					return refuse(http.StatusBadRequest, "invalid label set")
				}
			}
			a.alerts[fmt.Sprint(alert.Labels)] = alert
		}
		return &Post{Text: string(body)}, Reply{Code: http.StatusOK}
	})
	return a
}

// Firing has the alerts that have not ended by a time, the oldest first.
func (a *Alertmanager) Firing(at time.Time) (firing []Alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, alert := range a.alerts {
		if alert.EndsAt.After(at) {
			firing = append(firing, alert)
		}
	}
	slices.SortFunc(firing, func(a, b Alert) int { return a.StartsAt.Compare(b.StartsAt) })
	return firing
}

// Restart forgets every alert, as the real one does.
func (a *Alertmanager) Restart() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.alerts)
}
