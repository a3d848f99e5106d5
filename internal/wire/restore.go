package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// RestoreSubject holds the last Restore, which has the type TypeRestore.
const (
	RestoreSubject               = "tender.restore"
	TypeRestore    contract.Type = "dev.tender.store.restore.v1"
)

// Restore comes before all that a backup brings into a store, and again after it.
type Restore struct {
	// Backup is the ID of the backup.
	Backup string `json:"backup"`
	// Done says that the store is whole. Until then nothing is planned, and no cluster is claimed.
	Done bool `json:"done,omitempty"`
}

// AwaitsComparison reports whether the cluster has yet to be compared with a restored plan. The report may be nil.
func (p *Plan) AwaitsComparison(report *Report) bool {
	return p.Restored != 0 && (report == nil || report.Compared < p.Restored)
}

// MessageDiverged is that of the FindingAwaitsApproval for units that wait since a restore.
const MessageDiverged = "units differ from the restored backup, and wait for approval"

// Divergence is a unit that waits for approval after a restore.
type Divergence struct {
	Profile api.Key    `json:"profile"`
	Unit    api.UnitID `json:"unit"`
	Reason  string     `json:"reason"`
	// Inputs is what the cluster was compared with, and Paced says that maxUpdate still held that back. When either
	// changes, it is compared again.
	Inputs Inputs `json:"inputs"`
	Paced  bool   `json:"paced,omitempty"`
	// Retry is the job's at that time. A later one has it compared again too.
	Retry api.ChangeNumber `json:"retry,omitempty"`
	// Asked is the job's last edit that was no answer to this wait. Only a later one is a wish for the unit's removals.
	Asked api.ChangeNumber `json:"asked,omitempty"`
}
