package api

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kinds that turn events into profiles.
const (
	KindEventSource  Kind = "EventSource"
	KindEventTrigger Kind = "EventTrigger"
	// KindEventRecord is made by Tender. Users may delete one.
	KindEventRecord Kind = "EventRecord"
)

// AnnotationInstantiate has the content of a ConfigMap or Secret rendered with the event, when a trigger refers to it.
const AnnotationInstantiate = "projectsveltos.io/instantiate"

// AnnotationConfidential marks a deployed object that was made with a Secret's values.
const AnnotationConfidential = "tender.dev/confidential"

// LabelEventTrigger names the trigger of a generated object or an EventRecord.
const LabelEventTrigger = "eventtrigger.lib.projectsveltos.io/eventtriggername"

// Reasons why a trigger is not Ready.
const (
	// ReasonRenderFailed holds while one of its records cannot be rendered.
	ReasonRenderFailed = "RenderFailed"
	// ReasonMatchesUnknown holds while a source cluster cannot say which objects match, or is not followed.
	ReasonMatchesUnknown = "MatchesUnknown"
	// ReasonCatchingUp holds while a source cluster's answer is on its way into the records.
	ReasonCatchingUp = "CatchingUp"
)

// SveltosNamespace holds the ConfigMaps and Secrets that triggers generate, and the Secret that configures listeners.
const SveltosNamespace = "projectsveltos"

// EventSource says which events count.
type EventSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec EventSourceSpec `json:"spec"`
}

// EventSourceSpec selects resources on the source clusters, or CloudEvents, or both.
type EventSourceSpec struct {
	ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
	// AggregatedSelection is Lua that gets all the selected objects, and returns those that count.
	AggregatedSelection string `json:"aggregatedSelection,omitempty"`
	// MessagingMatchCriteria match an event if any of them does.
	MessagingMatchCriteria []MessagingMatchCriteria `json:"messagingMatchCriteria,omitempty"`
	// CollectResources gives templates the selected objects whole. It has no bearing on CloudEvents.
	CollectResources bool `json:"collectResources,omitempty"`
}

// MessagingMatchCriteria match an event if all their fields do. Each is a regular expression, and is not anchored.
type MessagingMatchCriteria struct {
	// Subject is the NATS subject.
	Subject           string `json:"subject,omitempty"`
	CloudEventSource  string `json:"cloudEventSource,omitempty"`
	CloudEventType    string `json:"cloudEventType,omitempty"`
	CloudEventSubject string `json:"cloudEventSubject,omitempty"`
}

// EventTrigger turns the events of an EventSource into ClusterProfiles.
type EventTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   EventTriggerSpec   `json:"spec"`
	Status EventTriggerStatus `json:"status,omitzero"`
}

// EventTriggerSpec is a profile whose clusters, names and values may come from an event.
type EventTriggerSpec struct {
	// SourceClusterSelector picks the clusters for each of which an event counts. An empty one picks none. Without it
	// or ClusterSetRefs, an event counts once, for no cluster.
	SourceClusterSelector *metav1.LabelSelector `json:"sourceClusterSelector,omitempty"`
	// ClusterSetRefs names ClusterSets, whose chosen clusters are source clusters too.
	ClusterSetRefs  []string `json:"clusterSetRefs,omitempty"`
	EventSourceName string   `json:"eventSourceName"`
	// OneForEvent makes a profile for each matching object, and for each source and subject, and not one for all.
	// It cannot be changed.
	OneForEvent bool `json:"oneForEvent,omitempty"`
	// CloudEventAction is a template that gives Create, the default, or Delete.
	CloudEventAction string `json:"cloudEventAction,omitempty"`
	// With neither of the two destinations, a profile is for its source cluster.
	DestinationClusterSelector *metav1.LabelSelector   `json:"destinationClusterSelector,omitempty"`
	DestinationCluster         *corev1.ObjectReference `json:"destinationCluster,omitempty"`
	ProfileNameFormat          string                  `json:"profileNameFormat,omitempty"`
	ConfigMapGenerator         []Generator             `json:"configMapGenerator,omitempty"`
	SecretGenerator            []Generator             `json:"secretGenerator,omitempty"`

	// ProfileSpec has no ClusterSelector, ClusterRefs or SetRefs here.
	ProfileSpec `json:",inline"`
}

// Generator names a ConfigMap or Secret to render with the event, and the copy to store.
type Generator struct {
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	NameFormat string `json:"nameFormat"`
	Optional   bool   `json:"optional,omitempty"`
}

// EventTriggerStatus says where a trigger listens, and what it has made.
type EventTriggerStatus struct {
	ObservedGeneration             int64                    `json:"observedGeneration,omitempty"`
	MatchingClusters               []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	DestinationMatchingClusterRefs []corev1.ObjectReference `json:"destinationMatchingClusterRefs,omitempty"`
	ClusterInfo                    []SourceClusterInfo      `json:"clusterInfo,omitempty"`
	// Records counts the trigger's EventRecords, Profiles those that have a profile, and Failed those that cannot be rendered.
	Records    int                `json:"records"`
	Profiles   int                `json:"profiles"`
	Failed     int                `json:"failed"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SourceClusterInfo says whether events count for a source cluster. It says nothing of the add-ons.
type SourceClusterInfo struct {
	Cluster corev1.ObjectReference `json:"cluster"`
	// Hash is a digest of the EventSource in force.
	Hash           []byte `json:"hash"`
	Status         State  `json:"status,omitempty"`
	FailureMessage string `json:"failureMessage,omitempty"`
}

// EventRecord is what one generated profile is rendered from. Deleting it forgets its events and removes the profile.
type EventRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   EventRecordSpec   `json:"spec"`
	Status EventRecordStatus `json:"status,omitzero"`
}

// EventRecordSpec holds events and matching objects for one trigger and source cluster.
type EventRecordSpec struct {
	Trigger string `json:"trigger"`
	Cluster Key    `json:"cluster,omitzero"`
	// Events has the last of each source and subject, in their order. With oneForEvent there is one event or one resource.
	Events []RecordedEvent `json:"events,omitempty"`
	// Resources are the objects that matched when the cluster last answered.
	Resources []RecordedResource `json:"resources,omitempty"`
	// Query is the digest of what the cluster was asked then.
	Query Digest `json:"query,omitempty"`
	// LeftOut counts the cluster's matches for which the trigger has no room.
	LeftOut int `json:"leftOut,omitempty"`
	// SveltosProfile names the ClusterProfile that Sveltos had generated, and that the record has taken over.
	SveltosProfile string `json:"sveltosProfile,omitempty"`
	// Unconfirmed says that this profile is still as Sveltos left it, since the cluster has not reported its object.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// RecordedResource is an object of a source cluster, or one that aggregatedSelection has made up.
type RecordedResource struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Object is set with collectResources. Listings leave it out.
	Object json.RawMessage `json:"object,omitempty"`
	// Confidential says that Object may hold a Secret's values.
	Confidential bool `json:"confidential,omitempty"`
}

// String is such as "Service shop/web".
func (r RecordedResource) String() string {
	return strings.TrimSpace(r.Kind + " " + Key{Namespace: r.Namespace, Name: r.Name}.Path())
}

// RecordedEvent is a CloudEvent and its identity.
type RecordedEvent struct {
	Source  string `json:"source"`
	Subject string `json:"subject,omitempty"`
	// CloudEvent is in structured mode. Listings leave its data out, which may be secret.
	CloudEvent json.RawMessage `json:"cloudEvent"`
}

// EventRecordStatus says what came of the events.
type EventRecordStatus struct {
	// Generated lists the profile, and then its ConfigMaps and Secrets.
	Generated []Key `json:"generated,omitempty"`
	// FailureMessage says why the last rendering failed. What was generated before it stays.
	FailureMessage string `json:"failureMessage,omitempty"`
	// Dormant says that the cluster does not match the trigger now.
	Dormant bool `json:"dormant,omitempty"`
}
