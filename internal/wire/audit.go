package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Audit is the audit trail, or what one change adds to it. It travels inside the changes, so it is stored with them or not at all.
type Audit struct {
	// Pages hold the older entries, and Entries the later ones. Both begin with the oldest.
	Pages   []AuditPage           `json:"pages,omitempty"`
	Entries []contract.AuditEntry `json:"entries,omitempty"`
}

// AuditPage names a blob with a list of entries, as JSON in gzip.
type AuditPage struct {
	Blob api.Digest `json:"blob"`
	// First is the change of its first entry.
	First    api.ChangeNumber `json:"first"`
	Earliest time.Time        `json:"earliest"`
	Latest   time.Time        `json:"latest"`
	// Rows counts each entry once for each of its objects, and at least once.
	Rows int `json:"rows"`
}

// Fold takes in the next change's part. That of a snapshot is the whole trail.
func (a *Audit) Fold(next Audit, snapshot bool) {
	if snapshot {
		*a = next
		return
	}
	a.Entries = append(a.Entries, next.Entries...)
}

// Blobs lists the blobs that it names.
func (a *Audit) Blobs() (blobs []api.Digest) {
	for _, page := range a.Pages {
		blobs = append(blobs, page.Blob)
	}
	return blobs
}
