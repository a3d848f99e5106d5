package api

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KindInfo is a row in the table of kinds. A field that is left out grants nothing.
type KindInfo struct {
	Kind Kind
	// Type is a pointer of the kind's Go type.
	Type Object
	// APIVersion is the one in which Tender stores and prints the kind. OlderVersions are also read, the best first.
	APIVersion    string
	OlderVersions []string
	ClusterScoped bool
	Author        Author
	// Viewable lets viewers read the kind. Otherwise only admins may.
	Viewable bool
	// InTemplates lets templateResourceRefs read the kind from Tender's store.
	InTemplates bool

	Bridge BridgeRole
	// BridgeWritesStatus has the bridge write Tender's status onto the objects that it imports.
	BridgeWritesStatus bool

	// Names are those of the command line, the plural first. A kind without any is not shown there.
	Names []string
	// Resource is the kind's name in a Kubernetes API, if that is not the plural.
	Resource string
	// Columns follow the name in `kubectl get`, and in `tender get` unless the command line computes its own.
	Columns []Column
}

// Author says who makes the objects of a kind.
type Author int

// The authors.
const (
	// ByUsers is for what users apply and delete.
	ByUsers Author = iota + 1
	// ByTriggers is for what Tender stores for a trigger. Users may delete it, but not apply it.
	ByTriggers
	// ByBridge is for what only the bridge may store.
	ByBridge
	// ByTender is for what Tender reports. Users only read it.
	ByTender
	// BySignIn is for what a sign-in is traded for. Users may delete it, but not apply it.
	BySignIn
)

// BridgeRole says what the bridge does with a kind in the management cluster. The zero value is nothing.
type BridgeRole int

// The roles of the bridge.
const (
	// Imported objects are all watched, and stored in Tender.
	Imported BridgeRole = iota + 1
	// ImportedOnDemand objects are stored in Tender only while something refers to them.
	ImportedOnDemand
	// Exported objects are Tender's reports, which the bridge creates, updates and deletes.
	Exported
)

// Column is a printer column, as in a CRD.
type Column struct {
	Name string
	// Type is string, integer, boolean or date.
	Type     string
	JSONPath string
	// Wide shows the column only with -o wide.
	Wide bool
}

const (
	sveltosConfig = "config.projectsveltos.io/v1beta1"
	sveltosLib    = "lib.projectsveltos.io/v1beta1"
	fluxSource    = "source.toolkit.fluxcd.io/v1"
	tenderV1      = "tender.dev/v1"
)

// kinds is in the order in which the command line lists them.
var kinds = []KindInfo{{
	Kind: KindClusterProfile, Type: &Profile{}, APIVersion: sveltosConfig, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"clusterprofiles", "clusterprofile", "cp"}, Columns: profileColumns,
}, {
	Kind: KindProfile, Type: &Profile{}, APIVersion: sveltosConfig, OlderVersions: []string{"v1alpha1"},
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"profiles", "profile", "prof"}, Columns: profileColumns,
}, {
	Kind: KindCluster, Type: &Cluster{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"},
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"sveltosclusters", "sveltoscluster", "clusters", "cluster", "sc"},
	Columns: []Column{
		{Name: "Ready", Type: "boolean", JSONPath: ".status.ready"},
		textColumn("Version", ".status.version"), textColumn("Connection", ".status.connectionStatus"), textColumn("Agent", ".status.agent.state"), ageColumn,
		textColumn("Shard", ".metadata.annotations."+strings.ReplaceAll(AnnotationShardKey, ".", `\.`)), messageColumn,
	},
}, {
	Kind: KindCAPICluster, Type: &Cluster{}, APIVersion: "cluster.x-k8s.io/v1beta2", OlderVersions: []string{"v1beta1"},
	Author: ByBridge, Viewable: true, Bridge: Imported,
	Names: []string{"capiclusters", "capicluster"}, Resource: "clusters",
}, {
	Kind: KindClusterGroup, Type: &ClusterGroup{}, APIVersion: "fleet.cattle.io/v1alpha1",
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"clustergroups", "clustergroup", "groups", "group"},
	Columns: []Column{
		textColumn("Clusters-Ready", ".status.display.readyClusters"), textColumn("Bundles-Ready", ".status.display.readyBundles"),
		readyColumn("Status", "message"),
	},
}, {
	Kind: KindClusterSet, Type: &Set{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"clustersets", "clusterset"}, Columns: setColumns,
}, {
	Kind: KindSet, Type: &Set{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"},
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"sets", "set"}, Columns: setColumns,
}, {
	Kind: KindConfigMap, Type: &corev1.ConfigMap{}, APIVersion: "v1",
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: ImportedOnDemand,
	Names: []string{"configmaps", "configmap", "cm"},
}, {
	Kind: KindSecret, Type: &corev1.Secret{}, APIVersion: "v1",
	Author: ByUsers, InTemplates: true, Bridge: ImportedOnDemand,
	Names: []string{"secrets", "secret"},
}, {
	Kind: KindNamespace, Type: &corev1.Namespace{}, APIVersion: "v1", ClusterScoped: true,
	Author: ByUsers, Viewable: true, InTemplates: true,
	Names: []string{"namespaces", "namespace", "ns"}, Columns: []Column{ageColumn},
}, {
	Kind: KindGitRepository, Type: &GitRepository{}, APIVersion: fluxSource, OlderVersions: []string{"v1beta2", "v1beta1"},
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: ImportedOnDemand,
	Names: []string{"gitrepositories", "gitrepository", "gitrepo"},
}, {
	Kind: KindOCIRepository, Type: &OCIRepository{}, APIVersion: fluxSource, OlderVersions: []string{"v1beta2", "v1beta1"},
	Author: ByUsers, Viewable: true, InTemplates: true, Bridge: ImportedOnDemand,
	Names: []string{"ocirepositories", "ocirepository", "ocirepo"},
}, {
	Kind: KindFleetSync, Type: &FleetSync{}, APIVersion: tenderV1,
	Author: ByUsers, Viewable: true,
	Names: []string{"fleetsyncs", "fleetsync", "syncs", "sync"},
	Columns: []Column{
		readyColumn("Ready", "status"), readyColumn("Reason", "reason"), textColumn("Revision", ".status.applied.revision"),
		countColumn("Objects", ".status.objects"), ageColumn, messageColumn,
	},
}, {
	Kind: KindBucket, Type: &Bucket{}, APIVersion: fluxSource,
	Author: ByBridge, Viewable: true, Bridge: ImportedOnDemand,
}, {
	// It is hidden from viewers, since the wrapped object may hold anything.
	Kind: KindResource, Type: &WrappedResource{}, APIVersion: tenderV1,
	Author: ByBridge, Bridge: ImportedOnDemand,
}, {
	Kind: KindPause, Type: &Pause{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByTender, Viewable: true,
	Names: []string{"pauses", "pause"},
}, {
	Kind: KindToken, Type: &Token{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByUsers,
	Names:  []string{"tokens", "token"},
}, {
	Kind: KindIdentityProvider, Type: &IdentityProvider{}, APIVersion: tenderV1, ClusterScoped: true,
	Author:  ByUsers,
	Names:   []string{"identityproviders", "identityprovider", "idp"},
	Columns: []Column{textColumn("Issuer", ".spec.issuer"), textColumn("Client", ".spec.client.id"), textColumn("Audience", ".spec.audience"), ageColumn},
}, {
	Kind: KindSession, Type: &Session{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: BySignIn,
	Names:  []string{"sessions", "session"},
	Columns: []Column{
		textColumn("Provider", ".spec.signIn.provider"), textColumn("Person", ".spec.signIn.name"), textColumn("Rule", ".spec.signIn.rule"),
		textColumn("Role", ".spec.role"), textColumn("Expires", ".spec.expires"), ageColumn,
	},
}, {
	Kind: KindRoleRequest, Type: &RoleRequest{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names:   []string{"rolerequests", "rolerequest"},
	Columns: []Column{readyColumn("Ready", "status"), readyColumn("Reason", "reason"), ageColumn, messageColumn},
}, {
	Kind: KindEventSource, Type: &EventSource{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported,
	Names: []string{"eventsources", "eventsource"}, Columns: []Column{ageColumn},
}, {
	Kind: KindEventTrigger, Type: &EventTrigger{}, APIVersion: sveltosLib, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"eventtriggers", "eventtrigger", "triggers", "trigger"},
	Columns: []Column{
		textColumn("Source", ".spec.eventSourceName"), readyColumn("Ready", "status"), readyColumn("Reason", "reason"),
		countColumn("Profiles", ".status.profiles"), ageColumn, messageColumn,
	},
}, {
	Kind: KindEventRecord, Type: &EventRecord{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByTriggers, Viewable: true,
	Names: []string{"eventrecords", "eventrecord", "records", "record"},
}, {
	Kind: KindEventReport, Type: &EventReport{}, APIVersion: sveltosLib,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"eventreports", "eventreport"}, Columns: reportColumns(textColumn("Source", ".spec.eventSourceName")),
}, {
	Kind: KindClassifier, Type: &Classifier{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"classifiers", "classifier"}, Columns: classifierColumns,
}, {
	Kind: KindManagementClassifier, Type: &ManagementClassifier{}, APIVersion: sveltosLib, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"managementclusterclassifiers", "managementclusterclassifier"}, Columns: classifierColumns,
}, {
	Kind: KindClassifierReport, Type: &ClassifierReport{}, APIVersion: sveltosLib,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"classifierreports", "classifierreport"}, Columns: classifierReportColumns,
}, {
	Kind: KindManagementClassifierReport, Type: &ClassifierReport{}, APIVersion: sveltosLib,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"managementclusterclassifierreports", "managementclusterclassifierreport"}, Columns: classifierReportColumns,
}, {
	Kind: KindHealthCheck, Type: &HealthCheck{}, APIVersion: sveltosLib, OlderVersions: []string{"v1alpha1"}, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported,
	Names: []string{"healthchecks", "healthcheck"}, Columns: []Column{ageColumn},
}, {
	Kind: KindClusterHealthCheck, Type: &ClusterHealthCheck{}, APIVersion: sveltosLib, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"clusterhealthchecks", "clusterhealthcheck", "chc"},
	Columns: []Column{
		readyColumn("Ready", "status"), countColumn("Passing", ".status.passing"), countColumn("Failing", ".status.failing"),
		countColumn("Unknown", ".status.unknown"), ageColumn, messageColumn,
	},
}, {
	Kind: KindHealthCheckReport, Type: &HealthCheckReport{}, APIVersion: sveltosLib,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"healthcheckreports", "healthcheckreport"}, Columns: reportColumns(textColumn("Check", ".spec.healthCheckName")),
}, {
	Kind: KindClusterPromotion, Type: &ClusterPromotion{}, APIVersion: sveltosConfig, ClusterScoped: true,
	Author: ByUsers, Viewable: true, Bridge: Imported, BridgeWritesStatus: true,
	Names: []string{"clusterpromotions", "clusterpromotion", "promotions", "promotion"},
	Columns: []Column{
		countColumn("Revision", ".status.revision"), textColumn("Phase", ".status.phase"), textColumn("Stage", ".status.currentStageName"),
		ageColumn, wide(textColumn("Message", ".status.message")),
	},
}, {
	Kind: KindPromotionRun, Type: &PromotionRun{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByTender, Viewable: true,
	Names: []string{"promotionruns", "promotionrun"},
}, {
	// It is hidden from viewers, since its fingerprint is made from Secrets too.
	Kind: KindPromotionRevision, Type: &PromotionRevision{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByTender,
	Names:  []string{"promotionrevisions", "promotionrevision"},
}, {
	// It is hidden from viewers, since a webhook's URL is often its credential.
	Kind: KindWebhookSink, Type: &WebhookSink{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByUsers,
	Names:  []string{"webhooksinks", "webhooksink", "sinks", "sink"},
}, {
	Kind: KindListener, Type: &Listener{}, APIVersion: tenderV1, ClusterScoped: true,
	Author: ByTender, Viewable: true,
	Names: []string{"listeners", "listener"},
}, {
	Kind: KindClusterSummary, Type: &ClusterSummary{}, APIVersion: sveltosConfig,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"clustersummaries", "clustersummary", "summaries", "summary", "cs"},
	Columns: []Column{
		textColumn("Profile", ".spec.profile"), textColumn("Cluster", ".spec.clusterName"), textColumn("State", ".status.state"), ageColumn,
		featureColumn("HelmCharts", FeatureHelm), featureColumn("KustomizeRefs", FeatureKustomize), featureColumn("PolicyRefs", FeatureResources),
		messageColumn,
	},
}, {
	Kind: KindClusterConfiguration, Type: &ClusterConfiguration{}, APIVersion: sveltosConfig,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names: []string{"clusterconfigurations", "clusterconfiguration", "cc"}, Columns: []Column{ageColumn},
}, {
	Kind: KindClusterReport, Type: &ClusterReport{}, APIVersion: sveltosConfig,
	Author: ByTender, Viewable: true, Bridge: Exported,
	Names:   []string{"clusterreports", "clusterreport", "cr"},
	Columns: []Column{textColumn("Profile", ".spec.profile"), textColumn("Cluster", ".spec.clusterName"), ageColumn},
}}

var (
	ageColumn      = Column{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}
	messageColumn  = wide(readyColumn("Message", "message"))
	profileColumns = []Column{
		readyColumn("Ready", "status"), readyColumn("Reason", "reason"), countColumn("Clusters", ".status.clusters.total"),
		countColumn("Provisioned", ".status.clusters.provisioned"), ageColumn, messageColumn,
	}
	setColumns = []Column{
		countColumn("Wanted", ".spec.maxReplicas"), readyColumn("Ready", "status"), readyColumn("Reason", "reason"), ageColumn, messageColumn,
	}
	classifierColumns = []Column{
		readyColumn("Ready", "status"), readyColumn("Reason", "reason"), countColumn("Matching", ".status.matching"),
		countColumn("Conflicts", ".status.conflicts"), countColumn("Unknown", ".status.unknown"), ageColumn, messageColumn,
	}
	classifierReportColumns = reportColumns(textColumn("Classifier", ".spec.classifierName"), Column{Name: "Match", Type: "boolean", JSONPath: ".spec.match"})
)

// reportColumns are those of an observer's report, around its own.
func reportColumns(own ...Column) []Column {
	return slices.Concat([]Column{textColumn("Cluster", ".spec.clusterName")}, own,
		[]Column{textColumn("Phase", ".status.phase"), ageColumn, wide(textColumn("Message", ".status.failureMessage"))})
}

func textColumn(name, path string) Column { return Column{Name: name, Type: "string", JSONPath: path} }
func countColumn(name, path string) Column {
	return Column{Name: name, Type: "integer", JSONPath: path}
}

func readyColumn(name, field string) Column {
	return textColumn(name, `.status.conditions[?(@.type=="Ready")].`+field)
}

func featureColumn(name string, id Feature) Column {
	return wide(textColumn(name, `.status.featureSummaries[?(@.featureID=="`+string(id)+`")].status`))
}

func wide(column Column) Column {
	column.Wide = true
	return column
}

var rowOf = func() map[Kind]*KindInfo {
	rows := make(map[Kind]*KindInfo, len(kinds))
	for i := range kinds {
		rows[kinds[i].Kind] = &kinds[i]
	}
	return rows
}()

// Kinds returns the table of kinds. The caller must not change it.
func Kinds() []KindInfo { return kinds }

// KindsWhere lists the kinds whose rows pass a test, in the table's order.
func KindsWhere(test func(KindInfo) bool) (found []Kind) {
	for _, row := range kinds {
		if test(row) {
			found = append(found, row.Kind)
		}
	}
	return found
}

// Info returns the kind's row, or the zero row for an unknown kind.
func (k Kind) Info() KindInfo {
	if row := rowOf[k]; row != nil {
		return *row
	}
	return KindInfo{}
}

// APIVersion is the version in which Tender stores and prints the kind, or "" for an unknown kind.
func (k Kind) APIVersion() string { return k.Info().APIVersion }

// Group is the kind's API group, which is empty for the core group.
func (k Kind) Group() string { return schema.FromAPIVersionAndKind(k.APIVersion(), "").Group }

// Namespaced reports whether objects of the kind live in a namespace.
func (k Kind) Namespaced() bool { return !k.Info().ClusterScoped }

// Confidential reports whether only an admin may read objects of the kind. That holds for an unknown kind too.
func (k Kind) Confidential() bool { return !k.Info().Viewable }

// ImportedOnDemand reports whether the bridge imports objects of the kind only while something refers to them.
func (k Kind) ImportedOnDemand() bool { return k.Info().Bridge == ImportedOnDemand }

// IsProfile reports whether the kind is ClusterProfile or Profile.
func (k Kind) IsProfile() bool { return k == KindClusterProfile || k == KindProfile }

// IsCluster reports whether the kind is SveltosCluster or Cluster API's Cluster.
func (k Kind) IsCluster() bool { return k == KindCluster || k == KindCAPICluster }

// TypeMeta is the head of a document of this kind.
func (k Kind) TypeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.APIVersion(), Kind: string(k)}
}

// GroupVersionResource is where a Kubernetes API serves the kind. The row must have Names.
func (i KindInfo) GroupVersionResource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(i.APIVersion, "").GroupVersion().WithResource(cmp.Or(i.Resource, i.Names[0]))
}

// New returns an empty object of the kind, or nil for an unknown kind.
func New(kind Kind) Object {
	row := rowOf[kind]
	if row == nil {
		return nil
	}
	object := reflect.New(reflect.TypeOf(row.Type).Elem()).Interface().(Object)
	*object.GetObjectKind().(*metav1.TypeMeta) = kind.TypeMeta()
	return object
}
