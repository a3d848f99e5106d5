package schedule

import (
	"testing"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAnEditThatIsUndoneOnATwinIsCheckedOnTheCluster(t *testing.T) {
	type step struct {
		version  wire.PlanVersion
		revision api.Digest
	}
	for name, c := range map[string]struct {
		twinned bool
		plans   []step
		due     int
	}{
		"on a twin":                      {true, []step{{2, "edited"}, {3, "deployed"}}, 1},
		"on a twin that missed the edit": {true, []step{{3, "deployed"}}, 1},
		"on a twin with no edit":         {true, []step{{2, "deployed"}}, 0},
		"on a cluster with no twin":      {false, []step{{2, "edited"}, {3, "deployed"}}, 0},
	} {
		web, outcomes := api.Key{Name: "web"}, progress.Outcomes{}
		outcomes.Record(&wire.Outcome{
			Incarnation: "1", Profile: web, Inputs: wire.Inputs{Unit: "deployed"}, State: api.StateProvisioned, Objects: []wire.OwnedObject{{}},
		})
		cluster := New(api.Key{}, Settings{}, &wire.Report{Incarnation: "1", Plan: 1})
		cluster.Load(nil, outcomes)
		for _, s := range c.plans {
			job := wire.Job{Profile: web, Revision: s.revision, Generation: s.version}
			cluster.Adopt(Plan{
				Plan:      &wire.Plan{Incarnation: "1", Version: s.version, Probed: true, Twinned: c.twinned, Jobs: []wire.Job{job}},
				Revisions: map[api.Digest]*wire.Revision{s.revision: {Units: []wire.Unit{{Digest: s.revision, Manifests: &wire.Manifests{}}}}},
			})
		}
		cluster.Connection.Answered(Answer{})
		if due := cluster.Due(cluster.BeginPass(false), nil); len(due) != c.due {
			t.Errorf("%s: %d units are due, want %d", name, len(due), c.due)
		}
	}
}
