package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// filter is a ListQuery, parsed.
type filter struct {
	wire.ListQuery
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

// List returns objects with their status, ordered by namespace and name. They share memory with the fleet.
func (f *Fleet) List(query wire.ListQuery, now time.Time) ([]api.Object, error) {
	selector, err := parseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	q := filter{query, selector}
	var objects []api.Object
	switch query.Kind {
	case api.KindClusterSummary, api.KindClusterReport, api.KindClusterConfiguration:
		objects = f.reported(q)
	case api.KindListener:
		objects = f.listeners(q)
	default:
		if query.Kind.APIVersion() == "" {
			return nil, fmt.Errorf("unknown kind %q", query.Kind)
		}
		objects = f.stored(q, now)
	}
	slices.SortStableFunc(objects, func(a, b api.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, nil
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

// reported goes through the clusters in order, since two pairs can have one name.
func (f *Fleet) reported(q filter) (objects []api.Object) {
	for _, m := range f.members() {
		// The name of each of these kinds ends in its cluster's.
		if q.Namespace != "" && q.Namespace != m.key.Namespace || q.Name != "" && !strings.HasSuffix(q.Name, m.key.Name) {
			continue
		}
		if q.Kind == api.KindClusterConfiguration {
			if configuration := f.configuration(m, q); configuration != nil {
				objects = append(objects, configuration)
			}
			continue
		}
		var pairs []progress.Pair
		for at, c := range m.present() {
			if q.Kind == api.KindClusterReport && !c.job.DryRun {
				continue
			}
			head, wanted := f.pairHead(q, m, c.job.Profile)
			if !wanted {
				continue
			}
			if pairs == nil {
				pairs = f.pairs(m)
			}
			if q.Kind == api.KindClusterSummary {
				objects = append(objects, f.summary(head, m, &pairs[at]))
			} else {
				objects = append(objects, report(head, m, &pairs[at]))
			}
		}
	}
	return objects
}
