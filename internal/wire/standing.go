package wire

// Standing is what a worker reports of a job that is Staged, so that the planner can judge its stage.
type Standing struct {
	// Generation is the job's. A standing of another generation says nothing of the job.
	Generation PlanVersion   `json:"generation"`
	State      StandingState `json:"state"`
	// Lapses counts how often the job has stopped being Ready in this generation. A reader that was away still learns of each.
	Lapses int `json:"lapses,omitempty"`
	// WasReady says that the job has been Ready since the last lapse.
	WasReady bool `json:"wasReady,omitempty"`
	// Message says why the job is NotReady or Failed, or why it last was. Viewers may see it.
	Message string `json:"message,omitempty"`
}

// StandingState sums a job up for its stage.
type StandingState string

// The states.
const (
	// StandingProgressing has work to do or to wait for, or objects whose health is not known yet.
	StandingProgressing StandingState = "Progressing"
	// StandingReady is Provisioned, with all its objects ready.
	StandingReady StandingState = "Ready"
	// StandingNotReady is Provisioned, with some object that is not ready. It may yet become so.
	StandingNotReady StandingState = "NotReady"
	// StandingFailed is in conflict, or has failed for good or several times in a row.
	StandingFailed StandingState = "Failed"
)
