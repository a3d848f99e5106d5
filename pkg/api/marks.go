package api

// Labels that Tender keeps on clusters.
const (
	LabelKubernetesVersion = "projectsveltos.io/k8s-version"
	LabelAgent             = "sveltos-agent"
)

// IsKeptLabel reports whether Tender keeps a label of clusters itself.
func IsKeptLabel(key string) bool { return key == LabelKubernetesVersion || key == LabelAgent }

// Labels of a ClusterSummary, ClusterReport or ClusterConfiguration.
const (
	LabelClusterName        = "projectsveltos.io/cluster-name"
	LabelClusterType        = "projectsveltos.io/cluster-type"
	LabelClusterProfileName = "projectsveltos.io/cluster-profile-name"
	LabelProfileName        = "projectsveltos.io/profile-name"
)

// Annotations that users set. All but the shard key and the subresources work by their presence.
const (
	AnnotationTemplate      = "projectsveltos.io/template"
	AnnotationLua           = "projectsveltos.io/lua"
	AnnotationSubresources  = "projectsveltos.io/subresources"
	AnnotationIgnoreDrift   = "projectsveltos.io/driftDetectionIgnore"
	AnnotationForceRecreate = "projectsveltos.io/forceRecreate"
	AnnotationProfilePaused = "profile.projectsveltos.io/paused"
	AnnotationPaused        = "cluster.x-k8s.io/paused"
	AnnotationShardKey      = "sharding.projectsveltos.io/key"
)

// SecretTypeProfile is the type that a Secret needs before a profile may deploy its content.
const SecretTypeProfile = "addons.projectsveltos.io/cluster-profile"

// LabelOwnCRD marks a CRD that is Tender's although its kind is not, so that the bridge may write its objects' status.
const LabelOwnCRD = "tender.dev/own-crd"

// AnnotationDeleteVolumes consents ahead of time to the deletion of a profile's volumes, if it is "true".
const AnnotationDeleteVolumes = "tender.dev/delete-volumes"
