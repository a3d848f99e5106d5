package documents

import (
	"iter"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// reportKind is how one kind of observer's report is listed. A cluster has one report for each of its observers.
type reportKind struct {
	// observerLabel has the observer's name, and the labels under clusterPrefix name the cluster.
	observerLabel, clusterPrefix string
	// observers yields those that have a report on the cluster, in any order.
	observers func(f fold.View, c *fold.Cluster) iter.Seq[api.Key]
	name      func(observer, cluster api.Key) string
	// report is called only for the reports on a page.
	report func(f fold.View, o observed) api.Object
}

var reportKinds = map[api.Kind]reportKind{
	api.KindClassifierReport: {
		observerLabel: "projectsveltos.io/classifier-name", clusterPrefix: "classifier.projectsveltos.io",
		observers: classifiersOf, name: reportName, report: classifierReport,
	},
	api.KindManagementClassifierReport: {
		observerLabel: "projectsveltos.io/managementclusterclassifier-name", clusterPrefix: "classifier.projectsveltos.io",
		observers: managementClassifiersOf, name: managementReportName, report: classifierReport,
	},
	api.KindEventReport: {
		observerLabel: "projectsveltos.io/eventsource-name", clusterPrefix: "eventreport.projectsveltos.io",
		observers: askedOf(api.KindEventSource), name: reportName, report: eventReport,
	},
	api.KindHealthCheckReport: {
		observerLabel: "projectsveltos.io/healthcheck-name", clusterPrefix: "healthcheckreport.projectsveltos.io",
		observers: askedOf(api.KindHealthCheck), name: reportName, report: healthCheckReport,
	},
}

// observed is one observer on one cluster, with what its report has whatever the kind.
type observed struct {
	cluster  *fold.Cluster
	observer api.Key
	typeMeta metav1.TypeMeta
	head     metav1.ObjectMeta
}

func (o observed) reportedCluster() api.ReportedCluster {
	key := o.cluster.Key
	return api.ReportedCluster{ClusterNamespace: key.Namespace, ClusterName: key.Name, ClusterType: catalog.ClusterType(key)}
}

// reportStatus is the status of a report that is made from the answer.
func reportStatus(answer fold.Answer) api.ReportStatus {
	if answer.Known() {
		return api.ReportStatus{Phase: api.ReportProcessed}
	}
	return api.ReportStatus{Phase: api.ReportWaiting, FailureMessage: answer.Unknown}
}

// askedOf yields the stored observers of one kind whose queries are in a cluster's plan.
func askedOf(kind api.Kind) func(fold.View, *fold.Cluster) iter.Seq[api.Key] {
	return func(f fold.View, c *fold.Cluster) iter.Seq[api.Key] {
		return func(yield func(api.Key) bool) {
			if c.Plan == nil {
				return
			}
			for observer := range c.Plan.Queries {
				if observer.Kind == kind && f.Desired.Catalog.Get(observer) != nil && !yield(observer) {
					return
				}
			}
		}
	}
}

// reportName is Sveltos's name. One that a management cluster would refuse as too long ends in a digest instead.
func reportName(observer, cluster api.Key) string {
	const digestLength = 16
	name := strings.ToLower(catalog.ClusterType(cluster)) + "--" + observer.Name + "--" + cluster.Name
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	start := strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-digestLength-1], ".")
	return start + "-" + string(wire.Sum([]byte(name))[:digestLength])
}

func (k reportKind) find(f fold.View, q Filter, found *selection) {
	for _, c := range f.Clusters.Sorted() {
		if q.Namespace != "" && q.Namespace != c.Key.Namespace {
			continue
		}
		for observer := range k.observers(f, c) {
			place := Place{Namespace: c.Key.Namespace, Name: k.name(observer, c.Key), Cluster: c.Key, Profile: observer}
			if (q.Name == "" || q.Name == place.Name) && (q.Labels.Empty() || q.selects(new(k.head(f, c, place)))) {
				found.add(entry{Place: place, cluster: c})
			}
		}
	}
}

func (k reportKind) head(f fold.View, c *fold.Cluster, place Place) metav1.ObjectMeta {
	head := metav1.ObjectMeta{
		Namespace: place.Namespace, Name: place.Name, CreationTimestamp: c.Object.CreationTimestamp,
		Labels: map[string]string{
			k.observerLabel:                   catalog.LabelValue(place.Profile.Name),
			k.clusterPrefix + "/cluster-name": catalog.LabelValue(c.Key.Name),
			k.clusterPrefix + "/cluster-type": strings.ToLower(catalog.ClusterType(c.Key)),
		},
	}
	if observer := f.Desired.Catalog.Get(place.Profile); observer != nil {
		head.CreationTimestamp = later(head.CreationTimestamp, observer.Object.GetCreationTimestamp())
	}
	return head
}

func (k reportKind) object(f fold.View, kind api.Kind, e *entry) api.Object {
	return k.report(f, observed{cluster: e.cluster, observer: e.Profile, typeMeta: kind.TypeMeta(), head: k.head(f, e.cluster, e.Place)})
}
