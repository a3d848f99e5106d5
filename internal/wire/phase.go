package wire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Phase is where a job stands between its profile and its cluster.
type Phase int

// The phases. Only a profile with maxUpdate goes through AwaitsSlot, Parked and HasSlot.
const (
	// Active is a job that deploys its Revision and keeps it deployed.
	Active Phase = iota
	// AwaitsSlot keeps Revision deployed, while Next waits for one of maxUpdate's slots.
	AwaitsSlot
	// Parked waits for a slot too, after giving one back unused. Its Revision never began, so that may not run either.
	Parked
	// HasSlot deploys its Revision in one of maxUpdate's slots.
	HasSlot
	// Leaving is a tombstone: the profile is deleted, or no longer wants the cluster.
	Leaving
	// LeavingUntried is a tombstone whose Revision never ran on the cluster, since it was parked or in DryRun.
	LeavingUntried
)

func (p Phase) String() string {
	return [...]string{"Active", "AwaitsSlot", "Parked", "HasSlot", "Leaving", "LeavingUntried"}[p]
}

// IsLeaving reports whether the job is a tombstone.
func (j *Job) IsLeaving() bool { return j.Phase == Leaving || j.Phase == LeavingUntried }

// AwaitsSlot reports whether the job's Next revision waits for one of maxUpdate's slots.
func (j *Job) AwaitsSlot() bool { return j.Phase == AwaitsSlot || j.Phase == Parked }

// jobFields is a Job without its methods.
type jobFields Job

// storedJob is a job as the store has it, with flags for the phase.
type storedJob struct {
	*jobFields
	Leaving bool `json:"leaving,omitempty"`
	Untried bool `json:"untried,omitempty"`
	Held    bool `json:"held,omitempty"`
	Parked  bool `json:"parked,omitempty"`
	Slot    bool `json:"slot,omitempty"`
}

func (j *Job) stored() storedJob {
	return storedJob{
		jobFields: (*jobFields)(j),
		Leaving:   j.IsLeaving(), Untried: j.Phase == LeavingUntried,
		Held: j.AwaitsSlot(), Parked: j.Phase == Parked, Slot: j.Phase == HasSlot,
	}
}

// storedPlan has the same JSON as its plan, at a third of the cost of calling MarshalJSON for each job.
type storedPlan struct {
	*Plan
	Jobs []storedJob `json:"jobs,omitempty"`
}

func (p *Plan) stored() storedPlan {
	stored := storedPlan{Plan: p, Jobs: make([]storedJob, len(p.Jobs))}
	for i := range p.Jobs {
		stored.Jobs[i] = p.Jobs[i].stored()
	}
	return stored
}

// MarshalJSON implements json.Marshaler.
func (j Job) MarshalJSON() ([]byte, error) { return Canonical(j.stored()), nil }

// UnmarshalJSON implements json.Unmarshaler, for encoding/json.
func (j *Job) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, j, asStandard) }

// UnmarshalJSONFrom is what Decode calls. It saves the second pass over the text that UnmarshalJSON costs.
func (j *Job) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	stored := storedJob{jobFields: (*jobFields)(j)}
	if err := json.UnmarshalDecode(from, &stored); err != nil {
		return err
	}
	switch {
	case stored.Leaving && stored.Untried:
		j.Phase = LeavingUntried
	case stored.Leaving:
		j.Phase = Leaving
	case stored.Parked:
		j.Phase = Parked
	case stored.Held:
		j.Phase = AwaitsSlot
	case stored.Slot:
		j.Phase = HasSlot
	default:
		j.Phase = Active
	}
	return nil
}
