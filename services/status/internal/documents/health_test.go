package documents_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func checkStatus(w *fleettest.World) api.ClusterHealthCheckStatus {
	return fleettest.Get[*api.ClusterHealthCheck](w, api.KindClusterHealthCheck, "prod").Status
}

// firstVerdict is the first cluster's first condition in one line. Ready must agree with it.
func firstVerdict(w *fleettest.World) string {
	w.T.Helper()
	status := checkStatus(w)
	condition := status.ClusterConditions[0].Conditions[0]
	fleettest.Same(w.T, status.Conditions[0].Status, condition.Status)
	return strings.Join(strings.Fields(fmt.Sprint(condition.Status, " ", condition.Severity, " ", condition.Message)), " ")
}

func TestAHealthCheckPassesOnlyWhenThatIsKnown(t *testing.T) {
	healthy := fleettest.FactOf(fleettest.Pod("api", api.StatusHealthy, "fine"))
	edited := fleettest.Pods()
	edited.Spec.EvaluateHealth += " -- edited"
	broken := healthy
	broken.Unknown = "line 3: attempt to index a nil value"
	for name, c := range map[string]struct {
		then func(w *fleettest.World)
		want string
		// waits is the failureMessage of the report.
		waits string
	}{
		"healthy": {func(*fleettest.World) {}, "True", ""},
		"all but Healthy fails": {func(w *fleettest.World) {
			w.Tell("oslo", fleettest.Reachable, fleettest.FactOf(fleettest.Pod("a", api.StatusProgressing, "1 of\n2"), fleettest.Pod("b", api.StatusSuspended, "")))
		}, "False Warning Pod web/a is Progressing: 1 of 2 Pod web/b is Suspended", ""},
		"a script's error": {func(w *fleettest.World) { w.Tell("oslo", fleettest.Reachable, broken) }, "Unknown " + broken.Unknown, broken.Unknown},
		"unreachable": {
			func(w *fleettest.World) { w.Tell("oslo", fleettest.Unreachable, healthy) },
			"Unknown the cluster is unreachable: refused", "the cluster is unreachable: refused",
		},
		"no worker": {
			func(w *fleettest.World) { w.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard, Gone: true}) },
			"Unknown the shard default has no worker; start one with `tender run deployer`", "the shard default has no worker; start one with `tender run deployer`",
		},
		"an answer to the script before": {func(w *fleettest.World) { w.Put(edited) }, "Unknown the cluster has not answered yet", "the cluster has not answered yet"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
			w.AddChecked("oslo")
			w.Tell("oslo", fleettest.Reachable, healthy)
			w.Settle()
			c.then(w)
			fleettest.Same(t, firstVerdict(w), c.want)
			report := fleettest.Get[*api.HealthCheckReport](w, api.KindHealthCheckReport, "sveltos--pods--oslo")
			fleettest.Same(t, []any{report.Status.FailureMessage, report.Status.Phase == api.ReportProcessed, len(report.Spec.ResourceStatuses) > 0}, []any{c.waits, c.waits == "", true})

			w.Remove(fleettest.PodsKey)
			fleettest.Same(t, firstVerdict(w), "Unknown HealthCheck pods does not exist")
			fleettest.Same(t, len(w.List(contract.ListQuery{Kind: api.KindHealthCheckReport})), 0)
		})
	}
}

func TestTheAddonsCheck(t *testing.T) {
	outcome := func(state api.State, edit func(*wire.Outcome)) *wire.Outcome {
		o := fleettest.OutcomeOf("oslo", "app", "a", state)
		edit(o)
		return o
	}
	ready := &api.Health{State: api.HealthReady}
	afterSuccess := func(o *wire.Outcome) { o.History, o.Health = []api.Conclusion{{State: api.StateProvisioned}}, ready }
	checkFailsFor := func(duration time.Duration) *wire.Outcome {
		return outcome(api.StateFailed, func(o *wire.Outcome) {
			afterSuccess(o)
			o.Attempts, o.Time, o.NextRetry = 0, fleettest.Now.Add(-duration), fleettest.Now.Add(-duration)
		})
	}
	lapsedFor := func(duration time.Duration) *wire.Outcome {
		return fleettest.LapseOf("oslo", "app", "a", &wire.Lapse{Since: fleettest.Now.Add(-duration)})
	}
	const updated, notYet, failed = "True ClusterProfile app has an update or a restart that is not over yet", "Unknown ClusterProfile app is not deployed yet", "False Warning ClusterProfile app has failed: a: fault of a"
	for name, c := range map[string]struct {
		outcome *wire.Outcome
		want    string
	}{
		"deployed":                     {outcome(api.StateProvisioned, afterSuccess), "True"},
		"a first deployment":           {outcome(api.StateProvisioning, func(*wire.Outcome) {}), notYet},
		"an update that waits":         {outcome(api.StateProvisioned, func(o *wire.Outcome) { o.Inputs.Unit, o.Health = "earlier", ready }), updated},
		"an update":                    {outcome(api.StateProvisioning, afterSuccess), updated},
		"a rebuilt cluster":            {outcome(api.StateProvisioning, func(o *wire.Outcome) { afterSuccess(o); o.Health = nil }), notYet},
		"a failure that may pass":      {outcome(api.StateFailed, func(*wire.Outcome) {}), notYet},
		"a third failure":              {outcome(api.StateFailed, func(o *wire.Outcome) { o.Attempts = 3 }), failed},
		"a lasting failure":            {outcome(api.StateFailed, func(o *wire.Outcome) { o.NextRetry = time.Time{} }), failed},
		"a conflict":                   {outcome(api.StateConflict, afterSuccess), failed},
		"validateHealths in a rollout": {checkFailsFor(9 * time.Minute), updated},
		"validateHealths for too long": {checkFailsFor(10 * time.Minute), failed},
		"a restart":                    {lapsedFor(time.Minute), updated},
		"down":                         {lapsedFor(2 * time.Minute), "False Warning ClusterProfile app is down: Deployment ns/a: Available: 0/1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Put(fleettest.Check(api.LivenessAddons))
			rehearsal := w.Job("rehearsal", "r")
			rehearsal.DryRun = true
			w.Add("oslo", w.Job("app", "a"), rehearsal, fleettest.Leaving(w.Job("old", "o")))
			w.Fail("oslo", "old", "o", "it will not go")
			w.Outcome(c.outcome)
			fleettest.Same(t, firstVerdict(w), c.want)
			w.Report(fleettest.ReportOf("oslo", fleettest.Unreachable))
			fleettest.Same(t, firstVerdict(w), "Unknown the cluster is unreachable: refused")
		})
	}
}

func TestAChecksStatusStaysSmallAndListsTheWorstFirst(t *testing.T) {
	w := fleettest.New(t)
	w.Put(fleettest.Check(api.LivenessHealthCheck, api.LivenessAddons), fleettest.Pods())
	var wordy []wire.Found
	for i := range 12 {
		wordy = append(wordy, fleettest.Pod(fmt.Sprint("p", i), api.StatusDegraded, strings.Repeat("<", 500)))
	}
	name := func(i int) string { return fmt.Sprintf("c%04d", i) }
	for i := range 1200 {
		w.AddChecked(name(i))
		w.Tell(name(i), fleettest.Reachable, fleettest.FactOf())
	}
	w.Tell(name(1199), fleettest.Reachable, fleettest.FactOf(wordy...))
	w.Report(fleettest.ReportOf(name(900), fleettest.Unreachable))
	status := checkStatus(w)
	listed := status.ClusterConditions
	fleettest.Same(t, []int{status.Passing, status.Failing, status.Unknown, len(listed), len(status.MatchingClusters)}, []int{1198, 1, 1, 500, 500})
	fleettest.Same(t, []string{listed[0].ClusterInfo.Cluster.Name, listed[1].ClusterInfo.Cluster.Name, listed[2].ClusterInfo.Cluster.Name}, []string{"c1199", "c0900", "c0000"})
	fleettest.Same(t, strings.HasSuffix(listed[0].Conditions[0].Message, "… (and 2 more)"), true)

	for i := range 1200 {
		w.Tell(name(i), fleettest.Reachable, fleettest.FactOf(wordy...))
	}
	status = checkStatus(w)
	if size := len(wire.Canonical(status)); size > 1<<20 || status.Failing != 1200 || len(status.ClusterConditions) == 0 {
		t.Errorf("a status of %d bytes counts %d clusters as failing, and lists %d", size, status.Failing, len(status.ClusterConditions))
	}
}

func TestWhatAHealthCheckReportLeavesOut(t *testing.T) {
	entries := func(count, messageBytes, objectBytes int) (found []wire.Found) {
		for i := range count {
			entry := fleettest.Pod(fmt.Sprint("p", i), api.StatusHealthy, strings.Repeat("m", messageBytes))
			entry.Object = wire.Canonical(strings.Repeat("o", objectBytes))
			found = append(found, entry)
		}
		found[count-1].Health = api.StatusDegraded
		return found
	}
	for name, c := range map[string]struct {
		finding           wire.Finding
		messages, objects bool
		says              string
	}{
		"nothing":          {wire.Finding{Objects: entries(3, 10, 10)}, true, true, ""},
		"a Secret's":       {wire.Finding{Objects: entries(3, 10, 10), Confidential: true}, false, false, ""},
		"large objects":    {wire.Finding{Objects: entries(3, 10, 400_000)}, true, false, "the collected objects are left out"},
		"too many entries": {wire.Finding{Objects: entries(2000, 1000, 10)}, true, false, "of 2000 entries"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
			w.AddChecked("oslo")
			fact := fleettest.FactOf()
			fact.Finding = &c.finding
			w.Tell("oslo", fleettest.Reachable, fact)
			report := fleettest.Get[*api.HealthCheckReport](w, api.KindHealthCheckReport, "sveltos--pods--oslo")
			text, first := string(wire.Canonical(report)), report.Spec.ResourceStatuses[0]
			fleettest.Same(t, []bool{strings.Contains(text, "mmmm"), first.Resource != nil, strings.Contains(text, "Degraded"), len(text) < 1100<<10}, []bool{c.messages, c.objects, true, true})
			if said := report.Status.FailureMessage; !strings.Contains(said, c.says) || c.says == "" && said != "" {
				t.Errorf("the report says %q", said)
			}
		})
	}
}

func TestReportsAreFoundByLabelAndHaveNamesThatFit(t *testing.T) {
	w := fleettest.New(t)
	w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
	long := strings.Repeat("x", 250)
	for _, cluster := range []string{"oslo", long + "1", long + "2"} {
		w.AddChecked(cluster)
	}
	all := w.List(contract.ListQuery{Kind: api.KindHealthCheckReport, Selector: "projectsveltos.io/healthcheck-name=pods,healthcheckreport.projectsveltos.io/cluster-type=sveltos"})
	fleettest.Same(t, []any{len(all), len(all[1].GetName()), all[1].GetName() == all[2].GetName()}, []any{3, 253, false})
	ofOslo := w.List(contract.ListQuery{Kind: api.KindHealthCheckReport, Selector: "healthcheckreport.projectsveltos.io/cluster-name=oslo"})
	fleettest.Same(t, []any{len(ofOslo), ofOslo[0].GetName()}, []any{1, "sveltos--pods--oslo"})
}
