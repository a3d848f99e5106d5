package agent

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/pkg/api"
)

type blobs map[api.Digest]string

func (b blobs) Blob(_ context.Context, digest api.Digest) ([]byte, error) {
	return []byte(b[digest]), nil
}

func TestAnOlderAgentDoesWhatItUnderstandsAndSaysWhatItLacks(t *testing.T) {
	content := blobs{
		"known": `{"tier": 1, "units": [{"id": {"feature": "Helm", "name": "a"}, "release": {"name": "a"}}], "resources": {"anyName": "x"}}`,
		"newer": `{"tier": 1, "units": [{"release": {"name": "a", "options": {"wait": true, "future": false}}}]}`,
		"query": `{"future": 1}`,
	}
	for name, c := range map[string]struct {
		plan, job string
		needs     []string
		lacks     []string
		does      string
	}{
		"all is known":         {job: `"revision": "known", "leaving": true`, does: "2 jobs"},
		"a field of the plan":  {plan: `"future": true,`, job: `"revision": "known"`, lacks: []string{"plan.future"}},
		"a feature":            {job: `"revision": "known"`, needs: []string{"teleport"}, lacks: []string{"teleport"}},
		"another format":       {plan: `"version": "one",`, job: `"revision": "known"`, lacks: []string{"the plan's format"}},
		"a field of a job":     {job: `"revision": "known", "future": "x"`, lacks: []string{"job.future"}, does: "1 jobs"},
		"deep in a revision":   {job: `"revision": "newer"`, lacks: []string{"revision.future"}, does: "1 jobs"},
		"in the next revision": {job: `"revision": "known", "next": "newer"`, lacks: []string{"revision.future"}, does: "1 jobs"},
		"in a query":           {plan: `"queries": {"Classifier/a": "query"},`, job: `"revision": "known"`, lacks: []string{"query.future"}, does: "2 jobs"},
	} {
		plan := fmt.Sprintf(`{%s "jobs": [{"profile": "ClusterProfile/agent", "revision": "known"}, {"profile": "ClusterProfile/web", %s}]}`, c.plan, c.job)
		read, err := (&reader{blobs: content}).read(t.Context(), &agentlink.Offer{Plan: []byte(plan), Needs: c.needs})
		must(t, err)
		var does string
		if read.plan != nil {
			active := len(read.plan.Queries)
			for _, job := range read.plan.Jobs {
				if job.Paused == "" {
					active++
				}
			}
			does = fmt.Sprintf("%d jobs", active)
		}
		if !slices.Equal(read.lacks, c.lacks) || does != c.does {
			t.Errorf("%s: it lacks %q and does %q, want %q and %q", name, read.lacks, does, c.lacks, c.does)
		}
	}
}
