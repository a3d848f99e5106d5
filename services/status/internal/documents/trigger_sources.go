package documents

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// LagCause says why a trigger's records may not be what matches on a source cluster.
type LagCause string

// The causes of a lag.
const (
	// CatchingUp ends by itself, once the cluster has answered and the planner has taken that in.
	CatchingUp LagCause = "catching up"
	// Adopting lasts until the workers have adopted the add-ons of the profiles of Sveltos's that are to go.
	Adopting LagCause = "adopting"
	// Unheard is for a cluster that is paused, is unreachable or has no worker.
	Unheard LagCause = "unheard"
	// Faulty is for a query that fails, or that is no longer asked.
	Faulty LagCause = "faulty"
)

// Lag is one source cluster whose matches a trigger does not have.
type Lag struct {
	Cluster api.Key
	Cause   LagCause
	Message string
}

// Lags yields the lags of a trigger among some of a fold's clusters.
func Lags(f fold.View, t *api.EventTrigger, clusters []*fold.Cluster) iter.Seq[Lag] {
	return func(yield func(Lag) bool) {
		stored := &f.Desired.Catalog
		isSource := catalog.SourceClusters(t, catalog.ChoiceFor(t, stored.Get))
		for _, c := range clusters {
			if !isSource(c.Object) {
				continue
			}
			// A missing EventSource is told of in its own words.
			if source, err := eventSourceOf(stored, t, c.Object); err == nil {
				if cause, message := lagOn(f, t, source, c); cause != "" && !yield(Lag{c.Key, cause, message}) {
					return
				}
			}
		}
	}
}

func lagOn(f fold.View, t *api.EventTrigger, source *api.EventSource, c *fold.Cluster) (LagCause, string) {
	stored := &f.Desired.Catalog
	records := catalog.RecordsOfMatches(stored, t.Name, c.Key)
	if len(source.Spec.ResourceSelectors) == 0 {
		if len(records) == 0 {
			return "", ""
		}
		return Faulty, fmt.Sprintf("%s selects no resources, so what was made of earlier ones stays as it is; to remove that, delete its EventRecords, such as %s",
			api.KeyOf(source), records[0].Name)
	}
	answer := f.Answer(c, api.KeyOf(source))
	switch {
	case catalog.IsPaused(c.Object, stored.Get):
		return Unheard, "the cluster is paused"
	case answer.Unknown == fold.NotAnsweredYet:
		return CatchingUp, answer.Unknown
	case c.Unobserved() != "", !answer.Known() && answer.Unknown == c.Plan.Paused:
		return Unheard, answer.Unknown
	case !answer.Known():
		return Faulty, answer.Unknown
	case slices.ContainsFunc(records, func(r *api.EventRecord) bool { return r.Spec.LeftOut > 0 }):
		return "", "" // That record has failed, and says why.
	case !catalog.AreRecorded(t, records, c.Report.Facts[api.KeyOf(source)].Query, catalog.Matches(source, answer.Finding)):
		return CatchingUp, "the planner has not taken the cluster's answer in yet"
	}
	if at := slices.IndexFunc(records, func(r *api.EventRecord) bool { return r.Spec.Unconfirmed }); at >= 0 {
		return Adopting, fmt.Sprintf("nothing matches for Sveltos's ClusterProfile %s, which is withdrawn once its add-ons are adopted", records[at].Spec.SveltosProfile)
	}
	return "", ""
}

// mostCollected keeps a report, in which the objects are in base64, within what an API server stores.
const mostCollected = 768 << 10

func eventReport(f fold.View, o observed) api.Object {
	answer := f.Answer(o.cluster, o.observer)
	r := &api.EventReport{
		TypeMeta: o.typeMeta, ObjectMeta: o.head, Status: reportStatus(answer),
		Spec: api.EventReportSpec{ReportedCluster: o.reportedCluster(), EventSourceName: o.observer.Name},
	}
	if answer.Finding == nil {
		return r
	}
	var collected []byte
	for _, match := range catalog.Matches(catalog.Lookup[*api.EventSource](&f.Desired.Catalog, o.observer), answer.Finding) {
		ref := corev1.ObjectReference{APIVersion: match.APIVersion, Kind: match.Kind, Namespace: match.Namespace, Name: match.Name}
		r.Spec.MatchingResources = append(r.Spec.MatchingResources, ref)
		if len(collected) > 0 {
			collected = append(collected, "---"...)
		}
		collected = append(collected, match.Object...)
	}
	if !answer.Finding.Confidential && len(collected) <= mostCollected {
		r.Spec.Resources = collected
	}
	return r
}
