package wire

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// TypeRollback carries a RollbackRequest, and TypeHistory a History.
const (
	TypeRollback Type = "dev.tender.profile.rollback.v1"
	TypeHistory  Type = "dev.tender.history.set.v1"
)

// RolledBack is the effect of a rollback.
const RolledBack Effect = "rolled back"

// AllHistories filters the subjects of HistorySubject.
const AllHistories = "tender.history.*"

// HistorySubject holds a profile's history.
func HistorySubject(profile api.Key) string { return "tender.history." + token(profile.Path()) }

// MostVersions is how many of a profile's versions are kept.
const MostVersions = 20

// History is the last versions of a profile, from the oldest.
type History struct {
	Profile  api.Key   `json:"profile"`
	Versions []Version `json:"versions"`
	// Bridged and Trigger say whose the profile was, once it is deleted.
	Bridged bool   `json:"bridged,omitempty"`
	Trigger string `json:"trigger,omitempty"`
}

// VersionNumber counts a profile's versions, from 1.
type VersionNumber int

// Version is a profile with the content that it referred to. A change of either makes a new one.
type Version struct {
	Number VersionNumber `json:"number"`
	// Change, Author and Source are those of the change. A version that a fetch brought has none.
	Change ChangeNumber `json:"change,omitempty"`
	Author string       `json:"author,omitempty"`
	Source string       `json:"source,omitempty"`
	Time   time.Time    `json:"time"`
	// Cause says in a few words what made the version.
	Cause string `json:"cause"`
	// Object is the blob of the profile. It is empty if the profile was deleted.
	Object Digest `json:"object,omitempty"`
	// Former is the blob of the Former content, once another version has followed.
	Former Digest `json:"former,omitempty"`
}

// Former is what a version referred to, as far as the next may differ. So an edit of one ConfigMap records that one.
type Former struct {
	// Objects has each object's blob, or "" for one that did not exist.
	Objects map[api.Key]Digest `json:"objects,omitempty"`
	Sources map[Digest]Source  `json:"sources,omitempty"`
}

// Blobs lists those that it names.
func (f *Former) Blobs() (blobs []Digest) {
	for _, digest := range f.Objects {
		blobs = append(blobs, digest)
	}
	for _, source := range f.Sources {
		blobs = append(blobs, source.Blob)
	}
	return blobs
}

// Rollback is the content that one profile sees in place of what is stored.
type Rollback struct {
	To      VersionNumber          `json:"to"`
	Objects map[api.Key]KeptObject `json:"objects,omitempty"`
	Sources map[Digest]KeptSource  `json:"sources,omitempty"`
}

// KeptObject stands in for an object while that has the resourceVersion Over. A later edit is taken for the fix.
type KeptObject struct {
	// Object is empty for one that did not exist.
	Object json.RawMessage `json:"object,omitempty"`
	Over   string          `json:"over,omitempty"`
}

// KeptSource stands in for a source while that has the content Over. With none, it does so for good.
type KeptSource struct {
	Source
	Over Digest `json:"over,omitempty"`
}

// RollbackRequest asks for an earlier version of a profile.
type RollbackRequest struct {
	Profile api.Key `json:"profile"`
	// To is the version before the last if it is left out.
	To VersionNumber `json:"to,omitempty"`
}

// AskHistory is the question about a profile's past.
var AskHistory = Question[HistoryQuery, Versions]{"history", api.RoleViewer, "Who changed a profile, and when"}

// HistoryQuery asks for the versions of a profile, which may have been deleted in the last seven days.
type HistoryQuery struct {
	Profile api.Key `json:"profile"`
	// Version asks also for that one's documents.
	Version VersionNumber `json:"version,omitempty"`
}

// Versions answers a HistoryQuery.
type Versions struct {
	Profile api.Key `json:"profile"`
	// Items are from the oldest, and there is none for a profile that Tender does not know.
	Items []VersionHead `json:"items"`
	// Bridged says that the profile belongs to the bridge, and so is rolled back in the management cluster.
	Bridged bool `json:"bridged,omitempty"`
	// Documents are the profile as it was, and the objects that it referred to and that differ now.
	Documents []json.RawMessage `json:"documents,omitempty"`
	// Notes say what else differs: Secrets, which are not shown, objects that did not exist, and fetched content.
	Notes []string `json:"notes,omitempty"`
}

// VersionHead is a version as users see it.
type VersionHead struct {
	Number VersionNumber `json:"number"`
	Change ChangeNumber  `json:"change,omitempty"`
	Time   time.Time     `json:"time"`
	// Author is the name of a token, or admin for the home's own, or bridge. Source is that of the event.
	Author  string `json:"author,omitempty"`
	Source  string `json:"source,omitempty"`
	Cause   string `json:"cause"`
	Deleted bool   `json:"deleted,omitempty"`
}
