package queries_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

var gpuKey = api.Key{Kind: api.KindClassifier, Name: "gpu"}

// classified is how the classifier gpu stands on one cluster.
type classified struct {
	// label is the value of hardware, if the cluster has it from its owner, or with none from a person.
	label   string
	owner   api.Key
	verdict *wire.Classification
	fact    *wire.Fact
	down    bool
}

func (c classified) put(w *fleettest.World, name string) {
	gpu := fleettest.Object[*api.Classifier](gpuKey)
	gpu.Spec.ClassifierLabels = []api.ClassifierLabel{{Key: "hardware", Value: "gpu"}}
	gpu.Spec.DeployedResourceConstraint = &api.DeployedResourceConstraint{ResourceSelectors: []api.ResourceSelector{{Version: "v1", Kind: "Node"}}}
	classifier, cluster := catalog.NewClassifier(gpu), &catalog.Entry{Object: fleettest.ProbedCluster(name)}
	if c.label != "" {
		cluster.Object.GetLabels()["hardware"] = c.label
	}
	if c.owner != (api.Key{}) {
		cluster.Classified.Owners = map[string]api.Key{"hardware": c.owner}
	}
	if c.verdict != nil {
		c.verdict.Basis = classifier.Basis
		cluster.Classified.Verdicts = map[api.Key]wire.Classification{gpuKey: *c.verdict}
	}
	w.PutEntries(cluster, &catalog.Entry{Object: gpu})
	w.Plan(fleettest.PlanOf(name))
	report := fleettest.ReportOf(name, fleettest.Reachable)
	if c.down {
		report.Connection = fleettest.Unreachable
	}
	if c.fact != nil {
		c.fact.Query = classifier.Query
		report.Facts = map[api.Key]wire.Fact{gpuKey: *c.fact}
	}
	w.Report(report)
}

func TestWhatIsSaidOfAClassifier(t *testing.T) {
	matched, rival := &wire.Classification{Match: true}, api.Key{Kind: api.KindManagementClassifier, Name: "rival"}
	yes, no := &wire.Fact{Finding: &wire.Finding{Matching: true, Objects: []wire.Found{{Kind: "Node", Name: "n1"}}}}, &wire.Fact{Finding: &wire.Finding{}}
	failed := &wire.Fact{Unknown: "the script has failed"}
	stopped := &wire.Classification{Match: true, Flap: wire.Flap{Stopped: fleettest.Now, Until: fleettest.Now.Add(time.Minute)}}
	divided, parts := fleettest.NewDivided(t, 3, func(partition int) int { return partition % 3 })
	for name, c := range map[string]struct {
		classified
		// status is the counts and the condition, and wait what becomes of a wait for the classifier.
		status, report, cause, wait string
	}{
		"matches": {classified{"gpu", gpuKey, matched, yes, false}, "1 0 0 0 True Classified", "true Processed [hardware] []", "true it has found Node n1 in fleet/matches", "done"},
		"differs": {classified{"", api.Key{}, &wire.Classification{}, no, false}, "0 0 0 0 True Classified", "false Processed [] []", "false the objects in fleet/differs do not", "done"},
		"unasked": {classified{}, "0 0 1 0 Unknown Classifying", "false WaitingForDelivery", "false it has no verdict yet: the cluster has not answered", "waits"},
		"behind":  {classified{"gpu", gpuKey, matched, no, false}, "1 0 1 0 Unknown Classifying", "true WaitingForDelivery [hardware]", "no planner has taken in", "waits"},
		"broken":  {classified{"gpu", gpuKey, nil, failed, false}, "0 0 1 0 False NotKnown not known on fleet/broken: the script has failed", "[hardware]", "true it has no verdict yet", "stuck"},
		"away":    {classified{"gpu", gpuKey, matched, yes, true}, "1 0 1 0 False NotKnown", "true WaitingForDelivery [hardware]", "that is the last verdict", "done"},
		"never":   {classified{down: true}, "0 0 1 0 False NotKnown", "false WaitingForDelivery", "the cluster is unreachable: refused", "waits"},
		"person":  {classified{"gpu", api.Key{}, matched, yes, false}, "1 1 0 0 False LabelConflict", "[] [{hardware the cluster has this label of its own", "false it has found", "done"},
		"rival":   {classified{"tpu", rival, matched, yes, false}, "1 1 0 0 False LabelConflict", "ManagementClusterClassifier rival has this label", "but Management", "done"},
		"orphan":  {classified{"gpu", gpuKey, &wire.Classification{Match: true, Orphaned: true}, yes, false}, "1 0 1 0 False NotKnown", "true WaitingForDelivery", "has been rebuilt", "done"},
		"stopped": {classified{"gpu", gpuKey, stopped, no, false}, "1 0 0 1 False Flapping", "true Processed [hardware]", "tried once more at 2026-03-04T12:01:00Z", "done"},
	} {
		c.put(divided, name)
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			c.put(w, name)
			want := func(got, part string) {
				t.Helper()
				if !strings.Contains(got, part) {
					t.Errorf("got %q, want %q in it", got, part)
				}
			}
			s := fleettest.Get[*api.Classifier](w, api.KindClassifier, "gpu").Status
			want(fmt.Sprintln(s.Matching, s.Conflicts, s.Unknown, s.Stopped, fleettest.Ready(s.Conditions)), c.status)
			r := fleettest.Get[*api.ClassifierReport](w, api.KindClassifierReport, "sveltos--gpu--"+name)
			want(fmt.Sprintln(r.Spec.Match, r.Status.Phase, r.Status.ManagedLabels, r.Status.UnmanagedLabels), c.report)
			e, err := fleettest.Ask(queries.Explain, contract.ExplanationQuery{Cluster: fleettest.ClusterKey(name)}, w.Fleet)
			w.OK(err)
			want(fmt.Sprintln(e.Labels[0].Owns, e.Labels[0].Summary), c.cause)
			p := w.Progress(about(gpuKey))
			want(map[[2]bool]string{{true, false}: "done", {false, true}: "stuck", {}: "waits"}[[2]bool{p.Done, p.Stuck}], c.wait)
		})
	}

	divided.Put(fleettest.Object[*api.ManagementClassifier](rival))
	wantSameAnswers(t, 3, divided, parts)
}
