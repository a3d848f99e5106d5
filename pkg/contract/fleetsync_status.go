package contract

import "github.com/tenderfleet/tender/pkg/api"

// Notices about a FleetSync. Each carries a FleetSyncNotice.
const (
	TypeCommitRefused      Type = "dev.tender.fleetsync.refused.v1"
	TypeFleetSyncRecovered Type = "dev.tender.fleetsync.recovered.v1"
	TypeRepositoryDown     Type = "dev.tender.fleetsync.down.v1"
	TypeRepositoryUp       Type = "dev.tender.fleetsync.up.v1"
)

// FleetSyncNotice is about a commit that a FleetSync has judged, or about its repository.
type FleetSyncNotice struct {
	Notice

	FleetSync api.Key `json:"fleetSync"`
	// Commit is the one that was refused, or the one that was accepted after that.
	Commit *api.Commit `json:"commit,omitempty"`
	// Problems are the first few of a refused commit.
	Problems []api.FileProblem `json:"problems,omitempty"`
	// Message says why the repository cannot be fetched.
	Message string `json:"message,omitempty"`
}

// FleetSyncOverview is one FleetSync in an Overview.
type FleetSyncOverview struct {
	FleetSync api.Key `json:"fleetSync"`
	// Reason is that of its Ready condition, such as Synced or CommitRefused.
	Reason string `json:"reason"`
	// Applied is the commit in force, if there is one.
	Applied *api.AppliedCommit `json:"applied,omitempty"`
	// File is where the repository has the object that the overview is about.
	File string `json:"file,omitempty"`
}
