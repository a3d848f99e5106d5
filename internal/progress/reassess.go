package progress

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reassess is Assess for one job that is not leaving, and reads only that profile's outcomes. Of each other profile,
// standing returns the job, or nil, and whether its pair is Ready.
func Reassess(f Facts, job *wire.Job, standing func(api.Key) (*wire.Job, bool)) Pair {
	if f.Report != nil && f.Report.Incarnation != f.Plan.Incarnation {
		f.Report = nil
	}
	pair := Pair{Job: job}
	if job.Revision != "" {
		pair.Revision = f.Revision(job.Revision)
	}
	prerequisites := map[api.Key]*Pair{}
	for _, key := range job.DependsOn {
		if other, ready := standing(key); other != nil {
			prerequisites[key] = &Pair{Job: other, Ready: ready}
		}
	}
	f.assessLive(&pair, prerequisites)
	return pair
}
