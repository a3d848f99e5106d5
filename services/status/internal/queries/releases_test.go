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

const charts = "https://charts.invalid"

// wanting is a job with the release web/app, whose chart has the digest "wanted".
func wanting(w *fleettest.World, profile string, origin contract.ChartOrigin) wire.Job {
	revision := &wire.Revision{Units: []wire.Unit{{ID: fleettest.UnitID("web/app"), Digest: "wanted", Release: &wire.Release{Chart: "wanted", Origin: origin}}}}
	w.Revisions[wire.DigestOf(revision)] = revision
	return wire.Job{Profile: fleettest.ProfileKey(profile), Generation: 1, Change: 1, Revision: wire.DigestOf(revision)}
}

func run(w *fleettest.World, cluster, profile string, running *wire.ReleaseState) {
	o := fleettest.OutcomeOf(cluster, profile, "web/app", api.StateProvisioned)
	o.Release = running
	w.Outcome(o)
}

func TestWhatAReleaseIsSaidToRun(t *testing.T) {
	nginx := contract.ChartOrigin{URL: charts + "/", Repository: "team", Name: "team/nginx", Version: "1.1.0"}
	elsewhere := &contract.ChartOrigin{URL: "https://old.invalid", Name: "nginx", Version: "1.0.0"}
	listed := wire.ChartListing{Versions: []string{"1.0.3", "1.1.0"}, Listed: fleettest.Now}
	failed := wire.ChartListing{Versions: listed.Versions, Listed: fleettest.Now, Failure: "503"}
	for name, c := range map[string]struct {
		wanted  contract.ChartOrigin
		running *wire.ReleaseState
		listing wire.ChartListing
		want    string
	}{
		"as wanted":                             {nginx, &wire.ReleaseState{Chart: "wanted", Version: "1.1.0", AppVersion: "9"}, listed, "nginx " + charts + " 1.1.0 9 UpToDate 1.1.0 1.1.0"},
		"a failed first install":                {nginx, nil, listed, ""},
		"a failed upgrade, in an older record":  {nginx, &wire.ReleaseState{Version: "1.0.0"}, listed, "nginx " + charts + " 1.0.0 Outdated 1.0.3 1.1.0 wants 1.1.0"},
		"a failed move to another repository":   {nginx, &wire.ReleaseState{Name: "nginx", Version: "1.0.0", Origin: elsewhere}, listed, "nginx https://old.invalid 1.0.0 Unknown wants 1.1.0"},
		"a move to a mirror":                    {nginx, &wire.ReleaseState{Chart: "wanted", Version: "1.1.0", Origin: elsewhere}, listed, "nginx " + charts + " 1.1.0 UpToDate 1.1.0 1.1.0"},
		"another chart, installed by hand":      {nginx, &wire.ReleaseState{Name: "caddy", Version: "1.0.0"}, listed, "caddy 1.0.0 Unknown wants nginx 1.1.0"},
		"a failed check calls nothing new":      {nginx, &wire.ReleaseState{Chart: "wanted", Version: "1.1.0"}, failed, "nginx " + charts + " 1.1.0 Unknown"},
		"and forgets nothing newer":             {nginx, &wire.ReleaseState{Version: "1.0.3"}, failed, "nginx " + charts + " 1.0.3 Outdated 1.0.3 1.1.0 wants 1.1.0"},
		"a tag that is not the chart's version": {nginx, &wire.ReleaseState{Chart: "wanted", Version: "v1.1.0"}, listed, "nginx " + charts + " v1.1.0 UpToDate v1.1.0 v1.1.0"},
		"no listing":                            {nginx, &wire.ReleaseState{Version: "1.1.0"}, wire.ChartListing{Gone: true}, "nginx " + charts + " 1.1.0 Unknown"},
		"no version among the tags":             {nginx, &wire.ReleaseState{Version: "1.1.0"}, wire.ChartListing{}, "nginx " + charts + " 1.1.0 Unknown"},
		"no semantic version":                   {nginx, &wire.ReleaseState{Version: "7"}, listed, "nginx " + charts + " 7 Unknown wants 1.1.0"},
		"a folder": {
			contract.ChartOrigin{URL: "gitrepository://ns/git/dir"}, &wire.ReleaseState{Name: "nginx", Version: "1.0.0"}, listed, "nginx gitrepository://ns/git/dir 1.0.0 Unknown",
		},
		"a folder from a Secret": {contract.ChartOrigin{URL: "***"}, &wire.ReleaseState{Name: "nginx", Version: "1.0.0", AppVersion: "9"}, listed, "*** *** 1.0.0 Unknown"},
		"a name from a Secret": {
			contract.ChartOrigin{URL: charts, Name: "***", Version: "1.0.0"}, &wire.ReleaseState{Name: "nginx", Version: "1.0.0"}, listed, "*** " + charts + " 1.0.0 Unknown",
		},
		"a version that once came from a Secret": {
			nginx, &wire.ReleaseState{Version: "1.0.0", AppVersion: "9", Origin: &contract.ChartOrigin{URL: charts, Name: "nginx", Version: "***"}}, listed,
			"nginx " + charts + " *** Unknown wants 1.1.0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			c.listing.Chart = wire.ChartID{Repository: charts, Name: "nginx"}
			w.ChartListing(&c.listing)
			w.Add("oslo", wanting(w, "app", c.wanted))
			run(w, "oslo", "app", c.running)
			page, err := fleettest.Ask(queries.ClusterReleases, contract.ClusterReleasesQuery{}, settled(w)...)
			w.OK(err)
			var got string
			for _, r := range page.Items {
				got += fmt.Sprintln(r.Chart, r.Repository, r.Version, r.AppVersion, r.VersionState, r.NewestPatch, r.NewestVersion)
				if r.Wanted != "" {
					got += "wants " + r.Wanted
				}
				fleettest.Same(t, r.Message == "", r.VersionState != contract.VersionUnknown && c.listing.Failure == "")
			}
			fleettest.Same(t, strings.Join(strings.Fields(got), " "), c.want)
		})
	}
}

func TestReleasesAddUpOverAnyDivision(t *testing.T) {
	w, parts := fleettest.NewDivided(t, 3, func(partition int) int { return partition % 3 })
	w.ChartListing(&wire.ChartListing{Chart: wire.ChartID{Repository: charts, Name: "nginx"}, Versions: []string{"1.10.0"}, Listed: fleettest.Now})
	nginx := contract.ChartOrigin{URL: charts, Name: "nginx", Version: "1.10.0"}
	for i := range 30 {
		name := fmt.Sprintf("c%02d", i)
		w.Add(name, wanting(w, "app", nginx), wanting(w, "copy", nginx))
		run(w, name, "app", &wire.ReleaseState{Version: "1.10.0"})
		run(w, name, "copy", &wire.ReleaseState{Version: []string{"1.9.0", "1.10.0", "1.10.0"}[i%3]})
	}
	w.Remove(fleettest.ClusterKey("c29"))
	for filter, want := range map[contract.ReleaseFilter]string{
		{}:                                     "1.10.0 29 48 2 c00, 1.9.0 10 10 1 c00",
		{Outdated: true}:                       "1.9.0 10 10 1 c00",
		{Selector: "name in (c04,c06)"}:        "1.10.0 2 3 2 c04, 1.9.0 1 1 1 c06",
		{Cluster: fleettest.ClusterKey("c05")}: "1.10.0 1 2 2 c05",
		{Chart: "nginx", Version: "1.9.0"}:     "1.9.0 10 10 1 c00",
		{Repository: "https://other.invalid"}:  "",
	} {
		answer, err := fleettest.Ask(queries.Releases, contract.ReleasesQuery{ReleaseFilter: filter}, settled(parts...)...)
		w.OK(err)
		var got []string
		releases := 0
		for _, g := range answer.Items {
			got = append(got, fmt.Sprintf("%s %d %d %d %s", g.Version, g.ClusterCount, g.ReleaseCount, g.ProfileCount, g.Clusters[0].Name))
			releases += g.ReleaseCount
		}
		fleettest.Same(t, strings.Join(got, ", "), want)

		query := contract.ClusterReleasesQuery{ReleaseFilter: filter, Limit: 4}
		for more := true; more; more = query.Continue != "" {
			page, err := fleettest.Ask(queries.ClusterReleases, query, settled(parts...)...)
			w.OK(err)
			releases, query.Continue = releases-len(page.Items), page.Continue
		}
		fleettest.Same(t, releases, 0)
	}
	wantSameAnswers(t, 1, w, parts)
}

// BenchmarkReleases has 10,000 clusters with 50 releases.
func BenchmarkReleases(b *testing.B) {
	for _, values := range []string{"shared", "own"} {
		b.Run(values+" values", func(b *testing.B) {
			w := fleettest.New(b)
			var jobs []wire.Job
			for i := range 50 {
				jobs = append(jobs, wanting(w, fmt.Sprint("p", i), contract.ChartOrigin{URL: charts, Name: fmt.Sprint("chart", i), Version: "1.0.0"}))
			}
			for i := range 10_000 {
				name, state := fmt.Sprint("c", i), &wire.ReleaseState{Chart: "wanted", Version: "1.0.0"}
				if values == "own" {
					state.Values = api.Digest(name)
				}
				w.Add(name, jobs...)
				for _, job := range jobs {
					run(w, name, job.Profile.Name, state)
				}
			}
			w.Settle()
			for b.Loop() {
				_, err := fleettest.Ask(queries.Releases, contract.ReleasesQuery{}, w.Fleet)
				w.OK(err)
			}
		})
	}
}
