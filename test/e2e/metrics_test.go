package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// scrape reads /metrics with no token, and returns each series' value by its name and labels.
func (f *fleet) scrape(server *sandbox.Server) map[string]float64 {
	f.t.Helper()
	response, err := http.Get(server.HTTP + "/metrics")
	f.must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	f.must(err)
	equal(f, "status of /metrics", response.StatusCode, http.StatusOK)
	series := map[string]float64{}
	for _, line := range regexp.MustCompile(`(?m)^(\w.*) (\S+)$`).FindAllStringSubmatch(string(page), -1) {
		series[line[1]], err = strconv.ParseFloat(line[2], 64)
		f.must(err)
	}
	return series
}

// awaitMetrics returns a scrape from after the one that has the values, since a scrape is no snapshot.
func (f *fleet) awaitMetrics(server *sandbox.Server, want map[string]float64) map[string]float64 {
	f.t.Helper()
	f.eventually(func() error {
		series := f.scrape(server)
		for name, value := range want {
			if got, has := series[name]; !has || got != value {
				return unless(false, "%s: got %v (present: %v), want %v", name, got, has, value)
			}
		}
		return nil
	})
	return f.scrape(server)
}

// monitoringQueries returns the expressions of the alert rules and of the dashboard.
func (f *fleet) monitoringQueries() (queries []string) {
	f.t.Helper()
	type query struct{ Expr string }
	var files struct {
		Groups []struct{ Rules []query }
		Panels []struct{ Targets []query }
	}
	rules, err := os.ReadFile("../../deploy/monitoring/alerts.yaml")
	f.must(err)
	f.must(yaml.Unmarshal(rules, &files))
	dashboard, err := os.ReadFile("../../deploy/monitoring/dashboard.json")
	f.must(err)
	f.must(json.Unmarshal(dashboard, &files))
	all := files.Groups[0].Rules
	for _, panel := range files.Panels {
		all = append(all, panel.Targets...)
	}
	for _, each := range all {
		queries = append(queries, each.Expr)
	}
	return queries
}

// lacking lists the metrics, labels and exact label values that a query names and that no series has.
func lacking(query string, series map[string]float64) (absent []string) {
	has := func(metric, part string) {
		for name := range series {
			if (name == metric || strings.HasPrefix(name, metric+"{")) && strings.Contains(strings.Replace(name, "{", ",", 1), part) {
				return
			}
		}
		absent = append(absent, metric+part)
	}
	label := regexp.MustCompile(`(\w+)(?:=~"[^"]*"|=("[^"]*"))?`)
	for _, use := range regexp.MustCompile(`(?:by \(([^)]*)\) \((?:\w+\()*)?((?:tender|go|process)_\w+)(?:\{([^}]*)\})?`).FindAllStringSubmatch(query, -1) {
		has(use[2], "")
		for _, named := range label.FindAllStringSubmatch(use[1]+","+use[3], -1) {
			// Prometheus adds these two.
			if named[1] != "job" && named[1] != "instance" {
				has(use[2], ","+named[1]+"="+named[2])
			}
		}
	}
	return absent
}

func TestMetricsTellOfTheFleet(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	f.run("token", "create", "wall", "--role", "viewer", "--expires", "90d")
	f.deploy(addon("web", "1", everywhere, driftMode), chartProfile(release{name: "unready", values: "{gate: never}"}))
	f.apply(chartProfile(release{name: "broken", values: "{fail: never}"}, "maxConsecutiveFailures: 3"), chartProfile(release{name: "refused", values: "{port: 70000}"}, "maxConsecutiveFailures: 3"),
		addon("behind", "1", everywhere, dependsOn("refused")))
	c.awaitUnit("refused", releaseUnit("refused"), api.StateFailed, "maximum")
	c.awaitSummary("broken", func(s summary) error {
		return unless(s.feature(api.FeatureHelm).Status == api.FeatureFailedNonRetriable, "it is still being tried: %+v", s.Units)
	})
	c.setValue("web", "edited")
	series := f.awaitMetrics(f.server, map[string]float64{
		`tender_units{state="Provisioned"}`: 2, `tender_units{state="Failed"}`: 2, `tender_units{state="Blocked"}`: 1, `tender_units{state="Pending"}`: 0,
		`tender_backlog_units{shard="default"}`: 3, `tender_units_by_health{health="NotReady"}`: 1, `tender_clusters{phase="Failed"}`: 1,
		`tender_change_to_provisioned_seconds_count`: 2, `tender_unit_attempts_total{state="Provisioned"}`: 2, `tender_drift_repairs_total`: 1,
		`tender_lease_changes_total{event="lost"}`: 0, `tender_clusters_served`: 1, `tender_events_queued`: 0,
	})
	equal(f, "retries", series["tender_unit_retries_total"], series[`tender_unit_attempts_total{state="Failed"}`]-2)
	equal(f, "refused writes", int(series[`tender_cluster_requests_total{code="422",method="PATCH"}`]), len(c.writes().Where(func(r sandbox.Request) bool { return r.Code == 422 })))
	for name := range series {
		f.omits(name, "cluster=")
	}

	equal(f, "what a wrong query lacks", lacking(`max by (phase) (rate(tender_units{state="Lost"}[5m])) + tender_unit`, series),
		[]string{"tender_units,phase=", `tender_units,state="Lost"`, "tender_unit"})
	manual, err := os.ReadFile("../../docs/telemetry.md")
	f.must(err)
	for _, query := range f.monitoringQueries() {
		equal(f, "what the scrape lacks of "+query, lacking(query, series), nil)
	}
	for name := range series {
		if metric := regexp.MustCompile(`^(tender_\w+?)(_bucket|_sum|_count)?(\{|$)`).FindStringSubmatch(name); metric != nil && !strings.Contains(string(manual), "`"+metric[1]+"`") {
			t.Errorf("docs/telemetry.md lacks %s", metric[1])
		}
	}
}

func TestEveryServiceHasMetrics(t *testing.T) {
	f := newFleet(t, "--services=")
	servers := map[string]*sandbox.Server{}
	for _, service := range []string{"planner", "deployer", "status", "sharder", "gateway"} {
		servers[service] = f.serve(service, "--http=127.0.0.1:0", "--metrics-per-cluster")
		series := f.scrape(servers[service])
		equal(f, service+" has Go's metrics", series["go_goroutines"] > 0, true)
		equal(f, "what "+service+" lacks", lacking(`tender_service_info{service="`+service+`"}`, series), nil)
	}
	f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere))
	const attempts = `tender_unit_attempts_total{cluster="default/a",state="Provisioned"}`
	f.awaitMetrics(servers["deployer"], map[string]float64{attempts: 1, `tender_lease_changes_total{event="taken"}`: 1})

	f.run("delete", "sveltoscluster", "a", "--yes")
	for name := range f.awaitMetrics(servers["deployer"], map[string]float64{`tender_claim_changes_total{event="released"}`: 1}) {
		f.omits(name, "cluster=")
	}
}
