// Package documents makes objects with their status from the fold: the stored ones, and those that are only reported,
// such as ClusterSummary. It does no I/O and reads no clock.
package documents

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Filter is a ListQuery, with its selector and its Continue parsed.
type Filter struct {
	contract.ListQuery
	Labels labels.Selector
	// Last is where the page before ended, if there was one.
	Last *Place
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

// Find returns a fold's part of a page of the objects of one kind, ordered by namespace and name.
func Find(f fold.View, q Filter) Page {
	found := &selection{after: q.Last, limit: q.Limit}
	add := func(o api.Object) {
		if q.names(api.Key{Namespace: o.GetNamespace(), Name: o.GetName()}) && q.selects(o) {
			found.add(entry{Place: Place{Namespace: o.GetNamespace(), Name: o.GetName()}, object: o})
		}
	}
	switch reports, isObserved := reportKinds[q.Kind]; {
	case !f.Shows(q.Kind):
	case isObserved:
		reports.find(f, q, found)
	case q.Kind == api.KindClusterSummary, q.Kind == api.KindClusterReport:
		findPairs(f, q, found)
	case q.Kind == api.KindClusterConfiguration:
		findConfigurations(f, q, found)
	case q.Kind.IsCluster():
		for _, c := range f.Clusters.Sorted() {
			if c.Key.Kind == q.Kind {
				add(c.Object)
			}
		}
	case !addsUp(q.Kind) && !f.First():
	case q.Kind == api.KindListener:
		for _, listener := range listeners(f) {
			add(listener)
		}
	default:
		for _, stored := range f.Desired.Catalog.All(q.Kind) {
			add(stored.Object)
		}
	}
	found.trim()
	page := Page{Items: make([]item, len(found.kept)), Total: found.total, More: found.more}
	for i, e := range found.kept {
		page.Items[i] = itemOf(f, q, e)
	}
	return page
}

// addsUp is true of the kinds whose status is a sum over clusters. Every fold lists each such object, with its part.
func addsUp(kind api.Kind) bool {
	return kind.IsProfile() || kind.IsClassifier() || kind == api.KindEventTrigger || kind == api.KindRoleRequest ||
		kind == api.KindClusterGroup || kind == api.KindClusterHealthCheck || kind == api.KindClusterPromotion
}

func itemOf(f fold.View, q Filter, e *entry) item {
	it := item{Place: e.Place}
	switch stored := e.object.(type) {
	case *api.Profile:
		it.Profile = partOfProfile(f, stored, q.Brief)
	case *api.ClusterHealthCheck:
		it.Check = partOfCheck(f, stored, q.Brief)
	case *api.Classifier, *api.ManagementClassifier:
		it.Classifier = partOfClassifier(f, stored)
	case *api.EventTrigger:
		it.Trigger = partOfTrigger(f, stored)
	case *api.RoleRequest:
		it.Roles = partOfRoles(f, stored, q.Brief)
	case *api.ClusterGroup:
		it.Group = partOfGroup(f, stored)
	case *api.ClusterPromotion:
		it.Promotion = partOfPromotion(f, stored)
	case nil:
		it.Object = wire.Canonical(reported(f, q.Kind, e))
	default:
		it.Object = wire.Canonical(withStatus(f, stored))
	}
	return it
}

// reported makes an object that is only reported of a cluster.
func reported(f fold.View, kind api.Kind, e *entry) api.Object {
	if reports, isObserved := reportKinds[kind]; isObserved {
		return reports.object(f, kind, e)
	}
	c, key := e.cluster, api.Key{Kind: kind, Namespace: e.Namespace, Name: e.Name}
	if kind == api.KindClusterConfiguration {
		return &api.ClusterConfiguration{TypeMeta: kind.TypeMeta(), ObjectMeta: clusterHead(c, key), Status: configurationStatus(f, c)}
	}
	head := pairHead(&f.Desired.Catalog, key, c, e.Profile)
	if kind == api.KindClusterReport {
		return report(head, c, c.Pair(e.at))
	}
	return summary(&f.Desired, head, c, c.Pair(e.at))
}

// withStatus returns a copy of a stored object with a status that one fold knows. An object of a kind that has no
// status is returned as it is.
func withStatus(f fold.View, stored api.Object) api.Object {
	switch stored := stored.(type) {
	case *api.Cluster:
		cluster := *stored
		cluster.Status = clusterStatus(f, f.Clusters.Get(api.KeyOf(stored)), f.Now)
		return &cluster
	case *api.GitRepository:
		repository := *stored
		repository.Status = sourceStatus(&f.Desired, stored)
		return &repository
	case *api.OCIRepository:
		repository := *stored
		repository.Status = sourceStatus(&f.Desired, stored)
		return &repository
	case *api.FleetSync:
		sync := *stored
		sync.Status.Conditions = syncConditions(f, stored)
		return &sync
	case *api.Set:
		return withCandidates(&f.Desired, *stored)
	case *api.WebhookSink:
		sink := *stored
		sink.Status = sinkStatus(f, stored)
		return &sink
	case *api.EventRecord:
		return withoutData(*stored)
	}
	return stored
}

func findPairs(f fold.View, q Filter, found *selection) {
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
				found.add(entry{Place: Place{key.Namespace, key.Name, c.Key, cell.Job.Profile}, cluster: c, at: at})
			}
		}
	}
}
