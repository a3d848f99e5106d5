package contract

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// EventDescription describes a type of event, for code that handles all types alike.
type EventDescription struct {
	Type    Type
	Summary string
	// Data is nil for a type that carries documents.
	Data reflect.Type
}

// Events lists the types that users may send. The OpenAPI and AsyncAPI documents are made from it.
func Events() []EventDescription {
	return []EventDescription{
		{TypeApply, "Store objects as one change. A publisher needs a grant.", nil},
		{TypeDelete, "Delete objects, of which only kinds and names are read, as one change. A publisher needs a grant.", nil},
		{TypeLabel, "Edit an object's labels. A publisher needs a grant: for a cluster, one that names each key.", reflect.TypeFor[MetadataEdit]()},
		{TypeAnnotate, "Edit an object's annotations. A publisher needs a grant.", reflect.TypeFor[MetadataEdit]()},
		{TypeClusterLabel, "Set and remove a cluster's labels. A publisher needs a grant that names each key.", reflect.TypeFor[ClusterLabels]()},
		{TypeClusterRegister, "Add a cluster, or give it new credentials. A publisher needs a grant for the cluster and its Secret.", reflect.TypeFor[Registration]()},
		{TypePause, "Start no work within a scope. For admins.", reflect.TypeFor[PauseRequest]()},
		{TypeResume, "End the pause of a scope. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRedeploy, "Write what is wanted again, whatever others have done to it. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRetry, "Try failed units again now. For admins.", reflect.TypeFor[api.Scope]()},
		{TypeRollback, "Give a profile an earlier revision. For admins.", reflect.TypeFor[RollbackRequest]()},
		{TypePromote, "Open a promotion's manual gate for one revision. For admins.", reflect.TypeFor[PromoteRequest]()},
		{TypeAbort, "Roll a promotion's latest run back. For admins.", reflect.TypeFor[AbortRequest]()},
		{TypeApprove, "Release held removals. For admins.", reflect.TypeFor[Approval]()},
	}
}

// Registration adds a cluster, or gives a stored cluster new credentials. What it does not name stays as it is.
type Registration struct {
	// Namespace is "default" if it is left out.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Kubeconfig replaces the stored kubeconfig, and any token that Tender has renewed from that.
	// It is required unless PullMode or Join is set, and moves a cluster to push mode.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// PullMode puts the cluster into pull mode.
	PullMode bool `json:"pullMode,omitempty"`
	// Join replaces the join token of a cluster in pull mode. Only an admin may set it or PullMode.
	Join *JoinToken `json:"join,omitempty"`
	// Server is the UID of the namespace kube-system, if the sender has read it. The verdict then names
	// any other registered cluster that is the same API server.
	Server types.UID `json:"server,omitempty"`
	// Labels are set beside those that the cluster has.
	Labels map[string]string `json:"labels,omitempty"`
	// Renewal has Tender renew the kubeconfig's token.
	Renewal *api.TokenRenewal `json:"renewal,omitempty"`
	// KeepTokenDuration keeps the cluster's token duration, if it has one, in place of that in Renewal.
	KeepTokenDuration bool `json:"keepTokenDuration,omitempty"`
	// KeepRenewInterval keeps the cluster's renewal interval, if it has one, in place of that in Renewal.
	KeepRenewInterval bool `json:"keepRenewInterval,omitempty"`
}

// JoinToken is what Tender keeps of a token with which one agent may join.
type JoinToken struct {
	// SHA256 is the token's sum, in hexadecimal.
	SHA256 api.Digest `json:"sha256"`
	// Seconds is how long it lasts.
	Seconds int `json:"seconds"`
}

// MetadataEdit sets and removes labels, or annotations, of one object.
type MetadataEdit struct {
	Object api.Key           `json:"object"`
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
	// Overwrite allows Set to replace an existing value.
	Overwrite bool `json:"overwrite,omitempty"`
}

// ClusterLabels sets and removes labels of one cluster, and replaces existing values.
type ClusterLabels struct {
	// Namespace is "default" if it is left out.
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name"`
	Set       map[string]string `json:"set,omitempty"`
	Remove    []string          `json:"remove,omitempty"`
}

// Type is the CloudEvents type of a message.
type Type string

// Short is a notice's type without its prefix and version, such as unit.failed.
func (t Type) Short() string { return strings.TrimPrefix(NoticeSubject(t), "tender.notice.") }

// IsTenders reports whether the type is Tender's own, known or not. An event of any other type goes to the triggers.
func (t Type) IsTenders() bool { return strings.HasPrefix(string(t), "dev.tender.") }

// Largest is how many bytes of data an event of the type may have.
func (t Type) Largest() int {
	if t.IsTenders() {
		return limits.ChangeBytes
	}
	return limits.ForeignEventBytes
}

// Events that ask for a change.
const (
	// TypeApply carries one object or a List, as JSON or YAML.
	TypeApply Type = "dev.tender.object.apply.v1"
	// TypeDelete carries the same, of which only kinds and names are read.
	TypeDelete Type = "dev.tender.object.delete.v1"
	// TypeLabel and TypeAnnotate carry a MetadataEdit.
	TypeLabel    Type = "dev.tender.object.label.v1"
	TypeAnnotate Type = "dev.tender.object.annotate.v1"
	// TypeClusterLabel carries ClusterLabels.
	TypeClusterLabel Type = "dev.tender.cluster.label.v1"
	// TypeClusterRegister carries a Registration.
	TypeClusterRegister Type = "dev.tender.cluster.register.v1"
	// TypeSync carries a Sync.
	TypeSync Type = "dev.tender.object.sync.v1"
	// TypeRenew carries a Renewal.
	TypeRenew Type = "dev.tender.credential.renew.v1"
)

// ExtensionPrune is a label selector on an apply event: objects that match it and are not in the event are deleted.
const ExtensionPrune = "prune"

// ExtensionForce lets an apply or delete event take objects from the bridge, and an apply event from a FleetSync.
const ExtensionForce = "force"

// ExtensionWithObjects has a delete event delete the objects of its FleetSyncs too, whatever their deletionPolicy.
const ExtensionWithObjects = "withobjects"
