package progress

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reassess is Assess for one job that is not leaving, and reads only that profile's outcomes. Of each other profile,
// lookUp returns the job, or nil, and whether its pair is Ready. An Assessor does all this by itself.
func Reassess(f Facts, job *wire.Job, lookUp func(api.Key) (*wire.Job, bool)) Pair {
	position := slices.IndexFunc(f.Plan.Jobs, func(other wire.Job) bool { return other.Profile == job.Profile })
	a := NewAssessor(f)
	for _, key := range job.DependsOn {
		if at, planned := a.Position(key); planned {
			_, a.standings[at].ready = lookUp(key)
		}
	}
	return *a.Pair(position)
}
