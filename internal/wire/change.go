package wire

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Change is one accepted change of the desired state. The changes, in order, are the state.
type Change struct {
	Number api.ChangeNumber `json:"number"`
	Time   time.Time        `json:"time"`
	// Snapshot says that Put is the whole state, so that earlier changes can go.
	Snapshot bool      `json:"snapshot,omitempty"`
	Put      []Record  `json:"put,omitempty"`
	Delete   []api.Key `json:"delete,omitempty"`
	// Notes replace the objects of their keys. A later Put or Delete of the key ends a note.
	Notes []Note `json:"notes,omitempty"`
	// Author names the token or the person of the event that made the change, and Source is that event's source. A change that
	// Tender made by itself has neither.
	Author string `json:"author,omitempty"`
	Source string `json:"source,omitempty"`
	// Commit is set on a change that a FleetSync made, which is then the Author.
	Commit   *api.Commit `json:"commit,omitempty"`
	Steering Steering    `json:"steering,omitzero"`
	Audit    Audit       `json:"audit,omitzero"`
}

// Intake says how far the events are answered. It is stored together with their changes.
type Intake struct {
	// Stream is when the Events stream was made, and Event the last sequence number answered in it.
	Stream time.Time `json:"stream"`
	Event  uint64    `json:"event"`
	// Answers are the verdicts of the last batch, in case the planner dies before it has published them.
	Answers []Answer `json:"answers,omitempty"`
}

// Answer is a verdict and where it went.
type Answer struct {
	Subject string           `json:"subject"`
	Verdict contract.Verdict `json:"verdict"`
}

// Record is a stored object, and what the planner remembers of it.
type Record struct {
	Object json.RawMessage `json:"object"`
	Memory
}

// Memory is what the next change of an object must know of the earlier ones.
type Memory struct {
	// AppliedLabels and AppliedAnnotations are the keys that the last apply set. The next may remove only these.
	AppliedLabels      []string `json:"appliedLabels,omitempty"`
	AppliedAnnotations []string `json:"appliedAnnotations,omitempty"`
	// Classified is a cluster's. InheritedLabels are those that Sveltos's classifiers have left on its object in the
	// management cluster, and that the bridge therefore does not set.
	Classified      Classified        `json:"classified,omitzero"`
	InheritedLabels map[string]string `json:"inheritedLabels,omitempty"`
	// Origin is set on an object that belongs to the bridge.
	Origin *Origin `json:"origin,omitempty"`
	// Synced is set on an object that belongs to a FleetSync.
	Synced *Synced `json:"synced,omitempty"`
	// Claims are the objects, in order, that a FleetSync is refused because they belong to another. They pass to it
	// when the other drops them.
	Claims []api.Key `json:"claims,omitempty"`
	// Renewed is set on a Secret into which Tender wrote a new kubeconfig.
	Renewed *Renewed `json:"renewed,omitempty"`
	// Join is set on a cluster that has been given a join token.
	Join *Join `json:"join,omitempty"`
	// Rollback is set on a profile from a rollback until it is next applied.
	Rollback *Rollback `json:"rollback,omitempty"`
	// Frozen is the spec that a paused profile had when it was paused.
	Frozen *api.ProfileSpec `json:"frozen,omitempty"`
	// Generated is set on an object that a trigger made, and on its EventRecord.
	Generated *Generated `json:"generated,omitempty"`
	// Staged is set on a profile that a promotion made, and Pins on a PromotionRevision.
	Staged *Staged `json:"staged,omitempty"`
	Pins   *Pins   `json:"pins,omitempty"`
	// Roles is set on a profile that a RoleRequest made.
	Roles *Roles `json:"roles,omitempty"`
	// FoundAt is the stage that a ClusterPromotion's status named when the bridge first brought it.
	FoundAt string `json:"foundAt,omitempty"`
	// Links are the objects, stored or not, whose change bears on this one. The catalog indexes this object by each of them.
	Links []api.Key `json:"links,omitempty"`
}

// Synced says which FleetSync an object belongs to, and where in the repository it is written.
type Synced struct {
	By   api.Key `json:"by"`
	File string  `json:"file"`
	// Digest is that of the document, so that the next commit can pass over it.
	Digest api.Digest `json:"digest,omitempty"`
	// Credentials says that a cluster's document, and not `tender cluster add`, says how the cluster is reached.
	Credentials bool `json:"credentials,omitempty"`
}

// Generated says where an object comes from.
type Generated struct {
	// Trigger and Record name an EventTrigger and an EventRecord.
	Trigger string `json:"trigger"`
	Record  string `json:"record"`
	// Bridged says that the trigger belongs to the bridge.
	Bridged bool `json:"bridged,omitempty"`
	// Inherited says that the object is still as Sveltos generated it.
	Inherited bool `json:"inherited,omitempty"`
}

// Roles says which RoleRequest a profile deploys.
type Roles struct {
	Request string     `json:"request"`
	Tenant  api.Tenant `json:"tenant"`
	// Bridged says that the request belongs to the bridge.
	Bridged bool `json:"bridged,omitempty"`
}

// Renewed tells Tender's own kubeconfig in a Secret from the user's.
type Renewed struct {
	Key string `json:"key"`
	// From is the cluster's kubeconfigKeyName at the time. Naming another key sets the renewal aside.
	From string    `json:"from,omitempty"`
	Time time.Time `json:"time"`
	// Applied is the digest of the data as the user gave it. Applying that again keeps the renewal.
	Applied api.Digest `json:"applied"`
	// Superseded is the digest of the data before this renewal, which a bridge may have yet to write back.
	Superseded api.Digest `json:"superseded,omitempty"`
}

// Renewal offers a cluster's kubeconfig with a new token.
type Renewal struct {
	Cluster api.Key `json:"cluster"`
	// Replaces is the kubeconfig that the token was asked for with. If the user has changed it since, theirs stays.
	Replaces   api.Digest `json:"replaces"`
	Kubeconfig []byte     `json:"kubeconfig"`
}

// Mark says that the plans of every change up to Change are published.
type Mark struct {
	Epoch  Epoch            `json:"epoch"`
	Change api.ChangeNumber `json:"change"`
	// Fetching lists the repositories that a change has asked to be fetched again, and whose result is not planned yet.
	Fetching []api.Key `json:"fetching,omitempty"`
}

// Epoch counts the times that a planner has taken the lead.
type Epoch uint64

// Source is the last fetch of a chart, repository or URL.
type Source struct {
	// ID is the digest of what was asked for, credentials included.
	ID api.Digest `json:"id"`
	// Owner is the GitRepository or OCIRepository, if one describes the source.
	Owner    api.Key    `json:"owner,omitzero"`
	Revision string     `json:"revision,omitempty"`
	Blob     api.Digest `json:"blob,omitempty"`
	Failure  string     `json:"failure,omitempty"`
	Time     time.Time  `json:"time"`
	// Gone says that nothing uses the source any more.
	Gone bool `json:"gone,omitempty"`
}

// Steering is the part of a change that acts on plans, and not on objects.
type Steering struct {
	// Approves says that the change's own removals are approved.
	Approves bool `json:"approves,omitempty"`
	// Tenant limits that to one tenant's, if the change is a tenant's.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// DeletesVolumes says that this goes for their volumes too.
	DeletesVolumes bool               `json:"deletesVolumes,omitempty"`
	Approval       *contract.Approval `json:"approval,omitempty"`
	Grants         []contract.Grant   `json:"grants,omitempty"`
	// Retry lists the pairs to try again now. One with no profile is a cluster to probe.
	Retry []api.Scope `json:"retry,omitempty"`
	// RetrySyncs lists the FleetSyncs to fetch and judge again now.
	RetrySyncs []api.Key `json:"retrySyncs,omitempty"`
	// Redeploy lists the pairs to write again.
	Redeploy []api.Scope `json:"redeploy,omitempty"`
}

// Acts reports whether the steering does anything without a change to objects.
func (s Steering) Acts() bool {
	return s.Approval != nil || len(s.Grants)+len(s.Retry)+len(s.RetrySyncs)+len(s.Redeploy) > 0
}

// Tokens lists the stored tokens, for those who check credentials and have no other use for the changes.
type Tokens struct {
	Items map[contract.Sender]api.TokenSpec `json:"items,omitempty"`
	// Providers are the identity providers, by name. Their sessions are among the Items.
	Providers map[string]api.IdentityProviderSpec `json:"providers,omitempty"`
}
