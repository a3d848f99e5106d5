package queries_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

func settled(worlds ...*fleettest.World) (folds []*fold.Fleet) {
	for _, w := range worlds {
		w.Settle()
		folds = append(folds, w.Fleet)
	}
	return folds
}

// allAnswers asks every question in many ways, and follows each list through its pages.
func allAnswers(limit int, folds ...*fold.Fleet) (answers []string) {
	add := func(answer any, err error) {
		answers = append(answers, fmt.Sprintf("%T %s %v", answer, wire.Canonical(answer), err))
	}
	oslo, riga, app, dns := fleettest.ClusterKey("oslo"), fleettest.ClusterKey("riga"), fleettest.ProfileKey("app"), fleettest.ProfileKey("dns")
	for _, of := range []api.Key{{}, fleettest.GroupKey("east"), fleettest.GroupKey("west"), riga, fleettest.ClusterKey("rigo"), app, dns, fleettest.ProfileKey("dnx")} {
		add(fleettest.Ask(queries.Overview, contract.OverviewQuery{Of: of, Limit: limit}, folds...))
	}
	for _, cluster := range []api.Key{{}, oslo, riga} {
		add(fleettest.Ask(queries.Graph, contract.GraphQuery{Cluster: cluster}, folds...))
		filter := contract.ReleaseFilter{Cluster: cluster}
		add(fleettest.Ask(queries.Releases, contract.ReleasesQuery{ReleaseFilter: filter, Limit: limit}, folds...))
		add(fleettest.Ask(queries.ClusterReleases, contract.ClusterReleasesQuery{ReleaseFilter: filter, Limit: limit}, folds...))
		add(fleettest.Ask(queries.Reveal, contract.ExplanationQuery{Cluster: cluster, Profile: dns}, folds...))
	}
	for _, query := range []contract.ProgressQuery{
		{}, {SkipUnreachable: true}, {ClusterSelector: "zone=b"}, about(riga), about(oslo, riga), about(app, dns), about(fleettest.PromotionKey), about(gpuKey), about(api.Key{Kind: api.KindConfigMap, Name: "d"}),
		{Objects: []api.Key{oslo}, Freshness: contract.Freshness{Change: 1}},
	} {
		add(fleettest.AskProgress(query, folds...))
		add(fleettest.Ask(queries.Idle, query, folds...))
	}
	add(fleettest.Ask(queries.Names, contract.NamesQuery{Kinds: []api.Kind{api.KindClusterProfile, api.KindCluster}, Name: "n"}, folds...))
	add(fleettest.Ask(queries.Workers, contract.WorkersQuery{}, folds...))
	add(fleettest.Ask(queries.Tally, struct{}{}, folds...))
	for _, query := range []contract.MatrixQuery{{}, {Profile: dns}, {Group: fleettest.GroupKey("east")}, {State: string(api.StateFailed)}} {
		for more := true; more; more = query.Continue != "" {
			query.Limit = limit
			page, err := fleettest.Ask(queries.Matrix, query, folds...)
			query.Continue = page.Continue
			add(page, err)
		}
	}
	for query, more := (contract.ResourcesQuery{Limit: limit}), true; more; more = query.Continue != "" {
		page, err := fleettest.Ask(queries.Resources, query, folds...)
		query.Continue = page.Continue
		add(page, err)
	}
	for _, kind := range []api.Kind{
		api.KindCluster, api.KindClusterProfile, api.KindClusterGroup, api.KindClusterPromotion, api.KindConfigMap, api.KindClusterSummary, api.KindClusterReport, api.KindClusterConfiguration,
		api.KindClassifier, api.KindManagementClassifier, api.KindClassifierReport, api.KindClusterHealthCheck, api.KindHealthCheckReport, api.KindClusterSet,
	} {
		query := contract.ListQuery{Kind: kind, Limit: limit}
		for more := true; more; more = query.Continue != "" {
			page, err := fleettest.Ask(queries.List, query, folds...)
			query.Continue = page.Continue
			add(page, err)
		}
	}
	return answers
}

func wantSameAnswers(t rapid.TB, limit int, whole *fleettest.World, parts []*fleettest.World) {
	t.Helper()
	wantSame(t, allAnswers(limit, settled(parts...)...), allAnswers(limit, settled(whole)...))
}

func wantSame(t rapid.TB, got, want []string) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("got  %s\nwant %s", got[i], want[i])
		}
	}
}

func TestAnyDivisionAnswersAsOneFold(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h, parts := fleettest.NewDividedHistory(t, r)
		h.Put(fleettest.Object[api.Object](api.Key{Kind: api.KindConfigMap, Namespace: "fleet", Name: "d"}))
		actions := h.Actions()
		actions["profile"] = func(r *rapid.T) {
			key := fleettest.ProfileKey(rapid.SampledFrom([]string{"cni", "dns", "app"}).Draw(r, "profile"))
			rapid.SampledFrom([]func(){
				func() { h.Put(fleettest.Object[*api.Profile](key)) },
				func() { h.Store(fleettest.Object[*api.Profile](key)) },
				func() { h.Remove(key) },
			}).Draw(r, "edit")()
		}
		h.AddHealthActions(actions)
		actions["twin or slot"] = func(r *rapid.T) {
			name := rapid.SampledFrom([]string{"oslo", "riga", "rome"}).Draw(r, "cluster")
			plan := *h.Plans[name]
			plan.Twinned, plan.Server, plan.Jobs = true, "one", slices.Clone(plan.Jobs)
			if len(plan.Jobs) > 0 {
				plan.Jobs[0].Phase = wire.HasSlot
			}
			h.Plan(&plan)
		}
		actions["compare"] = func(r *rapid.T) { wantSameAnswers(r, rapid.IntRange(0, 4).Draw(r, "limit"), h.World, parts) }
		r.Repeat(actions)
	})
}

func TestADividedFleetCutsItsListsWhereOneFoldDoes(t *testing.T) {
	w, parts := fleettest.NewDivided(t, 3, func(partition int) int { return partition % 3 })
	w.Put(fleettest.Object[*api.Profile](fleettest.ProfileKey("app")))
	w.Group("east", &metav1.LabelSelector{})
	for i := range 8 {
		sync := fleettest.Object[*api.FleetSync](api.Key{Kind: api.KindFleetSync, Namespace: "fleet", Name: fmt.Sprint("s", i)})
		sync.Status.Conditions = []metav1.Condition{{Type: api.ConditionReady, Reason: api.ReasonFetchFailed, ObservedGeneration: 1}}
		w.Put(sync)
	}
	for i := range 200 {
		name := fmt.Sprint("c", i)
		w.Add(name, w.Job("app", "a"), fleettest.After(w.Job("dns", "d"), "app"))
		if i%5 > 0 {
			w.Fail(name, "app", "a", strings.Repeat("no ", i%7)+"room on "+name)
		}
	}
	wantSameAnswers(t, 0, w, parts)
	wantSameAnswers(t, 6, w, parts)
}

// apart returns a world whose clusters first and second are in different folds.
func apart(t *testing.T) (*fleettest.World, []*fleettest.World) {
	return fleettest.NewDivided(t, 2, func(partition int) int {
		if partition == wire.Partition(fleettest.ClusterKey("first")) {
			return 0
		}
		return 1
	})
}

func TestASlotInAnotherFoldDecidesWhetherAWaitIsStuck(t *testing.T) {
	w, parts := apart(t)
	rolling, waiting := w.Job("app", "a"), w.Job("app", "a")
	rolling.Phase, waiting.Phase = wire.HasSlot, wire.AwaitsSlot
	w.Add("first", rolling)
	w.Add("second", waiting)
	wantStuck := func(want bool) {
		t.Helper()
		progress, err := fleettest.AskProgress(about(fleettest.ClusterKey("second")), settled(parts...)...)
		w.OK(err)
		fleettest.Same(t, progress.Stuck, want)
	}
	failure := fleettest.OutcomeOf("first", "app", "a", api.StateFailed)
	w.Outcome(failure)
	wantStuck(false)
	failure.NextRetry = time.Time{}
	w.Outcome(failure)
	wantStuck(true)
	parts[0].Position.Desired++
	wantStuck(false)
}

func TestAChangeBetweenTwoPartsGivesNoFalseAnswer(t *testing.T) {
	w, parts := apart(t)
	version := func(key api.Key, resourceVersion string) api.Object {
		object := fleettest.Object[api.Object](key)
		object.SetResourceVersion(resourceVersion)
		return object
	}
	w.Put(version(fleettest.ProfileKey("app"), "1"), version(fleettest.GroupKey("east"), "1"))
	parts[1].Put(version(fleettest.ProfileKey("app"), "2"), version(fleettest.ProfileKey("new"), "2"))
	listing, err := fleettest.Ask(queries.List, contract.ListQuery{Kind: api.KindClusterProfile}, settled(parts...)...)
	w.OK(err)
	if len(listing.Items) != 1 || listing.Total != 1 || !strings.Contains(string(listing.Items[0]), `"reason":"Unplanned"`) {
		t.Errorf("listed %s", listing.Items)
	}
	overview, err := fleettest.Ask(queries.Overview, contract.OverviewQuery{}, settled(parts...)...)
	w.OK(err)
	fleettest.Same(t, overview.Unplanned, true)

	parts[1].Put(version(fleettest.GroupKey("east"), "3"))
	if _, err := fleettest.Ask(queries.Overview, contract.OverviewQuery{}, settled(parts...)...); !errors.Is(err, queries.ErrMixed) {
		t.Errorf("parts of two versions of a group: %v", err)
	}
}

func TestPagesMakeUpTheWholeEvenWithEqualNames(t *testing.T) {
	w := fleettest.New(t)
	// The profile a-sveltos-b on the cluster c has the same summary as the profile a on the cluster b-sveltos-c.
	for _, cluster := range []string{"c", "b-sveltos-c", "d", "a"} {
		w.Add(cluster, w.Job("z", "z"), w.Job("a-sveltos-b", "b"), w.Job("a", "a"))
	}
	query := contract.ListQuery{Kind: api.KindClusterSummary}
	all, err := fleettest.Ask(queries.List, query, settled(w)...)
	w.OK(err)
	fleettest.Same(t, len(all.Items), 12)
	for query.Limit = 1; query.Limit <= 13; query.Limit++ {
		var paged contract.Listing
		for more := true; more; more = query.Continue != "" {
			page, err := fleettest.Ask(queries.List, query, w.Fleet)
			if err != nil || len(page.Items) == 0 || len(page.Items) > query.Limit || page.Total != 12 {
				t.Fatalf("a page of %d for the limit %d: %v", len(page.Items), query.Limit, err)
			}
			paged.Items, query.Continue = append(paged.Items, page.Items...), page.Continue
		}
		fleettest.Same(t, paged.Items, all.Items)
	}
}
