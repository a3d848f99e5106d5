package wire

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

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
	// Bridged, Trigger and FleetSync say whose the profile was, once it is deleted.
	Bridged   bool    `json:"bridged,omitempty"`
	Trigger   string  `json:"trigger,omitempty"`
	FleetSync api.Key `json:"fleetSync,omitzero"`
}

// Version is a profile with the content that it referred to. A change of either makes a new one.
type Version struct {
	Number contract.VersionNumber `json:"number"`
	// Change, Author, Source and Commit are those of the change. A version that a fetch brought has none.
	Change api.ChangeNumber `json:"change,omitempty"`
	Author string           `json:"author,omitempty"`
	Source string           `json:"source,omitempty"`
	Commit *api.Commit      `json:"commit,omitempty"`
	Time   time.Time        `json:"time"`
	// Tenant is whose the profile was.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Cause says in a few words what made the version.
	Cause string `json:"cause"`
	// Object is the blob of the profile. It is empty if the profile was deleted.
	Object api.Digest `json:"object,omitempty"`
	// Former is the blob of the Former content, once another version has followed.
	Former api.Digest `json:"former,omitempty"`
}

// Former is the content that a version referred to and the next version replaced. So an edit of one ConfigMap records
// only that ConfigMap.
type Former struct {
	// Objects has each object's blob, or "" for one that did not exist.
	Objects map[api.Key]api.Digest `json:"objects,omitempty"`
	Sources map[api.Digest]Source  `json:"sources,omitempty"`
	// Labels also has the sources that had no content. Older records lack it.
	Labels map[api.Digest]SourceLabel `json:"labels,omitempty"`
}

// SourceLabel is what viewers are shown of a source.
type SourceLabel struct {
	// Name is empty for a chart that is packed from a folder of another source.
	Name string `json:"name,omitempty"`
	// Confidential says that a Secret has shaped what was asked for, so that the revision is not shown.
	Confidential bool `json:"confidential,omitempty"`
}

// Blobs lists the blobs that it names.
func (f *Former) Blobs() (blobs []api.Digest) {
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
	To      contract.VersionNumber    `json:"to"`
	Objects map[api.Key]KeptObject    `json:"objects,omitempty"`
	Sources map[api.Digest]KeptSource `json:"sources,omitempty"`
}

// KeptObject stands in for a stored object for as long as the stored object has the resourceVersion Over. A later edit of
// it is taken for the fix, and counts again.
type KeptObject struct {
	// Object is empty for one that did not exist.
	Object json.RawMessage `json:"object,omitempty"`
	Over   string          `json:"over,omitempty"`
}

// KeptSource stands in for a source for as long as the source has the content Over, or for good if Over is empty.
type KeptSource struct {
	Source
	Over api.Digest `json:"over,omitempty"`
}
