package message

import "github.com/tenderfleet/tender/pkg/contract"

// Tone says what a notice means to its reader.
type Tone int

// The tones.
const (
	// Routine is for work that has gone as it should.
	Routine Tone = iota
	Fault
	// Waiting is for work that needs a person's approval.
	Waiting
	Recovery
)

type kind struct {
	title string
	tone  Tone
}

var kinds = map[contract.Type]kind{
	contract.TypeUnitFailed:          {"Deployment failed", Fault},
	contract.TypeUnitRecovered:       {"Deployment fails no more", Recovery},
	contract.TypeProfileReady:        {"Profile ready", Routine},
	contract.TypeProfileCompleted:    {"Rollout completed", Routine},
	contract.TypeDriftRepaired:       {"Drift repaired", Routine},
	contract.TypeClusterDown:         {"Cluster down", Fault},
	contract.TypeClusterUp:           {"Cluster up", Recovery},
	contract.TypeAddonDown:           {"Add-on down", Fault},
	contract.TypeAddonUp:             {"Add-on up", Recovery},
	contract.TypeHealthCheckFailed:   {"Health check failing", Fault},
	contract.TypeHealthCheckPassed:   {"Health check passing", Recovery},
	contract.TypeChangeRefused:       {"Change refused", Fault},
	contract.TypeRemovalHeld:         {"Removal waits for approval", Waiting},
	contract.TypeRemovalDone:         {"Removal done", Routine},
	contract.TypePromotionStarted:    {"Promotion started", Routine},
	contract.TypeStagePassed:         {"Stage passed", Routine},
	contract.TypePromotionAwaiting:   {"Promotion waits for approval", Waiting},
	contract.TypePromotionFailed:     {"Promotion failed", Fault},
	contract.TypePromotionRolledBack: {"Promotion rolled back", Fault},
	contract.TypePromotionCompleted:  {"Promotion completed", Routine},
	contract.TypeCommitRefused:       {"Commit refused", Fault},
	contract.TypeFleetSyncRecovered:  {"Commit accepted", Recovery},
	contract.TypeRepositoryDown:      {"Repository down", Fault},
	contract.TypeRepositoryUp:        {"Repository up", Recovery},
	contract.TypeSinkTest:            {"Test message", Routine},
}

func kindOf(t contract.Type) kind {
	if known, has := kinds[t]; has {
		return known
	}
	return kind{title: "Notice"}
}

// ToneOf is the tone of all notices of a type.
func ToneOf(t contract.Type) Tone { return kindOf(t).tone }
