// Package alerts decides which alerts an Alertmanager has. It does no I/O and reads no clock.
//
// One notice of a fault is one alert. It fires until the last of that notice's clusters has recovered or is gone.
// Recoveries cannot tell when that is: they are grouped in another way, name only ten clusters, and say nothing of a
// deleted one. So the record of notices is asked instead.
package alerts

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
)

const (
	// Most bounds the alerts, which are stored in one message. Further notices about clusters share one alert for each type.
	Most = 200
	// briefLife is that of an alert whose notice has no recovery. It is longer than Alertmanager waits to group alerts.
	briefLife          = 10 * time.Minute
	longestDescription = 500
	// overflow is the label "notice" of an alert that several notices share.
	overflow = "more"
)

// onClusters are the types whose faults the record of notices follows.
var onClusters = []contract.Type{
	contract.TypeUnitFailed, contract.TypeClusterDown, contract.TypeAddonDown, contract.TypeHealthCheckFailed, contract.TypeRemovalHeld,
}

var promotionSteps = []contract.Type{
	contract.TypePromotionStarted, contract.TypeStagePassed, contract.TypePromotionAwaiting, contract.TypePromotionFailed, contract.TypePromotionCompleted,
}

// endedBy has, for a fault of a FleetSync or a promotion, the later notices about that object which end it.
var endedBy = map[contract.Type][]contract.Type{
	contract.TypeCommitRefused:     {contract.TypeCommitRefused, contract.TypeFleetSyncRecovered},
	contract.TypeRepositoryDown:    {contract.TypeRepositoryDown, contract.TypeRepositoryUp},
	contract.TypePromotionFailed:   promotionSteps,
	contract.TypePromotionAwaiting: append([]contract.Type{contract.TypePromotionRolledBack}, promotionSteps...),
}

// Ongoing is what still holds of the notices so far.
type Ongoing struct {
	// Clusters counts, by a notice's ID, the clusters that still have its fault.
	Clusters map[string]int
	// Objects are the stored FleetSyncs and promotions.
	Objects []api.Key
}

// Concerns reports whether a notice may end one of the alerts, whichever types the sink asks for.
func Concerns(all []wire.Alert, t contract.Type) bool {
	return slices.ContainsFunc(all, func(alert wire.Alert) bool {
		return message.ToneOf(t) == message.Recovery || slices.Contains(endedBy[alert.Type], t)
	})
}

// Take returns the alerts after a notice. One that the sink has not asked for can only end alerts. Taking the same
// notice again changes nothing.
func Take(all []wire.Alert, m message.Message, wanted bool, now time.Time) []wire.Alert {
	id, t := m.Notice.ID, m.Notice.Type
	if slices.ContainsFunc(all, func(alert wire.Alert) bool { return slices.Contains(alert.Notices, id) }) {
		return all
	}
	all = slices.Clone(all)
	for i, alert := range all {
		if alert.EndsAt.IsZero() && alert.About == m.Subject.Object && slices.Contains(endedBy[alert.Type], t) {
			all[i].EndsAt = now
		}
	}
	if !wanted || m.Tone == message.Recovery {
		return all
	}
	alert := alertOf(m)
	switch {
	case endedBy[t] != nil:
		alert.About = m.Subject.Object
	case !slices.Contains(onClusters, t):
		alert.EndsAt = now.Add(briefLife)
	case len(all) >= Most:
		return share(all, alert)
	}
	return append(all, alert)
}

func alertOf(m message.Message) wire.Alert {
	t := m.Notice.Type
	labels := map[string]string{
		"alertname": name(t), "severity": severity(t), "type": t.Short(), "notice": m.Notice.ID,
		"cluster": m.Subject.Cluster.Path(), "profile": m.Subject.Profile.Path(), "object": m.Subject.Object.Path(),
		"clusterhealthcheck": m.Subject.ClusterHealthCheck, "check": message.Plain(m.Subject.Check),
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return wire.Alert{
		Type: t, Notices: []string{m.Notice.ID}, Labels: labels, Link: m.Link, StartsAt: m.Notice.Time,
		Summary: m.Summary, Description: wording.Shorten(strings.Join(m.Details, "\n"), longestDescription),
	}
}

// name is such as TenderUnitFailed.
func name(t contract.Type) string {
	name := "Tender"
	for word := range strings.SplitSeq(t.Short(), ".") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

func severity(t contract.Type) string {
	switch {
	case t == contract.TypeClusterDown, t == contract.TypeAddonDown:
		return "critical"
	case message.ToneOf(t) == message.Routine:
		return "info"
	}
	return "warning"
}

// share adds a notice to the alert that stands for all further ones of its type.
func share(all []wire.Alert, alert wire.Alert) []wire.Alert {
	for i, known := range all {
		if known.Type == alert.Type && known.Labels["notice"] == overflow {
			all[i].Notices, all[i].EndsAt = slices.Concat(known.Notices, alert.Notices), time.Time{}
			return all
		}
	}
	alert.Labels = map[string]string{"alertname": name(alert.Type), "severity": severity(alert.Type), "type": alert.Type.Short(), "notice": overflow}
	alert.Summary, alert.Description = "more notices of "+alert.Type.Short()+" than have an alert each; `tender events` lists them", ""
	alert.Link, _, _ = strings.Cut(alert.Link, "#")
	return append(all, alert)
}

// Review ends the alerts whose faults are over.
func Review(all []wire.Alert, ongoing Ongoing, now time.Time) []wire.Alert {
	all = slices.Clone(all)
	for i := range all {
		alert := &all[i]
		if !alert.EndsAt.IsZero() {
			continue
		}
		var lasting []string
		alert.Clusters = 0
		for _, id := range alert.Notices {
			if count := ongoing.Clusters[id]; count > 0 {
				lasting, alert.Clusters = append(lasting, id), alert.Clusters+count
			}
		}
		if lasting != nil {
			alert.Notices = lasting
		} else if !slices.Contains(ongoing.Objects, alert.About) {
			alert.EndsAt = now
		}
	}
	return all
}

// Firing drops the alerts whose end is known. It is for when Alertmanager has been told of them all.
func Firing(all []wire.Alert) []wire.Alert {
	return slices.DeleteFunc(slices.Clone(all), func(alert wire.Alert) bool { return !alert.EndsAt.IsZero() })
}
