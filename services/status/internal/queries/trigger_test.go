package queries_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// watched is a trigger whose source cluster oslo has reported one Service, which has a record and a profile.
type watched struct {
	*fleettest.World
	parts   []*fleettest.World
	source  *api.EventSource
	trigger *api.EventTrigger
	record  *api.EventRecord
	report  *wire.Report
	fact    wire.Fact
}

func newWatched(t *testing.T) *watched {
	w, oslo := &watched{}, fleettest.ClusterKey("oslo")
	// The cluster is not in the fold that has the trigger's stored part.
	w.World, w.parts = fleettest.NewDivided(t, 2, func(partition int) int { return min(partition, 1) })
	w.source = fleettest.Object[*api.EventSource](api.Key{Kind: api.KindEventSource, Name: "services"})
	w.source.Spec = api.EventSourceSpec{CollectResources: true, ResourceSelectors: make([]api.ResourceSelector, 1)}
	w.trigger = fleettest.Object[*api.EventTrigger](api.Key{Kind: api.KindEventTrigger, Name: "ports"})
	w.trigger.Spec = api.EventTriggerSpec{
		EventSourceName: "services", OneForEvent: true, SourceClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "oslo"}},
	}
	web := wire.Found{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web", Object: []byte(`{"note":"private"}`)}
	w.fact = wire.Fact{Query: catalog.QueryDigest(w.source), Finding: &wire.Finding{Objects: []wire.Found{web}}}
	w.record = fleettest.Object[*api.EventRecord](api.Key{Kind: api.KindEventRecord, Name: "r"})
	w.record.Spec = api.EventRecordSpec{Trigger: "ports", Cluster: oslo, Query: w.fact.Query, Resources: catalog.Matches(w.source, w.fact.Finding)}
	w.record.Status.Generated = []api.Key{fleettest.ProfileKey("p")}
	w.report = fleettest.ReportOf("oslo", fleettest.Reachable)
	w.Put(fleettest.ProbedCluster("oslo"))
	plan := fleettest.PlanOf("oslo", w.Job("p", "u"))
	plan.Queries = map[api.Key]api.Digest{api.KeyOf(w.source): w.fact.Query}
	w.Plan(plan)
	return w
}

func (w *watched) store() {
	generated := &wire.Generated{Trigger: "ports", Record: "r"}
	links := []api.Key{api.KeyOf(w.trigger), catalog.MatchesLink("ports", w.record.Spec.Cluster)}
	w.Put(w.source, w.trigger)
	w.PutEntries(&catalog.Entry{Memory: wire.Memory{Generated: generated, Links: links}, Object: w.record})
	w.PutEntries(&catalog.Entry{Memory: wire.Memory{Generated: generated}, Object: fleettest.Object[*api.Profile](fleettest.ProfileKey("p"))})
	w.report.Facts = map[api.Key]wire.Fact{api.KeyOf(w.source): w.fact}
	w.Report(w.report)
}

func TestATriggerSaysWhichMatchesItLacks(t *testing.T) {
	const (
		stay  = "Failed False MatchesUnknown the profiles of 1 of 1 source clusters stay as they are; SveltosCluster fleet/oslo: "
		waits = "Provisioning False CatchingUp waits for 1 of 1 source clusters; SveltosCluster fleet/oslo: "
	)
	for name, c := range map[string]struct {
		change func(*watched)
		status string
		// wait is what becomes of a wait for the trigger, and of one for the fleet.
		wait string
	}{
		"all is known":        {func(*watched) {}, "Provisioned True Listening", "done, done"},
		"the query is edited": {func(w *watched) { w.source.Spec.CollectResources = false }, waits + "the cluster has not answered yet", "waits, waits"},
		"a match has gone":    {func(w *watched) { w.fact.Finding = &wire.Finding{} }, waits + "the planner has not taken", "waits, waits"},
		"a match has changed": {func(w *watched) { w.fact.Finding.Objects[0].Object = []byte(`{}`) }, waits + "the planner has not taken", "waits, waits"},
		"an adoption": {func(w *watched) {
			w.fact.Finding, w.record.Spec.Unconfirmed, w.record.Spec.SveltosProfile = &wire.Finding{}, true, "p"
		}, waits + "nothing matches for Sveltos's ClusterProfile p", "waits, done"},
		"no answer":    {func(w *watched) { w.report.Connection = fleettest.Unreachable }, stay + "the cluster is unreachable: refused", "waits, done"},
		"lost rights":  {func(w *watched) { w.fact.Unknown = "forbidden" }, stay + "forbidden", "fails, done"},
		"no selectors": {func(w *watched) { w.source.Spec.ResourceSelectors = nil }, stay + "EventSource services selects no resources", "done, done"},
		"a pause": {func(w *watched) {
			w.Put(fleettest.Object[*api.Pause](catalog.PauseKey(api.Scope{Cluster: w.record.Spec.Cluster})))
		}, stay + "the cluster is paused", "waits, done"},
		"a failed record":   {func(w *watched) { w.record.Status.FailureMessage = "no key" }, "Provisioned False RenderFailed", "fails, done"},
		"no source cluster": {func(w *watched) { w.trigger.Spec.SourceClusterSelector = nil }, " False NoSourceCluster EventSource services selects resources", "done, done"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatched(t)
			w.Done("oslo", "p", "u")
			c.change(w)
			w.store()
			status := fleettest.Get[*api.EventTrigger](w.World, api.KindEventTrigger, "ports").Status
			info := append(status.ClusterInfo, api.SourceClusterInfo{})[0]
			if got := string(info.Status) + " " + fleettest.Ready(status.Conditions); !strings.HasPrefix(got, c.status) {
				t.Errorf("got  %s\nwant %s", got, c.status)
			}
			fate := func(query contract.ProgressQuery) string {
				switch progress := w.Progress(query); {
				case progress.Done:
					return "done"
				case progress.Stuck:
					return "fails"
				}
				return "waits"
			}
			fleettest.Same(t, fate(about(api.KeyOf(w.trigger)))+", "+fate(about()), c.wait)
			for _, kind := range []api.Kind{api.KindEventTrigger, api.KindEventReport} {
				whole, err := fleettest.Ask(queries.List, contract.ListQuery{Kind: kind}, settled(w.World)...)
				w.OK(err)
				divided, err := fleettest.Ask(queries.List, contract.ListQuery{Kind: kind}, settled(w.parts...)...)
				w.OK(err)
				fleettest.Same(t, divided.Items, whole.Items)
			}
		})
	}
}

func TestWhatViewersSeeOfAMatch(t *testing.T) {
	w := newWatched(t)
	w.store()
	fleettest.Same(t, outstanding(t, w.Progress(about(api.KeyOf(w.source)))), "oslo/p/u")
	explanation, err := fleettest.Ask(queries.Explain, contract.ExplanationQuery{Profile: fleettest.ProfileKey("p"), Cluster: w.record.Spec.Cluster}, w.Fleet)
	w.OK(err)
	fleettest.Same(t, explanation.Trigger,
		&contract.TriggerExplanation{Trigger: "ports", Record: "r", Cluster: w.record.Spec.Cluster, Causes: []string{"Service shop/web"}, CauseCount: 1})
	fleettest.Same(t, fleettest.Get[*api.EventRecord](w.World, api.KindEventRecord, "r").Spec.Resources,
		[]api.RecordedResource{{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web"}})

	reported := func() string {
		spec := fleettest.Get[*api.EventReport](w.World, api.KindEventReport, "sveltos--services--oslo").Spec
		return fmt.Sprintf("%d %s", len(spec.MatchingResources), spec.Resources)
	}
	fleettest.Same(t, reported(), `1 {"note":"private"}`)
	db := wire.Found{Kind: "Service", Name: "db", Object: []byte(`{}`)}
	w.fact.Finding = &wire.Finding{Objects: append(w.fact.Finding.Objects, db)}
	w.store()
	fleettest.Same(t, reported(), `2 {"note":"private"}---{}`)
	w.fact.Finding = &wire.Finding{Objects: w.fact.Finding.Objects, Confidential: true}
	w.store()
	fleettest.Same(t, reported(), "2 ")
	db.Object = wire.Canonical(strings.Repeat("x", 1<<20))
	w.fact.Finding = &wire.Finding{Objects: []wire.Found{db}}
	w.store()
	fleettest.Same(t, reported(), "1 ")
}
