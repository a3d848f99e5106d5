package cli

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func eventSourceTable() table {
	return tableOf("NAME CRITERIA AGE", func(s *api.EventSource, now time.Time) []string {
		return []string{s.Name, strconv.Itoa(len(s.Spec.MessagingMatchCriteria)), age(s.CreationTimestamp, now)}
	})
}

func eventTriggerTable() table {
	return tableOf("NAME SOURCE PROFILES STATE AGE CLUSTERS+ MESSAGE", func(t *api.EventTrigger, now time.Time) []string {
		ready := readiness(t.Status.Conditions)
		return []string{
			t.Name, t.Spec.EventSourceName, strconv.Itoa(t.Status.Profiles), ready.Reason, age(t.CreationTimestamp, now),
			strconv.Itoa(len(t.Status.MatchingClusters)), ready.Message,
		}
	})
}

func eventRecordTable() table {
	return tableOf("NAME TRIGGER SOURCE SUBJECT PROFILE AGE CLUSTER+ MESSAGE", func(r *api.EventRecord, now time.Time) []string {
		var source, profile string
		subject := strconv.Itoa(len(r.Spec.Events)) + " events"
		message := r.Status.FailureMessage
		if len(r.Spec.Events) == 1 {
			source, subject = r.Spec.Events[0].Source, r.Spec.Events[0].Subject
		}
		if len(r.Status.Generated) > 0 {
			profile = r.Status.Generated[0].Name
		}
		if r.Status.Dormant {
			message = "dormant: its cluster does not match the trigger"
		}
		return []string{r.Name, r.Spec.Trigger, source, subject, profile, age(r.CreationTimestamp, now), r.Spec.Cluster.Path(), message}
	})
}

func sinkTable() table {
	return tableOf("NAME HOST STATE DELIVERED LAST AGE TYPES+ MESSAGE", func(s *api.WebhookSink, now time.Time) []string {
		// The rest of a webhook's address is often a secret.
		var host, last string
		if address, err := url.Parse(s.Spec.URL); err == nil {
			host = address.Host
		}
		if !s.Status.LastDeliveryTime.IsZero() {
			last = age(s.Status.LastDeliveryTime, now)
		}
		ready := readiness(s.Status.Conditions)
		return []string{
			s.Name, host, ready.Reason, strconv.Itoa(s.Status.Delivered), last, age(s.CreationTimestamp, now),
			strings.Join(s.Spec.Types, ","), ready.Message,
		}
	})
}

func listenerTable() table {
	return tableOf("NAME URL STATE SUBJECTS DROPPED MESSAGE", func(l *api.Listener, _ time.Time) []string {
		ready := readiness(l.Status.Conditions)
		if ready.Message == "" && l.Status.LastDrop != "" {
			ready.Message = "last dropped: " + l.Status.LastDrop
		}
		return []string{l.Name, l.Status.URL, ready.Reason, strings.Join(l.Status.Subjects, ","), strconv.Itoa(l.Status.Dropped), ready.Message}
	})
}
