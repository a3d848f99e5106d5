package queries_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

var shop = fleettest.Shop

func seenByShop(worlds ...*fleettest.World) (folds []*fold.Fleet) {
	for _, f := range settled(worlds...) {
		folds = append(folds, f.Of(shop))
	}
	return folds
}

// The shop has the profiles dns and app, and the clusters oslo and rome. The fleet that it is compared with has nothing else.
func TestATenantIsAnsweredAsIfItWereAlone(t *testing.T) {
	states := rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateProvisioning, api.StateFailed, api.StateConflict})
	rapid.Check(t, func(r *rapid.T) {
		run := rapid.IntRange(1, 50).Draw(r, "partitions in a row")
		shared, parts := fleettest.NewDivided(t, 3, func(partition int) int { return partition / run % 3 })
		alone, rival := fleettest.New(t), api.Tenant{Namespace: "teams", Name: "rival"}
		tenants := map[string]api.Tenant{"cni": {}, "dns": shop, "dnx": rival, "app": shop}
		own, others := []api.Object{fleettest.Giving(shop, "oslo", "rome")}, []api.Object{}
		add := func(isOwn bool, object api.Object) {
			if isOwn {
				own = append(own, object)
			} else {
				others = append(others, object)
			}
		}
		for _, name := range []string{"cni", "dns", "dnx", "app"} {
			if rapid.IntRange(0, 3).Draw(r, "stored") > 0 {
				add(tenants[name] == shop, fleettest.ObjectOf(tenants[name], fleettest.ProfileKey(name)))
			}
			add(tenants[name] == shop, fleettest.ObjectOf(tenants[name], api.Key{Kind: api.KindConfigMap, Namespace: name, Name: "d"}))
		}
		for _, cluster := range []string{"oslo", "riga", "rome"} {
			add(cluster != "riga", fleettest.ProbedCluster(cluster))
		}
		alone.Put(own...)
		shared.Put(slices.Concat(own, others, []api.Object{
			fleettest.Giving(rival, "oslo", "riga"), fleettest.Object[api.Object](fleettest.GroupKey("east")),
			fleettest.Check(api.LivenessAddons, api.LivenessHealthCheck), fleettest.Pods(), fleettest.Object[api.Object](gpuKey),
		})...)

		for _, cluster := range []string{"oslo", "riga", "rome"} {
			roles := shared.Job("roles")
			roles.RolesOf = shop
			all, ownJobs := []wire.Job{roles}, []wire.Job{}
			for _, name := range []string{"cni", "dns", "dnx", "app"} {
				tenant := tenants[name]
				job := shared.JobOf(tenant, name, "d", "ns/"+name)
				alone.Job(name, "d", "ns/"+name)
				if name == "app" {
					job = fleettest.After(job, "dns")
				}
				if shared.Desired.Catalog.Get(job.Profile) == nil {
					job = fleettest.Leaving(job)
				}
				if rapid.IntRange(0, 3).Draw(r, "planned") == 0 || tenant == shop && cluster == "riga" {
					continue
				}
				all = append(all, job)
				for _, unit := range []string{"d", "ns/" + name} {
					outcome := fleettest.OutcomeOf(cluster, name, unit, states.Draw(r, "state"))
					shared.Outcome(outcome)
					if tenant == shop {
						alone.Outcome(outcome)
					}
				}
				if tenant == shop {
					job.Tenant = api.Tenant{} // Or it would wait for its roles.
					ownJobs = append(ownJobs, job)
				}
			}
			plan := fleettest.PlanOf(cluster, all...)
			plan.Twinned, plan.Server = true, "one"
			connection := rapid.SampledFrom([]wire.Connection{fleettest.Reachable, fleettest.Unreachable}).Draw(r, "connection")
			shared.Plan(plan)
			shared.Report(fleettest.ReportOf(cluster, connection))
			if cluster != "riga" {
				connection.Message = strings.Replace(connection.Message, "refused", "an admin can see why", 1)
				alone.Plan(fleettest.PlanOf(cluster, ownJobs...))
				alone.Report(fleettest.ReportOf(cluster, connection))
			}
		}

		shared.Settle()
		fleettest.Same(t, fold.SortedKeys(shared.CommonOf(shop).Deleted), fold.SortedKeys(shared.Of(shop).Common().Deleted))
		limit := rapid.IntRange(0, 3).Draw(r, "limit")
		got := allAnswers(limit, seenByShop(shared)...)
		wantSame(r, allAnswers(limit, seenByShop(parts...)...), got)
		unnamed := strings.NewReplacer(`"tenant":{"namespace":"teams","name":"shop"},`, "", `"foreign"`, `"missing"`,
			"neither the tenant nor the platform has on this cluster", "does not exist")
		for i := range got {
			got[i] = unnamed.Replace(got[i])
		}
		wantSame(r, got, allAnswers(limit, settled(alone)...))
	})
}

func TestATenantLearnsWhatItWaitsForAndNoMore(t *testing.T) {
	const hidden = "hidden"
	for name, c := range map[string]struct {
		arrange func(w *fleettest.World, app wire.Job)
		want    string
	}{
		"a prerequisite of the platform's has failed": {func(w *fleettest.World, app wire.Job) {
			w.Add("oslo", w.Job("cni", hidden), fleettest.After(app, "cni"))
			w.Fail("oslo", "cni", hidden, hidden)
		}, "is not yours, and an admin can see how it fares"},
		"the kubeconfig is missing": {func(w *fleettest.World, app wire.Job) {
			cluster := fleettest.ProbedCluster("oslo")
			cluster.Spec.KubeconfigName, cluster.Spec.Data, cluster.Annotations = hidden, map[string]string{"a": hidden}, map[string]string{"a": hidden}
			w.Put(cluster)
			plan := fleettest.PlanOf("oslo", app)
			plan.Access.Problem = "no Secret " + hidden
			w.Plan(plan)
		}, "Tender has no credentials for the cluster"},
		"a check of the cluster fails": {func(w *fleettest.World, app wire.Job) {
			w.Add("oslo", app)
			w.Report(fleettest.ReportOf("oslo", wire.Connection{CheckFailed: true, Message: hidden}))
		}, "the cluster is not ready: an admin can see why"},
		"it has objects on a cluster that it has lost": {func(w *fleettest.World, app wire.Job) {
			w.Put(fleettest.Giving(shop, "rome"))
			w.Add("oslo", app)
			w.Add(hidden)
			w.Fail("oslo", "app", "a", "stranded")
		}, "stranded"},
		"a set of the platform's has chosen its cluster, and another": {func(w *fleettest.World, app wire.Job) {
			set := fleettest.Object[*api.Set](api.Key{Kind: api.KindClusterSet, Name: "active"})
			set.Status.SelectedClusterRefs = api.ClusterReferences([]api.Key{fleettest.ClusterKey("oslo"), fleettest.ClusterKey(hidden)})
			profile := fleettest.ObjectOf(shop, app.Profile).(*api.Profile)
			profile.Spec.SetRefs = []string{set.Name}
			w.Put(set, profile)
			w.Add("oslo", app)
			w.Add(hidden)
		}, `"ClusterSet active has chosen the cluster"`},
		"it waits for a RoleRequest on a cluster that it was never given": {func(w *fleettest.World, app wire.Job) {
			w.Add("oslo", app)
			app.Revision = ""
			w.Add(hidden, app)
		}, "Blocked"},
		"another's profile of the same name is still leaving": {func(w *fleettest.World, app wire.Job) {
			w.Put(fleettest.Giving(shop, "oslo", "riga"))
			w.Add("oslo", app)
			w.Add("riga", fleettest.Leaving(w.Job("app", hidden)))
			w.Done("riga", "app", hidden)
		}, "riga"},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Put(fleettest.Giving(shop, "oslo"), fleettest.ObjectOf(shop, fleettest.ProfileKey("app")))
			c.arrange(w, w.JobOf(shop, "app", "a"))
			told := func(folds []*fold.Fleet) string {
				explanation, err := fleettest.Ask(queries.Explain, contract.ExplanationQuery{Profile: fleettest.ProfileKey("app"), Cluster: fleettest.ClusterKey("oslo")}, folds...)
				w.OK(err)
				return strings.Join(append(allAnswers(0, folds...), string(wire.Canonical(explanation))), "\n")
			}
			if !strings.Contains(told(settled(w)), hidden) {
				t.Error("an admin is not told either")
			}
			if got := told(seenByShop(w)); strings.Contains(got, hidden) || !strings.Contains(got, c.want) {
				t.Errorf("want %q and nothing hidden in:\n%s", c.want, got)
			}
		})
	}
}

func TestATenantWithNoRoleRequestIsNotDone(t *testing.T) {
	w := fleettest.New(t)
	w.Put(fleettest.ObjectOf(shop, fleettest.ProfileKey("app")), fleettest.Object[api.Object](fleettest.ProfileKey("cni")))
	app := w.JobOf(shop, "app", "a")
	app.Revision = ""
	w.Add("oslo", app)
	ask := func(query contract.ProgressQuery) contract.Progress {
		answer, err := fleettest.Ask(queries.Progress, queries.ProgressQuery{ProgressQuery: query}, seenByShop(w)...)
		w.OK(err)
		return answer.Progress
	}
	for _, query := range []contract.ProgressQuery{{}, about(app.Profile)} {
		p := ask(query)
		fleettest.Same(t, outstanding(t, p), ": ClusterProfile app waits for a RoleRequest for tenant teams/shop, and reaches no cluster until then")
		fleettest.Same(t, p.Stuck, true)
	}
	fleettest.Same(t, ask(about(api.Key{Kind: api.KindConfigMap, Namespace: "teams", Name: "unused"})).Done, true)
	w.Put(fleettest.Giving(shop, "rome"))
	fleettest.Same(t, ask(contract.ProgressQuery{}).Done, true)

	// A cluster that is not the tenant's answers as one that does not exist.
	for _, cluster := range []string{"oslo", "nowhere"} {
		naming := fleettest.ObjectOf(shop, app.Profile).(*api.Profile)
		naming.Spec.ClusterRefs = api.ClusterReferences([]api.Key{fleettest.ClusterKey(cluster)})
		w.Put(naming)
		p := ask(about(app.Profile))
		fleettest.Same(t, outstanding(t, p), ": ClusterProfile app names SveltosCluster fleet/"+cluster+", which no RoleRequest gives the tenant")
		fleettest.Same(t, p.Done, false)
	}
}

func TestEachOwnerHasItsOwnListOfAChartsVersions(t *testing.T) {
	w, bank := fleettest.New(t), api.Tenant{Namespace: "teams", Name: "bank"}
	chart := fold.Chart{ChartID: wire.ChartID{Repository: charts, Name: "nginx"}, Version: "1.0.0"}
	list := func(owner api.Tenant, version string) {
		id := chart.ChartID
		id.Tenant = owner
		w.ChartListing(&wire.ChartListing{Chart: id, Versions: []string{version}, Gone: version == ""})
	}
	newest := func() string {
		f := settled(w)[0]
		return f.Desired.Newest(chart).NewestVersion + "," + f.Of(shop).Desired.Newest(chart).NewestVersion + "," + f.Of(bank).Desired.Newest(chart).NewestVersion
	}
	list(api.Tenant{}, "2.0.0")
	fleettest.Same(t, newest(), "2.0.0,,")
	list(shop, "3.0.0")
	fleettest.Same(t, newest(), "2.0.0,3.0.0,")
	list(api.Tenant{}, "")
	fleettest.Same(t, newest(), "3.0.0,3.0.0,")
}
