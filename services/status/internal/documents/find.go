// Package documents makes objects with their status from the fold: the stored ones, and those that are only reported,
// such as ClusterSummary. It does no I/O and reads no clock.
package documents

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Filter is a ListQuery, with its selector parsed.
type Filter struct {
	contract.ListQuery
	Labels labels.Selector
}

func (q Filter) names(key api.Key) bool {
	inNamespace := q.Namespace == "" || key.Namespace == "" || q.Namespace == key.Namespace
	return inNamespace && (q.Name == "" || q.Name == key.Name)
}

func (q Filter) selects(o metav1.Object) bool { return q.Labels.Matches(labels.Set(o.GetLabels())) }

// mayName spares a look at most clusters: the name of what is reported of a cluster ends in the cluster's name.
func (q Filter) mayName(c *fold.Cluster) bool {
	return (q.Namespace == "" || q.Namespace == c.Key.Namespace) && (q.Name == "" || strings.HasSuffix(q.Name, c.Key.Name))
}

// Entry is an object that was found. That of a pair is made only when asked for, since most are not on the page that is sent.
type Entry struct {
	Namespace, Name string
	// object is nil for a pair, which has the other fields.
	object  api.Object
	kind    api.Kind
	cluster *fold.Cluster
	at      int
}

// Object returns the object with its status. It shares memory with the fleet, which must not have changed since Find.
func (e *Entry) Object(f *fold.Fleet) api.Object {
	if e.object != nil {
		return e.object
	}
	pair := e.cluster.Pair(e.at)
	head := pairHead(&f.Desired.Catalog, pairKey(e.kind, pair.Job.Profile, e.cluster.Key), e.cluster, pair.Job.Profile)
	if e.kind == api.KindClusterReport {
		return report(head, e.cluster, pair)
	}
	return summary(&f.Desired, head, e.cluster, pair)
}

// Find returns the objects of one kind that pass the filter, ordered by namespace and name.
func Find(f *fold.Fleet, q Filter, now time.Time) (entries []*Entry) {
	var objects []api.Object
	switch q.Kind {
	case api.KindClusterSummary, api.KindClusterReport:
		entries = pairEntries(f, q)
	case api.KindClusterConfiguration:
		objects = configurations(f, q)
	case api.KindListener:
		objects = listeners(f, q)
	default:
		for key, entry := range f.Desired.Catalog.All(q.Kind) {
			if q.names(key) && q.selects(entry.Object) {
				objects = append(objects, withStatus(f, entry.Object, q.Brief, now))
			}
		}
	}
	for _, o := range objects {
		entries = append(entries, &Entry{Namespace: o.GetNamespace(), Name: o.GetName(), object: o})
	}
	slices.SortFunc(entries, func(a, b *Entry) int {
		order := cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
		// Two pairs can have one name.
		if order == 0 && a.cluster != nil {
			order = cmp.Or(a.cluster.Compare(b.cluster), a.at-b.at)
		}
		return order
	})
	return entries
}

// withStatus returns a copy of a stored object with its status. It is the one place to add a kind that has a status.
// An object of any other kind is returned as it is.
func withStatus(f *fold.Fleet, stored api.Object, brief bool, now time.Time) api.Object {
	switch stored := stored.(type) {
	case *api.Profile:
		profile := *stored
		profile.Status = profileStatus(f, stored, brief)
		return &profile
	case *api.Cluster:
		cluster := *stored
		cluster.Status = clusterStatus(f, f.Clusters.Get(api.KeyOf(stored)), now)
		return &cluster
	case *api.ClusterGroup:
		group := *stored
		group.Status = groupStatus(f, stored)
		return &group
	case *api.GitRepository:
		repository := *stored
		repository.Status = sourceStatus(&f.Desired, stored)
		return &repository
	case *api.OCIRepository:
		repository := *stored
		repository.Status = sourceStatus(&f.Desired, stored)
		return &repository
	case *api.EventTrigger:
		trigger := *stored
		trigger.Status = triggerStatus(&f.Desired, stored)
		return &trigger
	case *api.WebhookSink:
		sink := *stored
		sink.Status = sinkStatus(f, stored)
		return &sink
	case *api.EventRecord:
		return withoutEventData(*stored)
	}
	return stored
}

func pairEntries(f *fold.Fleet, q Filter) (entries []*Entry) {
	dryRunsOnly := q.Kind == api.KindClusterReport
	for _, c := range f.Clusters.Sorted() {
		if !q.mayName(c) || dryRunsOnly && c.Work[fold.DryRunPairs] == 0 {
			continue
		}
		for at, cell := range c.Present() {
			key := pairKey(q.Kind, cell.Job.Profile, c.Key)
			if !q.names(key) || dryRunsOnly && !cell.Job.DryRun {
				continue
			}
			if q.Labels.Empty() || q.selects(new(pairHead(&f.Desired.Catalog, key, c, cell.Job.Profile))) {
				entries = append(entries, &Entry{Namespace: key.Namespace, Name: key.Name, kind: q.Kind, cluster: c, at: at})
			}
		}
	}
	return entries
}
