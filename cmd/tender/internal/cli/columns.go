package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

func readiness(conditions []metav1.Condition) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, api.ConditionReady), &metav1.Condition{})
}

func share(counts api.Counts) string { return fmt.Sprintf("%d/%d", counts.Provisioned, counts.Total) }

func profileTable() table {
	return tableOf("NAME CLUSTERS STATE AGE MODE+ SELECTOR+ DEPENDS-ON+ MESSAGE", func(p *api.Profile, now time.Time) []string {
		ready := readiness(p.Status.Conditions)
		selector := ""
		if p.Spec.ClusterSelector != nil {
			selector = metav1.FormatLabelSelector(p.Spec.ClusterSelector)
		}
		return []string{
			p.Name, share(p.Status.Clusters), ready.Reason, age(p.CreationTimestamp, now),
			string(cmp.Or(p.Spec.SyncMode, api.SyncContinuous)), selector, strings.Join(p.Spec.DependsOn, ","),
			cmp.Or(p.Status.SuspensionReason, ready.Message),
		}
	})
}

func clusterTable() table {
	return tableOf("NAME READY VERSION CONNECTION PROFILES AGE MODE AGENT SHARD+ WORKER+ EXPIRES+ MESSAGE", func(c *api.Cluster, now time.Time) []string {
		status := c.Status
		connection := string(status.ConnectionStatus)
		var notes []string
		if c.Spec.Paused {
			notes = append(notes, "paused")
		} else if status.NextUnpause.Before(&status.NextPause) {
			notes = append(notes, "paused until "+timestamp(status.NextUnpause))
		}
		// An agent that is away has this in its message.
		if !status.LastSeenTime.IsZero() && (status.Agent == nil || status.Agent.State == api.AgentConnected) {
			notes = append(notes, "last seen "+age(status.LastSeenTime, now)+" ago")
		}
		if status.Warning != "" {
			notes = append(notes, status.Warning)
		}
		if status.FailureMessage != "" {
			notes = append(notes, status.FailureMessage)
			if status.ConnectionStatus != api.ConnectionDown && status.ConnectionFailures > 0 {
				connection = "Unreachable"
				if slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool { return c.Reason == api.ReasonCheckFailed }) {
					connection = api.ReasonCheckFailed
				}
			}
		}
		mode, agent := "push", ""
		if status.Agent != nil {
			mode, agent = "pull", status.Agent.Version
			if status.Agent.State != api.AgentConnected {
				connection = string(status.Agent.State)
			}
		}
		if connection == "" {
			notes = append(notes, "not probed yet")
		}
		return []string{
			c.Name, strconv.FormatBool(status.Ready), status.Version, connection, share(status.Profiles), age(c.CreationTimestamp, now),
			mode, agent, c.Annotations[api.AnnotationShardKey], status.Worker, timestamp(status.CredentialExpiryTime), strings.Join(notes, "; "),
		}
	})
}

func groupTable() table {
	return tableOf("NAME CLUSTERS-READY BUNDLES-READY AGE MESSAGE", func(g *api.ClusterGroup, now time.Time) []string {
		display := g.Status.Display
		return []string{g.Name, display.ReadyClusters, display.ReadyBundles, age(g.CreationTimestamp, now), readiness(g.Status.Conditions).Message}
	})
}

func configMapTable() table {
	return tableOf("NAME DATA AGE", func(c *corev1.ConfigMap, now time.Time) []string {
		return []string{c.Name, strconv.Itoa(len(c.Data) + len(c.BinaryData)), age(c.CreationTimestamp, now)}
	})
}

func secretTable() table {
	return tableOf("NAME TYPE DATA AGE", func(s *corev1.Secret, now time.Time) []string {
		return []string{s.Name, string(s.Type), strconv.Itoa(len(s.Data)), age(s.CreationTimestamp, now)}
	})
}

const sourceHeadings = "NAME URL READY REVISION AGE MESSAGE"

func gitTable() table {
	return tableOf(sourceHeadings, func(r *api.GitRepository, now time.Time) []string {
		return sourceRow(r, r.Spec.URL, r.Status, now)
	})
}

func ociTable() table {
	return tableOf(sourceHeadings, func(r *api.OCIRepository, now time.Time) []string {
		return sourceRow(r, r.Spec.URL, r.Status, now)
	})
}

func sourceRow(source api.Object, address string, status api.SourceStatus, now time.Time) []string {
	// A token may stand in the place of a user's name too, so both go.
	if parsed, err := url.Parse(address); err == nil {
		parsed.User, parsed.RawQuery = nil, ""
		address = parsed.String()
	}
	ready := readiness(status.Conditions)
	return []string{source.GetName(), address, string(ready.Status), status.Revision, age(source.GetCreationTimestamp(), now), ready.Message}
}

func pauseTable() table {
	return tableOf("NAME PAUSED BY AGE REASON", func(p *api.Pause, now time.Time) []string {
		return []string{p.Name, p.Spec.String(), p.Spec.By, age(p.CreationTimestamp, now), p.Spec.Reason}
	})
}

func tokenTable() table {
	return tableOf("NAME ROLE KINDS LABELS NAMESPACES EVENTS/S EXPIRES USED AGE", func(t *api.Token, now time.Time) []string {
		var kinds, namespaces []string
		if grant := t.Spec.Objects; grant != nil {
			for _, kind := range grant.Kinds {
				kinds = append(kinds, string(kind))
			}
			namespaces = grant.Namespaces
		}
		rate := ""
		if !t.Spec.Role.OnlyReads() && t.Spec.Rate() > 0 {
			rate = strconv.Itoa(t.Spec.Rate())
		}
		labels := strings.Join(t.Spec.ClusterLabels, ",")
		return []string{t.Name, string(t.Spec.Role), strings.Join(kinds, ","), labels, strings.Join(namespaces, ","), rate, expiry(t, now), lastUse(t, now), age(t.CreationTimestamp, now)}
	})
}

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
		var profile string
		source, subject := causeOf(&r.Spec)
		message := r.Status.FailureMessage
		if r.Spec.Unconfirmed {
			message = "as Sveltos left it: its cluster has reported no such match"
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

// causeOf gives an event's source and subject, or an object's kind and name. Of several it gives only the count.
func causeOf(record *api.EventRecordSpec) (source, subject string) {
	events, objects := record.Events, record.Resources
	switch {
	case len(events) == 1 && len(objects) == 0:
		return events[0].Source, events[0].Subject
	case len(objects) == 1 && len(events) == 0:
		return objects[0].Kind, api.Key{Namespace: objects[0].Namespace, Name: objects[0].Name}.Path()
	case len(objects) == 0:
		return "", count(len(events), "event")
	case len(events) == 0:
		return "", count(len(objects), "object")
	}
	return "", count(len(objects), "object") + ", " + count(len(events), "event")
}

func sinkTable() table {
	return tableOf("NAME HOST STATE DELIVERED LAST AGE FORMAT+ TYPES+ MESSAGE", func(s *api.WebhookSink, now time.Time) []string {
		// The rest of a webhook's address is often a secret.
		var host string
		if address, err := url.Parse(s.Spec.URL); err == nil {
			host = address.Host
		}
		ready := readiness(s.Status.Conditions)
		return []string{
			s.Name, host, ready.Reason, strconv.Itoa(s.Status.Delivered), age(s.Status.LastDeliveryTime, now), age(s.CreationTimestamp, now),
			string(cmp.Or(s.Spec.Format, api.FormatCloudEvents)), strings.Join(s.Spec.Types, ","), ready.Message,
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
