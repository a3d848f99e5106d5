package helm

import "github.com/tenderfleet/tender/internal/wire"

// The label of a revision's record that has its status, and the status of the revision that runs.
const (
	StatusLabel    = "status"
	StatusDeployed = "deployed"
)

// Deployed is the revision that runs, or nil.
func (i *Installed) Deployed() *wire.ReleaseState { return i.session.deployed() }

// LastRevision is the number of the newest, whatever has become of it. The release must exist.
func (i *Installed) LastRevision() int { return i.session.records.last().Version }
