package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// filter is a ListQuery, parsed.
type filter struct {
	contract.ListQuery
	selector labels.Selector
}

func (q filter) names(key api.Key) bool {
	return (q.Namespace == "" || key.Namespace == "" || q.Namespace == key.Namespace) && (q.Name == "" || q.Name == key.Name)
}

func (q filter) selects(o metav1.Object) bool { return q.selector.Matches(labels.Set(o.GetLabels())) }

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a label selector: %w", text, err)
	}
	return selector, nil
}

// Entry is an object in a list. That of a pair is worked out only if it is on the page that is sent.
type Entry struct {
	namespace, name string
	object          api.Object

	kind    api.Kind
	cluster *member
	at      int
}

// GetNamespace is the object's.
func (e *Entry) GetNamespace() string { return e.namespace }

// GetName is the object's.
func (e *Entry) GetName() string { return e.name }

// Object returns an entry's object with its status. It shares memory with the fleet, which must not have changed since.
func (f *Fleet) Object(e *Entry) api.Object {
	if e.object != nil {
		return e.object
	}
	pair := e.cluster.assessor.Pair(e.at)
	head := f.pairHead(pairKey(e.kind, pair.Job.Profile, e.cluster.key), e.cluster, pair.Job.Profile)
	if e.kind == api.KindClusterReport {
		return report(head, e.cluster, pair)
	}
	return f.summary(head, e.cluster, pair)
}

// List returns entries, ordered by namespace and name.
func (f *Fleet) List(query contract.ListQuery, now time.Time) ([]*Entry, error) {
	selector, err := parseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	q := filter{query, selector}
	var entries []*Entry
	var objects []api.Object
	switch query.Kind {
	case api.KindClusterSummary, api.KindClusterReport:
		entries = f.pairEntries(q)
	case api.KindClusterConfiguration:
		objects = f.configurations(q)
	case api.KindListener:
		objects = f.listeners(q)
	default:
		if query.Kind.APIVersion() == "" {
			return nil, fmt.Errorf("unknown kind %q", query.Kind)
		}
		objects = f.stored(q, now)
	}
	for _, o := range objects {
		entries = append(entries, &Entry{namespace: o.GetNamespace(), name: o.GetName(), object: o})
	}
	slices.SortFunc(entries, func(a, b *Entry) int {
		order := cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
		// Two pairs can have one name.
		if order == 0 && a.cluster != nil {
			order = cmp.Or(byName(a.cluster, b.cluster), a.at-b.at)
		}
		return order
	})
	return entries, nil
}

func (f *Fleet) stored(q filter, now time.Time) (objects []api.Object) {
	for key, entry := range f.catalog.All(q.Kind) {
		if !q.names(key) || !q.selects(entry.Object) {
			continue
		}
		switch stored := entry.Object.(type) {
		case *api.Profile:
			profile := *stored
			profile.Status = f.profileStatus(stored, q.Brief)
			objects = append(objects, &profile)
		case *api.Cluster:
			cluster := *stored
			cluster.Status = f.clusterStatus(f.clusters[key], now)
			f.addClusterCondition(&cluster)
			objects = append(objects, &cluster)
		case *api.ClusterGroup:
			group := *stored
			group.Status = f.groupStatus(stored)
			objects = append(objects, &group)
		case *api.GitRepository:
			repository := *stored
			repository.Status = f.sourceStatus(stored)
			objects = append(objects, &repository)
		case *api.OCIRepository:
			repository := *stored
			repository.Status = f.sourceStatus(stored)
			objects = append(objects, &repository)
		default:
			objects = append(objects, f.eventObject(stored))
		}
	}
	return objects
}

// mayName spares the look at most clusters: the name of what is reported of one ends in its own.
func (q filter) mayName(m *member) bool {
	return (q.Namespace == "" || q.Namespace == m.key.Namespace) && (q.Name == "" || strings.HasSuffix(q.Name, m.key.Name))
}

func (f *Fleet) configurations(q filter) (objects []api.Object) {
	for _, m := range f.members() {
		if !q.mayName(m) {
			continue
		}
		if configuration := f.configuration(m, q); configuration != nil {
			objects = append(objects, configuration)
		}
	}
	return objects
}

func (f *Fleet) pairEntries(q filter) (entries []*Entry) {
	for _, m := range f.members() {
		if !q.mayName(m) || q.Kind == api.KindClusterReport && m.work[dryRunPairs] == 0 {
			continue
		}
		for at, c := range m.present() {
			key := pairKey(q.Kind, c.job.Profile, m.key)
			if q.names(key) && (q.Kind == api.KindClusterSummary || c.job.DryRun) && (q.selector.Empty() || q.selects(new(f.pairHead(key, m, c.job.Profile)))) {
				entries = append(entries, &Entry{namespace: key.Namespace, name: key.Name, kind: q.Kind, cluster: m, at: at})
			}
		}
	}
	return entries
}
