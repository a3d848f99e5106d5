package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

// awaitReleases waits for the rows of tender get releases, each as "CHART VERSION CLUSTERS STATE PATCH NEWEST", in any order.
func (f *fleet) awaitReleases(want ...string) {
	f.t.Helper()
	f.eventually(func() error {
		var got []string
		for _, g := range list[contract.ReleaseGroup](f, "releases") {
			got = append(got, strings.TrimSpace(fmt.Sprintln(g.Chart, g.Version, g.ClusterCount, g.VersionState, g.NewestPatch, g.NewestVersion)))
		}
		all := "|" + strings.Join(got, "|") + "|"
		for _, row := range want {
			if !strings.Contains(all, "|"+row+"|") {
				return fmt.Errorf("want %q among the releases %s", row, all)
			}
		}
		return unless(len(got) == len(want), "want %d rows of releases, got %s", len(want), all)
	})
}

func TestReleasesSayWhatRunsAndWhatIsNewer(t *testing.T) {
	f := newFleet(t)
	a := f.addCluster("a", bare)
	f.addCluster("b", spare, "--label", "zone=b")
	f.must(f.repo.Publish(suite.app.At("1.0.1"), suite.app.At("v1.1.0"), suite.app.At("2.0.0-rc.1"), suite.app.At("0.7.31337")))
	f.publish("other", map[string]string{"templates/a.yaml": `{{ fail "broken" }}`})
	registry := sandbox.NewRegistry()
	for _, version := range []string{"3.0.0+up4", "3.0.0+up10"} {
		f.must(registry.PushChart("charts", suite.app.At(version)))
		f.must(registry.PushChart("later", suite.app.At(version)))
	}
	_, err := registry.PushFiles("charts/app", "20260301", tree{"note": "no version"})
	f.must(err)
	var lists atomic.Int64
	oci := f.serveHTTP(behindPassword(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "charts/app/tags/list") {
			lists.Add(1)
		}
		registry.ServeHTTP(w, r)
	})))
	const login = "registryCredentialsConfig: {plainHTTP: true, credentials: {name: login}}"
	git := f.newGit()
	git.commit(chartFiles("chart", "one"))
	f.deploy(credentials("login", "username", "ann", "password", sitePassword, "version", "0.7.31337"),
		fluxSource("GitRepository", "platform", f.serveHTTP(git).URL+sandbox.GitPath),
		chartProfile(release{name: "web", repository: f.repo.URL() + "?token=" + sitePassword}),
		chartProfile(release{name: "tagged", repository: oci.oci("charts"), version: "3.0.0+up4", more: login}),
		chartProfile(release{name: "folder", repository: "gitrepository://default/platform/chart"}),
		chartProfile(release{name: "hidden", version: `{{ getField "login" "data.version" | b64dec }}`},
			"templateResourceRefs: [{identifier: login, resource: {apiVersion: v1, kind: Secret, namespace: default, name: login}}]"))
	const web, tagged, folder, hidden = "app 1.0.0 2 Outdated 1.0.1 v1.1.0", "app 3.0.0+up4 2 Outdated 3.0.0+up10 3.0.0+up10", "inner 1.0.0 2 Unknown", "app *** 2 Unknown"
	f.awaitReleases(web, tagged, folder, hidden)
	summary := a.summary("web").HelmReleaseSummaries[0]
	equal(f, "the summary's newer versions", summary.LatestPatchVersion+" "+summary.LatestVersion, "1.0.1 v1.1.0")
	equal(f, "the summary has the time of the check", summary.LastCheckedTime.IsZero(), false)
	// One for each of the two addresses, by the fetch of its chart.
	equal(f, "fetches of the index", f.repo.Requests(sandbox.IndexFile), 2)

	outdated := f.try("", "get", "releases", "--outdated", "-l", "zone=b")
	f.mentions(outdated.String(), "3.0.0+up4", "v1.1.0", "2 versions could not be compared")
	f.omits(outdated.stdout, "inner")
	viewer := []string{"--server", f.server.HTTP, "--token", strings.TrimSpace(f.run("token", "create", "wall", "--role=viewer"))}
	for _, command := range []string{"releases -o wide", "releases -o yaml", "releases --cluster a -o json", "clustersummaries,clusterconfigurations -o json"} {
		f.omits(f.run(append(strings.Fields("get "+command), viewer...)...), sitePassword, "31337")
	}

	// A failed upgrade, even to another chart, still runs what it ran.
	f.apply(chartProfile(release{name: "web", chart: "other"}), chartProfile(release{name: "spare"}))
	a.awaitUnit("web", releaseUnit("web"), api.StateFailed, "broken")
	a.awaitUnit("spare", releaseUnit("spare"), api.StateProvisioned)
	f.awaitReleases(web, tagged, folder, hidden)
	running := list[contract.ClusterRelease](f, "releases", "app", "1.0.0", "--cluster", "a")
	equal(f, "the failed upgrade", fmt.Sprintln(running[len(running)-1].Release, running[len(running)-1].Wanted), f.expand("$NS/web other 1.0.0\n"))

	// The check of the new chart shows that the new planner has looked at all of them.
	f.restart()
	indexes := f.repo.Requests(sandbox.IndexFile)
	f.deploy(chartProfile(release{name: "later", repository: oci.oci("later"), version: "3.0.0+up10", more: login}))
	const later = "app 3.0.0+up10 2 UpToDate 3.0.0+up10 3.0.0+up10"
	f.awaitReleases(web, tagged, folder, hidden, later)
	equal(f, "fetches of the index after a restart", f.repo.Requests(sandbox.IndexFile), indexes)
	equal(f, "lists of tags", lists.Load(), 1)

	// Later checks find news and failures, and deploy nothing.
	f.withdraw("web")
	f.flags = append(f.flags, "--chart-check-interval=500ms")
	before := f.restart()
	f.must(f.repo.Publish(suite.app.At("1.0.2")))
	oci.Close()
	f.awaitReleases("app 1.0.0 2 Outdated 1.0.2 v1.1.0", tagged, folder, hidden, "app 3.0.0+up10 2 Unknown")
	f.mentions(f.run("get", "releases"), "the last check has failed")
	equal(f, "the time of a check that tells nothing", a.summary("later").HelmReleaseSummaries[0].LastCheckedTime.Time, time.Time{})
	a.wantNoWrites(before)

	f.repo.SetHanging(true)
	f.flags = append(f.flags, "--fetch-timeout=300ms")
	f.restart()
	f.eventually(func() error { return missing(f.run("get", "releases"), "has not answered in time") })

	f.flags = append(f.flags, "--fetch-timeout=1m", "--chart-check-interval=0")
	f.restart()
	f.awaitReleases("app 1.0.0 2 Unknown", "app 3.0.0+up4 2 Unknown", folder, hidden, "app 3.0.0+up10 2 Unknown")
}

func TestHistoryDiffShowsWhatEachVersionChanged(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.must(f.repo.Publish(suite.app.At("1.1.0")))
	git := f.newGit()
	first := git.commit(tree{"a.yaml": configMap("git", "1")})
	web := func(version, from string) string {
		return chartProfile(release{name: "web", repository: strings.Replace(f.repo.URL(), "://", "://ann:Zq8Lc@", 1), version: version, more: "valuesFrom: [{kind: Secret, name: login}]"},
			"policyRefs: [{kind: ConfigMap, namespace: default, name: "+from+"}, {kind: GitRepository, name: platform}]")
	}
	platform := func(spec ...string) string {
		return fluxSource("GitRepository", "platform", f.serveHTTP(git).URL+sandbox.GitPath, append(spec, "interval: 1s")...)
	}
	plain := func(name, value string) string { return source(name, configMap("plain", value)) }
	f.deploy(platform(), plain("one", "red"), plain("two", "green"), secretSource("login", "value: Zq8La"), web("1.0.0", "one"))
	f.deploy(plain("one", "blue"), secretSource("login", "value: Zq8Lb"))
	second := git.commit(tree{"a.yaml": configMap("git", "2")})
	c.await(values{"git": "2", "plain": "blue", "web": "Zq8Lb"})
	f.deploy(web("1.x", "two"))
	// The profile reads this no more, so the edit belongs to none of its versions.
	f.apply(plain("one", "unread"))
	git.git("branch", "old", first)
	f.deploy(platform("ref: {branch: old}"))
	f.restart()

	diffs := func(flags ...string) (lines []string) {
		var answer contract.HistoryDiff
		f.must(json.Unmarshal([]byte(f.run(append([]string{"history", "web", "--diff", "-o", "json"}, flags...)...)), &answer))
		for _, step := range answer.Items {
			for _, difference := range step.Differences {
				lines = append(lines, fmt.Sprintf("%d-%d %s: %s", step.From, step.To, difference.Name, difference.Summary))
			}
		}
		return lines
	}
	equal(f, "the differences", diffs(), []string{
		"1-2 ConfigMap default/one: changed",
		"1-2 Secret default/login: changed",
		"2-3 GitRepository default/platform: from master@sha1:" + first + " to master@sha1:" + second,
		"3-4 spec: changed",
		"3-4 ConfigMap default/one: no longer used",
		"3-4 ConfigMap default/two: now used",
		"3-4 chart app from " + f.repo.URL() + ": from 1.0.0 to 1.1.0",
		"4-5 GitRepository default/platform: changed",
		"4-5 GitRepository default/platform: from master@sha1:" + second + " to old@sha1:" + first,
	})
	shown := f.run("history", "web", "--diff")
	f.mentions(shown, "Version 1 to 2, ", `-    data: {value: "red"}`, `+    data: {value: "blue"}`, "+  chartVersion: 1.x")
	f.omits(shown, "Zq8L", base64.StdEncoding.EncodeToString([]byte("value: Zq8")[:9]), "unread")
	f.mentions(f.fail("", "history", "web", "--from=9"), "has no version 9; those from 1 to 5 are kept")

	f.run("rollback", "web", "--to=1")
	equal(f, "the differences of a rollback from its original", diffs("--from=1"), nil)
}
