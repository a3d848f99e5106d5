package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

func syncOf(name, kind, repository string, spec ...string) string {
	return document("tender.dev/v1", "FleetSync", "name: "+name, append(spec, "sourceRef: {kind: "+kind+", name: "+repository+"}"))
}

// syncNow has the repository fleet fetched, waits for all that follows, and returns the FleetSync of the same name.
func (f *fleet) syncNow(reason string, message ...string) api.FleetSync {
	f.t.Helper()
	f.run("annotate", "gitrepository", "fleet", "polled=yes")
	f.run("annotate", "gitrepository", "fleet", "polled-")
	f.wait()
	return f.wantSync("fleet", reason, message...)
}

func (f *fleet) wantSync(name, reason string, message ...string) api.FleetSync {
	f.t.Helper()
	sync := get[api.FleetSync](f, "fleetsync", name)
	if ready := sync.Ready(); ready.Reason != reason {
		f.t.Fatalf("FleetSync %s is %s, want %s: %s", name, ready.Reason, reason, ready.Message)
	}
	f.mentions(sync.Ready().Message, message...)
	return sync
}

func TestFleetSyncTakesEachCommitWholeOrNotAtAll(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.git("branch", "--move", "main")
	var down atomic.Bool
	url := f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "maintenance", http.StatusServiceUnavailable)
			return
		}
		repo.ServeHTTP(w, r)
	})).URL + sandbox.GitPath

	// A commit reaches the cluster as a document, as manifests, as a chart, and through a second GitRepository.
	version := func(v string) tree {
		files := chartFiles("fleet/chart", v)
		files["fleet/inline.yaml"] = addon("inline", v, everywhere)
		files["fleet/manifests/own.yaml"], files["other/twin.yaml"] = configMap("own", v), configMap("twin", v)
		return files
	}
	all := func(v string) values { return values{"inline": v, "own": v, "twin": v, "chart": v} }
	files := version("v1")
	files["fleet/README.md"] = "# The fleet"
	files["fleet/web.yaml"] = join(
		fluxSource("GitRepository", "twin", url+"/", "ref: {branch: main}", "interval: 1h"),
		profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: fleet, path: fleet/manifests}, {kind: GitRepository, name: twin, path: other}]",
			helmCharts(release{name: "chart", repository: "gitrepository://default/fleet/fleet/chart"})))
	first := repo.commit(files)
	f.apply(fluxSource("GitRepository", "fleet", url, "ref: {name: HEAD}", "interval: 1h"), syncOf("fleet", "GitRepository", "fleet", "path: fleet"))
	f.wait()
	status := f.wantSync("fleet", api.ReasonSynced).Status
	equal(f, "revision", status.Applied.Revision, "main@sha1:"+first)
	equal(f, "skipped", status.Skipped, []string{"fleet/README.md", "fleet/chart/", "fleet/manifests/"})
	c.want(all("v1"))

	repo.commit(version("v2"))
	repo.git("commit", "--amend", "--author=Platform Team <team@example.com>", "--message=Raise all")
	second := f.syncNow(api.ReasonSynced).Status.Applied
	c.want(all("v2"))
	f.mentions(f.run("history", "inline"), "git/Platform Team", second.Hash()[len("sha1:"):][:7]+": Raise all")
	f.mentions(f.run("audit", "--action", "commit", "--limit", "1", "-o", "wide"), "FleetSync default/fleet", "inline configured", second.Hash())
	var past contract.Versions
	f.must(json.Unmarshal([]byte(f.run("history", "web", "-o", "json")), &past))
	equal(f, "the change of the new content", past.Items[len(past.Items)-1].Change, second.Change)
	f.mentions(f.fail(addon("inline", "x"), "apply", "-f", "-"), "belongs to FleetSync default/fleet, so change fleet/inline.yaml")
	f.mentions(f.try("", "rollback", "inline").String(), "belongs to FleetSync default/fleet", "commit this", `value: "v1"`)

	files = version("v3")
	files["fleet/bad.yaml"] = profile("bad", "dependOn: [web]")
	repo.commit(files)
	refused := f.syncNow(api.ReasonCommitRefused, "fleet/bad.yaml:5: ClusterProfile bad: spec.dependOn").Status
	c.want(all("v2"))

	// A new leader, which has only the store, comes to the same verdict and writes nothing.
	restarted := f.restart()
	f.mentions(f.run("retry"), "1 FleetSync")
	f.wait()
	equal(f, "status after a restart", f.wantSync("fleet", api.ReasonCommitRefused).Status, refused)
	c.wantNoWrites(restarted)

	down.Store(true)
	f.run("retry")
	f.eventually(func() error { return missing(f.run("get", "fleetsyncs"), api.ReasonFetchFailed) })
	c.want(all("v2"))
	down.Store(false)

	// A force-push also drops a profile.
	repo.git("reset", "--hard", first)
	repo.git("rm", "fleet/inline.yaml")
	repo.commit(nil)
	f.syncNow(api.ReasonSynced)
	left := values{"own": "v1", "twin": "v1", "chart": "v1"}
	c.want(left)

	f.run("delete", "fleetsync", "fleet", "--wait", timeoutFlag())
	c.want(left)
	f.withdraw("web")
	c.want(values{})
}

func TestFleetSyncsHoldEachOtherAndFollowTreesAndArtifacts(t *testing.T) {
	f := newFleet(t)
	repo, registry := f.newGit(), sandbox.NewRegistry()
	_, err := registry.PushFiles("base", "latest", tree{"a.yaml": source("packed")})
	f.must(err)
	syncs := func(teamPath string) string {
		return join(syncOf("team", "GitRepository", "fleet", "path: "+teamPath, "objects: {kinds: [ConfigMap], namespaces: [default]}"),
			fluxSource("OCIRepository", "base", f.serveHTTP(registry).oci("base"), "insecure: true"), syncOf("base", "OCIRepository", "base", "deletionPolicy: Delete"))
	}
	stored := func() []string { return strings.Fields(f.run("get", "configmaps", "-o", "name")) }
	repo.commit(tree{
		"fleet/syncs.yaml":        syncs("team"),
		"team/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: team-",
		"team/a.yaml":             source("a", "in: git"),
	})
	f.apply(source("team-a", "by: hand"), fluxSource("GitRepository", "fleet", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 1h"), syncOf("fleet", "GitRepository", "fleet", "path: fleet"))
	f.wait()
	f.wantSync("fleet", api.ReasonCommitRefused, "team/a.yaml:1: ConfigMap default/team-a: was applied by hand")

	// The commit is judged again, with no fetch, when what is in its way goes.
	downloads := repo.Downloads()
	f.run("delete", "configmap", "team-a")
	f.eventually(func() error { return missing(strings.Join(stored(), " "), "packed", "team-a") })
	equal(f, "downloads", repo.Downloads(), downloads)
	uid := get[corev1.ConfigMap](f, "configmap", "team-a").UID

	// One commit moves a folder, and changes the path that leads to it.
	repo.git("mv", "team", "teams")
	repo.commit(tree{"fleet/syncs.yaml": strings.Split(syncs("teams"), "---")[0]})
	applied := f.syncNow(api.ReasonSynced).Status.Applied
	equal(f, "the team's commit", f.wantSync("team", api.ReasonSynced).Status.Applied, applied)
	equal(f, "ConfigMaps", stored(), []string{"configmap/team-a"})
	equal(f, "UID", get[corev1.ConfigMap](f, "configmap", "team-a").UID, uid)

	f.run("delete", "fleetsync", "fleet", "--with-objects")
	equal(f, "ConfigMaps and FleetSyncs", f.run("get", "configmaps,fleetsyncs", "-o", "name"), "")
}

func TestFleetSyncGivesAPromotionOneRunAndConsentsToNothing(t *testing.T) {
	f := newFleet(t, "--removal-limit=0")
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	repo := f.newGit()
	version := func(v string) tree {
		return tree{"fleet/web.yaml": webContent(v), "manifests/own.yaml": configMap("own", v)}
	}
	files := version("v1")
	files["fleet/promotion.yaml"] = promotion("policyRefs: [{kind: ConfigMap, name: web}, {kind: GitRepository, name: fleet, path: manifests}]", twoStages(manualGate))
	repo.commit(files)
	f.apply(fluxSource("GitRepository", "fleet", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 1s"), syncOf("fleet", "GitRepository", "fleet", "path: fleet"))
	staging.await(values{"web": "v1", "own": "v1"})
	f.awaitStep(1, "staging", api.StageAwaitingApproval)
	f.promote()
	production.want(values{"web": "v1", "own": "v1"})

	// A restored store knows who owns what, and takes the commit that has come since.
	file := f.backUp()
	f.loseStore()
	repo.commit(version("v2"))
	f.start()
	f.run("restore", file)
	f.awaitStep(2, "staging", api.StageAwaitingApproval)
	staging.want(values{"web": "v2", "own": "v2"})
	production.want(values{"web": "v1", "own": "v1"})
	f.promote()
	f.wantRuns(api.RunCompleted, api.RunCompleted)

	repo.git("rm", "fleet/promotion.yaml")
	repo.commit(nil)
	f.awaitNotice("removal.held", "2 clusters")
	production.want(values{"web": "v2", "own": "v2"})
	f.run("approve")
	production.await(values{})
}

func TestFleetSyncDeletesNothingThatHasOnlyMoved(t *testing.T) {
	f := newFleet(t)
	repo := f.newGit()
	url := f.serveHTTP(repo).URL + sandbox.GitPath
	other := func(spec ...string) string {
		return fluxSource("GitRepository", "other", url, append(spec, "interval: 1h")...)
	}
	wantStored := func(names ...string) {
		t.Helper()
		f.mentions(f.run("get", "configmaps", "-o", "name"), names...)
	}
	first := repo.commit(tree{"x/a.yaml": source("a"), "x/moved.yaml": source("moved"), "x/sub/b.yaml": source("inside"), "z/c.yaml": source("c")})
	f.apply(fluxSource("GitRepository", "fleet", url, "interval: 1h"), syncOf("fleet", "GitRepository", "fleet", "path: x"), other(), syncOf("other", "GitRepository", "other", "path: z"))
	f.wait()

	repo.git("rm", "-r", "x/sub")
	repo.git("update-index", "--add", "--cacheinfo", "160000,"+first+",x/sub")
	repo.git("commit", "--message=Make a submodule")
	f.syncNow(api.ReasonCommitRefused, "ConfigMap default/inside: would be deleted, since x/sub is not read")
	repo.git("reset", "--hard", first)

	// The FleetSync that an object moves to cannot fetch the commit.
	f.apply(other("secretRef: {name: none}"))
	repo.git("mv", "x/moved.yaml", "z/")
	repo.commit(nil)
	f.syncNow(api.ReasonCommitRefused, "it has moved to z/moved.yaml, and FleetSync default/other cannot take this commit")
	wantStored("moved", "inside")
	f.apply(other())
	f.wait()
	equal(f, "objects of the other", f.wantSync("other", api.ReasonSynced).Status.Objects, 2)

	// A refusal ends with the FleetSync that has caused it.
	repo.git("rm", "-r", "z")
	repo.commit(tree{"x/new.yaml": source("new")})
	f.syncNow(api.ReasonCommitRefused, `no folder "z"`)
	f.run("delete", "fleetsync", "other")
	f.eventually(func() error { return missing(f.run("get", "fleetsyncs"), api.ReasonSynced) })
	wantStored("moved", "inside", "new")
}
