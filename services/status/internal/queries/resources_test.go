package queries_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// checkedFleet has a cluster that answers, one whose answer is stale, and one whose answer is a Secret's.
func checkedFleet(t *testing.T) *fleettest.World {
	w := fleettest.New(t)
	w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
	for _, cluster := range []string{"oslo", "riga", "rome"} {
		w.AddChecked(cluster)
	}
	web := wire.Found{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web", Health: api.StatusDegraded, Message: "0/1", Object: []byte(`{"a":1}`)}
	w.Tell("oslo", fleettest.Reachable, fleettest.FactOf(web, fleettest.Pod("api", api.StatusHealthy, "")))
	w.Tell("riga", fleettest.Unreachable, fleettest.FactOf(web))
	secret := fleettest.FactOf(wire.Found{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "tls", Health: api.StatusDegraded, Message: "hunter2", Object: []byte(`"hunter3"`)})
	secret.Finding.Confidential = true
	w.Tell("rome", fleettest.Reachable, secret)
	w.Settle()
	return w
}

func TestResourcesAreFilteredButNotWhatIsUnknown(t *testing.T) {
	w := checkedFleet(t)
	for _, c := range []struct {
		query contract.ResourcesQuery
		want  string
	}{
		{contract.ResourcesQuery{}, "oslo web api riga? web rome tls"},
		{contract.ResourcesQuery{Group: "Apps"}, "oslo web riga? web"},
		{contract.ResourcesQuery{Group: "core"}, "oslo api riga? rome tls"},
		{contract.ResourcesQuery{Kind: "pod"}, "oslo api riga?"},
		{contract.ResourcesQuery{Namespace: "web"}, "oslo api riga?"},
		{contract.ResourcesQuery{Failing: true, Cluster: "oslo"}, "oslo web"},
		{contract.ResourcesQuery{Selector: "name=rome"}, "rome tls"},
		{contract.ResourcesQuery{ClusterNamespace: "other"}, ""},
		{contract.ResourcesQuery{HealthCheck: "other"}, ""},
	} {
		answer, err := fleettest.Ask(queries.Resources, c.query, w.Fleet)
		w.OK(err)
		var words []string
		for _, report := range answer.Items {
			words = append(words, report.Cluster.Name)
			if report.Unknown != "" {
				words[len(words)-1] += "?"
			}
			for _, entry := range report.Resources {
				words = append(words, entry.Name)
			}
		}
		fleettest.Same(t, strings.Join(words, " "), c.want)
	}
}

func TestOnlyTheAdminsQuestionHasWhatComesFromASecret(t *testing.T) {
	w := checkedFleet(t)
	query := contract.ResourcesQuery{Full: true}
	public, err := fleettest.Ask(queries.Resources, query, w.Fleet)
	w.OK(err)
	whole, err := fleettest.Ask(queries.WithheldResources, query, w.Fleet)
	w.OK(err)
	fleettest.Same(t, []any{public.Items[0].Resources[0].Object, public.Items[2].Withheld}, []any{map[string]int{"a": 1}, 1})
	fleettest.Same(t, strings.Count(string(wire.Canonical(whole)), "hunter"), 2)
	checks := w.List(contract.ListQuery{Kind: api.KindClusterHealthCheck})
	fleettest.Same(t, strings.Count(string(wire.Canonical([]any{public, checks, w.Overview(api.Key{})})), "hunter"), 0)
}

func TestLargeReportsMakeShorterPagesAndNoneIsSkipped(t *testing.T) {
	w, parts := fleettest.NewDivided(t, 2, func(partition int) int { return partition % 2 })
	w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
	var want, got []string
	for i := range 12 {
		name := fmt.Sprintf("c%02d", i)
		want = append(want, name)
		w.AddChecked(name)
		w.Tell(name, fleettest.Reachable, fleettest.FactOf(fleettest.Pod("api", api.StatusHealthy, strings.Repeat("m", i%3<<20))))
	}
	pages := 0
	for query, more := (contract.ResourcesQuery{}), true; more; more = query.Continue != "" {
		page, err := fleettest.Ask(queries.Resources, query, settled(parts...)...)
		w.OK(err)
		for _, report := range page.Items {
			got = append(got, report.Cluster.Name)
		}
		query.Continue, pages = page.Continue, pages+1
	}
	fleettest.Same(t, []any{got, pages}, []any{want, 3})
}

func TestChecksInTheOverview(t *testing.T) {
	w := checkedFleet(t)
	wantFindings := func(want ...string) {
		t.Helper()
		var got []string
		for _, f := range w.Overview(api.Key{}).Findings {
			got = append(got, fmt.Sprint(f.Kind, " ", f.ClusterCount, " ", f.Message))
		}
		fleettest.Same(t, got, want)
	}
	for _, cluster := range []string{"oslo", "rome"} {
		w.Tell(cluster, fleettest.Reachable, fleettest.FactOf(fleettest.Pod("dns", api.StatusDegraded, "slow on "+cluster)))
	}
	wantFindings("Unreachable 1 refused", "CheckFailed 2 prod, HealthCheck:pods: Pod web/dns is Degraded: slow on <cluster>")
	w.Remove(fleettest.PodsKey)
	wantFindings("Unreachable 1 refused", "CheckUnknown 2 prod, HealthCheck:pods: HealthCheck pods does not exist")
	paused := fleettest.Check(api.LivenessHealthCheck)
	paused.Annotations = map[string]string{api.AnnotationPaused: "true"}
	w.Put(paused)
	wantFindings("Unreachable 1 refused")
}
