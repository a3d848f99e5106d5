package api

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindFleetSync is the kind of a FleetSync.
const KindFleetSync Kind = "FleetSync"

// FleetSync keeps Tender's own objects equal to the documents in a folder of a repository.
type FleetSync struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   FleetSyncSpec   `json:"spec"`
	Status FleetSyncStatus `json:"status,omitzero"`
}

// Source is the key of the repository that is followed.
func (s *FleetSync) Source() Key {
	return Key{Kind: s.Spec.SourceRef.Kind, Namespace: s.Namespace, Name: s.Spec.SourceRef.Name}
}

// Secret is the key of a Secret that the FleetSync names.
func (s *FleetSync) Secret(ref corev1.LocalObjectReference) Key {
	return Key{Kind: KindSecret, Namespace: s.Namespace, Name: ref.Name}
}

// Ready is the FleetSync's main condition. It says Fetching until the planner has judged the present spec.
func (s *FleetSync) Ready() metav1.Condition {
	stored := meta.FindStatusCondition(s.Status.Conditions, ConditionReady)
	if stored != nil && stored.ObservedGeneration == s.Generation {
		return *stored
	}
	fetching := metav1.Condition{
		Type: ConditionReady, Status: metav1.ConditionUnknown, Reason: ReasonFetching, Message: "fetching " + s.Source().String(),
		ObservedGeneration: s.Generation, LastTransitionTime: s.CreationTimestamp,
	}
	if stored != nil {
		fetching.LastTransitionTime = stored.LastTransitionTime
	}
	return fetching
}

// FleetSyncSpec says what is followed, and what it may change.
type FleetSyncSpec struct {
	SourceRef SyncSource `json:"sourceRef"`
	// Path is the folder that holds the documents. The default is the repository's root.
	Path string `json:"path,omitempty"`
	// Tenant binds the repository to a tenant: it may change what that tenant's token may, and its objects are stamped.
	Tenant Tenant `json:"tenant,omitzero"`
	// Objects limits what the repository may change, as a publisher's grant does.
	Objects *ObjectGrant `json:"objects,omitempty"`
	// ClusterLabels are the label keys that a repository which Objects limits may set on clusters and remove from them.
	ClusterLabels []string `json:"clusterLabels,omitempty"`
	// DeletionPolicy says what becomes of the objects when the FleetSync is deleted. The default is Orphan.
	DeletionPolicy SyncDeletionPolicy `json:"deletionPolicy,omitempty"`
	Webhook        *PushWebhook       `json:"webhook,omitempty"`
	CommitStatus   *CommitStatus      `json:"commitStatus,omitempty"`
}

// SyncSource names a GitRepository or an OCIRepository in the FleetSync's namespace.
type SyncSource struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// SyncDeletionPolicy says what becomes of the objects of a FleetSync that is deleted.
type SyncDeletionPolicy string

// The deletion policies.
const (
	// SyncOrphan leaves the objects as they are, with no owner.
	SyncOrphan SyncDeletionPolicy = "Orphan"
	// SyncDelete deletes the objects in the same change.
	SyncDelete SyncDeletionPolicy = "Delete"
)

// TokenKey is the entry of a Secret that holds a webhook's secret, or the token for a commit's status.
const TokenKey = "token"

// PushWebhook lets GitHub or GitLab tell of a push, so that the repository is fetched at once.
type PushWebhook struct {
	// SecretRef names a Secret with the webhook's secret under "token".
	SecretRef corev1.LocalObjectReference `json:"secretRef"`
}

// GitProvider is a host of Git repositories whose API Tender knows.
type GitProvider string

// The providers.
const (
	GitHub GitProvider = "github"
	GitLab GitProvider = "gitlab"
)

// CommitStatus has Tender mark each commit with what became of it.
type CommitStatus struct {
	Provider GitProvider `json:"provider"`
	// APIURL is the root of the provider's API. The default follows from the repository's host.
	APIURL string `json:"apiURL,omitempty"`
	// SecretRef names a Secret with the API's token under "token" and, if the server needs one, a CA under "ca.crt".
	SecretRef corev1.LocalObjectReference `json:"secretRef"`
}

// FleetSyncStatus says which commit is in force, and why a later one is not.
type FleetSyncStatus struct {
	// Applied is the last commit that was accepted.
	Applied *AppliedCommit `json:"applied,omitempty"`
	// Refused is the repository's present commit, if that was refused.
	Refused *RefusedCommit `json:"refused,omitempty"`
	// Objects counts the objects that belong to the FleetSync.
	Objects int `json:"objects"`
	// Skipped names the first files in the folder that hold no documents. A name that ends in a slash is a whole folder.
	Skipped    []string           `json:"skipped,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Commit is one revision of a repository. An OCI artifact has no author or subject.
type Commit struct {
	// Revision is such as main@sha1:HASH.
	Revision string `json:"revision"`
	Author   string `json:"author,omitempty"`
	Subject  string `json:"subject,omitempty"`
}

// Hash is a revision without the name of its branch or tag, such as sha1:HASH.
func (c Commit) Hash() string { return c.Revision[strings.LastIndex(c.Revision, "@")+1:] }

// Short is the first seven digits of the hash.
func (c Commit) Short() string {
	return fmt.Sprintf("%.7s", c.Revision[strings.LastIndex(c.Revision, ":")+1:])
}

// AppliedCommit is a commit whose documents are stored.
type AppliedCommit struct {
	Commit `json:",inline"`

	// Change is the change that took the commit in.
	Change ChangeNumber `json:"change"`
	Time   metav1.Time  `json:"time"`
}

// RefusedCommit is a commit that has changed nothing.
type RefusedCommit struct {
	Commit `json:",inline"`

	Time     metav1.Time   `json:"time"`
	Problems []FileProblem `json:"problems"`
}

// FileProblem is a fault in a repository. File and Line are left out if it has no one place.
type FileProblem struct {
	// File is a path from the repository's root.
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String is the form for messages, such as "fleet/dns.yaml:12: what is wrong".
func (p FileProblem) String() string {
	switch {
	case p.File == "":
		return p.Message
	case p.Line == 0:
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// ConditionCommitReported says whether the Git host takes the reports of spec.commitStatus.
const ConditionCommitReported = "CommitReported"

// The reasons of a FleetSync's Ready condition.
const (
	// ReasonSynced means that the repository's present commit is applied.
	ReasonSynced = "Synced"
	// ReasonFetching means that the repository has not been fetched yet.
	ReasonFetching = "Fetching"
	// ReasonFetchFailed means that the repository cannot be fetched, or is not stored.
	ReasonFetchFailed = "FetchFailed"
	// ReasonSuspended means that the repository is not polled, since its spec.suspend is set.
	ReasonSuspended = "Suspended"
	// ReasonCommitRefused means that the repository's present commit was refused.
	ReasonCommitRefused = "CommitRefused"
)
