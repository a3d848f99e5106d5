package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// findings is the output of tender preflight -o json.
type findings struct {
	Clusters                                                  int
	Refusals, Unreachable, Failures, Conflicts, Writes, Notes []finding
	Unserved                                                  []unservedKind
	Adopted                                                   adopted
}

type (
	finding      struct{ Cluster, Profile, Action, Subject, Message string }
	adopted      struct{ Objects, Releases int }
	unservedKind struct {
		Kind    string
		Objects []string
	}
)

func (h *hub) preflight(flags ...string) result {
	h.f.t.Helper()
	return execute(h.preflightCommand(flags...), "")
}

// preflightCommand also fails the test if the command leaves a file behind.
func (h *hub) preflightCommand(flags ...string) *exec.Cmd {
	temporary := h.f.t.TempDir()
	h.f.t.Cleanup(func() {
		left, err := os.ReadDir(temporary)
		h.f.must(err)
		equal(h.f, fmt.Sprint("files left behind by preflight ", flags), len(left), 0)
	})
	cmd := h.f.tender.Command(h.f.t.Context(), append([]string{"preflight", "--kubeconfig", h.kubeconfigFile(), timeoutFlag()}, flags...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+temporary)
	return cmd
}

func (f *fleet) wantFindings(what string, got []finding, want ...string) {
	f.t.Helper()
	var lines []string
	for _, each := range got {
		line := strings.Join(strings.Fields(strings.Join([]string{each.Cluster, each.Profile, each.Action, each.Subject}, " ")), " ")
		lines = append(lines, strings.NewReplacer("SveltosCluster/default/", "", "ClusterProfile/", "", f.ns+"/", "").Replace(line))
	}
	equal(f, what, strings.Join(sorted(lines), "; "), strings.Join(sorted(want), "; "))
}

// sveltosServes gives profiles what Sveltos has on and beside them while it serves the cluster a.
func (h *hub) sveltosServes(profiles ...string) {
	h.f.t.Helper()
	h.do(slices.Concat([]string{"patch", "clusterprofile", "--type=merge", "-p", `{"metadata": {"finalizers": ["clusterprofilefinalizer.projectsveltos.io"]}}`}, profiles)...)
	var summaries []string
	for _, name := range profiles {
		summaries = append(summaries, document("config.projectsveltos.io/v1beta1", "ClusterSummary", fmt.Sprintf(
			"namespace: default, name: %[1]s-sveltos-a, finalizers: [clustersummaryfinalizer.projectsveltos.io], labels: {%s: %[1]s, %[3]s: a, %s: Sveltos}",
			name, api.LabelClusterProfileName, api.LabelClusterName, api.LabelClusterType,
		), []string{"clusterNamespace: default", "clusterName: a", "clusterType: Sveltos", "clusterProfileSpec: {tier: 100}"}))
	}
	h.apply(summaries...)
}

// startHub starts a management cluster on an API server of its own.
func (f *fleet) startHub(name string) (*hub, *sandbox.Sandbox) {
	f.t.Helper()
	box, err := sandbox.Start(f.t.Context(), sandbox.ClusterOptions{Name: name})
	f.must(err)
	f.t.Cleanup(func() { f.must(box.Close()) })
	h := &hub{cluster: &cluster{Cluster: box.Clusters[0], f: f, name: "management", user: f.ns + "-bridge"}}
	h.access, err = h.User(h.user)
	f.must(err)
	return h, box
}

// TestManagementClusterOfSveltos has stages that build on each other, on an API server of their own.
func TestManagementClusterOfSveltos(t *testing.T) {
	f := newStoppedFleet(t)
	h, _ := f.startHub("sveltos")
	f.mentions(h.preflight().stderr, "does not know the kind ClusterProfile")

	h.installCRDs()
	a := h.register("a", bare)
	preflightOfASoundFleet(f, h, a)
	preflightIsCutShort(f, h)
	preflightNamesEachObstacle(f, h, a)
	bridgeTakesOver(f, h, a)
	fluxArtifactsAreFollowed(f, h, a)
}

func preflightOfASoundFleet(f *fleet, h *hub, a *cluster) {
	a.sveltosInstalls("chart", suite.app, "--set", "value=web")
	a.sveltosWrites(a.sveltosMarked("web", configMap("kept", "web")), withLegacyLabels(a.sveltosMarked("web", configMap("legacy", "web"))))
	h.define("lib.projectsveltos.io/v1beta1", "Techsupport", "techsupports")
	h.define("lib.projectsveltos.io/v1beta1", "ReloaderReport", "reloaderreports")
	h.apply(
		source("web", configMap("kept", "web"), configMap("legacy", "web")),
		profile("web", everywhere, "maxUpdate: 1", policyRefs("web"), helmCharts(release{name: "chart", values: "value: web"})),
		source("loser", configMap("kept", "loser")), profile("loser", a.ref(), policyRefs("loser"), helmCharts(release{name: "chart", values: "value: loser"})),
		classifier("default-classifier", "{key: sveltos-agent, value: present}"),
		document("lib.projectsveltos.io/v1beta1", "ReloaderReport", "namespace: default, name: report", nil),
	)
	h.sveltosServes("web", "loser")

	r := h.preflight()
	equal(f, "exit code of:\n"+r.String(), r.code, 0)
	equal(f, "errors", r.stderr, "")
	f.mentions(r.stdout, "Conflicts:\n  cluster default/a, ClusterProfile loser: ", "ClusterProfile web is managing it",
		"Rehearsed 2 clusters: 0 writes would follow; 2 objects and 1 release would only get Tender's marks.")
}

func preflightIsCutShort(f *fleet, h *hub) {
	f.repo.SetHanging(true)
	defer f.repo.SetHanging(false)
	r := h.preflight("--timeout=1s")
	equal(f, "exit code after the timeout", r.code, 1)
	f.mentions(r.stdout, "the rehearsal was not over after 1s")

	asked, cmd := f.repo.Requests(sandbox.IndexFile), h.preflightCommand()
	f.must(cmd.Start())
	f.eventually(func() error { return unless(f.repo.Requests(sandbox.IndexFile) > asked, "no chart has been asked for") })
	f.must(cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // The exit code says more.
	equal(f, "exit code after an interrupt", cmd.ProcessState.ExitCode(), 130)
}

func classifier(name, label string) string {
	return document("lib.projectsveltos.io/v1beta1", "Classifier", "name: "+name, []string{"classifierLabels: [" + label + "]"})
}

func preflightNamesEachObstacle(f *fleet, h *hub, a *cluster) {
	const oldSecret, newSecret = "former-password", "present-password"
	a.sveltosInstalls("theirs", suite.app, "--set", "value=refused")
	a.sveltosInstalls("once", suite.app, "--set", "value=once", "--set", "dropped="+oldSecret)
	a.sveltosWrites(a.sveltosMarked("refused", configMap("held", "refused")), a.sveltosMarked("once", configMap("password", oldSecret)))
	b := h.register("b", spare, "paused: true", "activeWindow: {from: '0 0 29 2 *', to: '1 0 29 2 *'}",
		"tokenRequestRenewalOption: {renewTokenRequestInterval: 1h, saNamespace: default, saName: sveltos}")
	silent := f.newCluster("silent", spare)
	silent.access.Address = f.serveHTTP(newPage("no API server")).Listener.Addr().String()
	h.apply(silent.secret(), sveltosCluster("default", "silent"))
	h.do("annotate", "sveltoscluster", "b", api.AnnotationShardKey+"=north")
	h.apply(
		sveltosCluster("default", "lost"), document("lib.projectsveltos.io/v1beta1", "Techsupport", "namespace: default, name: logs", nil),
		profile("refused", a.ref(), "setRefs: [Not_A_Name]", policyRefs("refused"), helmCharts(release{name: "theirs", values: "value: refused"})),
		source("greedy", configMap("held", "greedy")), profile("greedy", a.ref(), policyRefs("greedy"), helmCharts(release{name: "theirs", values: "value: greedy"})),
		secretSource("once", configMap("password", newSecret)), secretSource("values", "value: "+newSecret),
		profile("once", a.ref(), "syncMode: OneTime", "policyRefs: [{kind: Secret, name: once}, "+localRef("greedy")+"]",
			helmCharts(release{name: "once", more: "valuesFrom: [{kind: Secret, name: values}]"})),
		profile("broken", a.ref(), policyRefs("missing")), addon("orphan", "1", a.ref(), dependsOn("nobody")),
		addon("trial", "1", a.ref(), dryRun),
	)
	h.do("annotate", "clusterprofile", "once", api.AnnotationPaused+"=true", api.AnnotationProfilePaused+"=true")

	r := h.preflight("-o", "json")
	var found findings
	if err := json.Unmarshal([]byte(r.stdout), &found); err != nil {
		f.t.Fatalf("%v\n%s", err, r)
	}
	equal(f, "exit code", r.code, 1)
	f.mentions(r.stderr, "1 refusal, 1 unserved kind, 2 unreachable clusters, 2 failures")
	f.wantFindings("refusals", found.Refusals, "ClusterProfile refused")
	equal(f, "unserved kinds", found.Unserved, []unservedKind{{"Techsupport.lib.projectsveltos.io", []string{"default/logs"}}})
	f.wantFindings("unreachable", found.Unreachable, "lost", "silent")
	f.wantFindings("failures", found.Failures, "a broken ConfigMap/default/missing", "a orphan ConfigMap/default/orphan")
	f.wantFindings("conflicts", found.Conflicts,
		"a loser ConfigMap kept", "a loser release chart", "a greedy ConfigMap held", "a greedy release theirs")
	f.wantFindings("writes", found.Writes,
		"a once Update ConfigMap password", "a once Update Values release once", "a once Create ConfigMap held (Local)",
		"b web Create ConfigMap kept", "b web Create ConfigMap legacy", "b web Install release chart")
	equal(f, "adopted", found.Adopted, adopted{Objects: 2, Releases: 1})
	f.mentions(fmt.Sprint(found.Notes), "is OneTime", "is paused", "is in DryRun", "never clears it", "token renewed", "--shard-key north")
	f.omits(r.String(), oldSecret, newSecret)

	h.do("label", "sveltoscluster", "a", "ring=first")
	r = h.preflight("--cluster-selector=ring=first")
	f.mentions(r.stdout, "Refused:\n  ClusterProfile refused: spec.setRefs", "ClusterProfile once: Update Values release", "\n      +value: '*** (changed)'")
	f.omits(r.String(), "default/b", "default/lost", oldSecret, newSecret)

	for _, c := range []*cluster{h.cluster, a, b} {
		equal(f, "writes to "+c.name, c.requests().Writes().String(), "")
		equal(f, "dry runs on "+c.name, len(c.requests().Verbs("patch")) > 0, true)
	}
	h.do("delete", "clusterprofile/once", "clusterprofile/broken", "clusterprofile/orphan", "clusterprofile/trial", "sveltoscluster/b", "sveltoscluster/lost", "sveltoscluster/silent")
}

func bridgeTakesOver(f *fleet, h *hub, a *cluster) {
	h.sveltosServes("refused")
	identities := func() string {
		return h.do("get", "clustersummaries", "web-sveltos-a", "loser-sveltos-a", "refused-sveltos-a", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before, summaries, start := a.essences("configmaps"), identities(), time.Now()

	h.startBridge()
	h.awaitReady("web", "Provisioned")
	h.awaitReady("refused", "Refused", "spec.setRefs")
	h.awaitUnit("loser-sveltos-a", sourceUnit("loser"), api.StateConflict, "ClusterProfile web")
	h.awaitUnit("loser-sveltos-a", releaseUnit("chart"), api.StateConflict, "ClusterProfile web")
	h.awaitUnit("greedy-sveltos-a", sourceUnit("greedy"), api.StateConflict, "ClusterProfile refused")
	h.awaitUnit("greedy-sveltos-a", releaseUnit("theirs"), api.StateConflict, "ClusterProfile refused")
	equal(f, "objects after the takeover", a.essences("configmaps"), before)
	equal(f, "summaries after the takeover", identities(), summaries)
	// The loser may try to create kept, which cannot succeed. If web's claim cancels that request, it gets no conflict either.
	equal(f, "what got marks, as preflight said", sorted(a.writes().Since(start).Succeeded().Names()), []string{"kept", "legacy", "sh.helm.release.v1.chart.v1"})

	// Nobody is left to take Sveltos's finalizers off but Tender.
	h.do("delete", "clusterprofile", "loser", "greedy", timeoutFlag())
	h.do("delete", "clusterprofile", "web", timeoutFlag())
	h.awaitNames("clustersummaries", "refused-sveltos-a")
	equal(f, "what is left", a.values().names(), []string{"held", "once", "password", "theirs"})

	h.deploy("refused", source("refused", configMap("held", "refused")),
		profile("refused", a.ref(), policyRefs("refused"), helmCharts(release{name: "theirs", values: "value: refused"})))
	equal(f, "history of the mended profile's release", a.history("theirs"), history{1: "deployed"})
}

func fluxArtifactsAreFollowed(f *fleet, h *hub, a *cluster) {
	h.define("source.toolkit.fluxcd.io/v1", "GitRepository", "gitrepositories")
	h.define("source.toolkit.fluxcd.io/v1", "Bucket", "buckets")
	artifact := func(value string) (status string, tarball []byte) {
		tarball = f.tarball(tree{
			"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("built", value),
			"chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}", "chart/templates/a.yaml": configMap("packed", value),
		})
		url := f.serveHTTP(newPage(string(tarball))).URL + "/a.tar.gz"
		return fmt.Sprintf("status: {artifact: {url: %q, revision: %s, digest: 'sha256:%x'}}", url, value, sha256.Sum256(tarball)), tarball
	}
	// Tender could neither fetch from this address nor verify, and leaves both to Flux.
	origin := f.serveHTTP(newPage("no Git")).URL
	sources := func(status string) string {
		return join(
			document("source.toolkit.fluxcd.io/v1", "GitRepository", "namespace: default, name: code", []string{"url: " + origin, "verify: {mode: HEAD}"})+status,
			document("source.toolkit.fluxcd.io/v1", "Bucket", "namespace: default, name: files", nil)+status)
	}
	awaitBoth := func(value string) {
		f.t.Helper()
		f.eventually(func() error {
			got := a.values()
			return unless(got["built"] == value && got["packed"] == value, "want %s, got %v", value, got)
		})
	}
	verified := func(status, verdict string) string {
		return strings.Replace(status, "status: {", "status: {conditions: [{type: SourceVerified, status: '"+verdict+"', reason: Checked}], ", 1)
	}
	first, _ := artifact("one")
	h.deploy("flux", sources(verified(first, "True")), profile("flux", a.ref(), "kustomizationRefs: [{kind: GitRepository, name: code, path: base}]",
		helmCharts(release{name: "packed", repository: "bucket://default/files/chart"})))
	awaitBoth("one")

	second, tarball := artifact("two")
	h.apply(sources(strings.Replace(second, fmt.Sprintf("%x", sha256.Sum256(tarball)), strings.Repeat("0", 64), 1)))
	h.awaitUnit("flux-sveltos-a", releaseUnit("packed"), api.StateFailed, "digest")
	awaitBoth("one")

	// Only a change of the condition lets the repository's artifact through.
	const built = "GitRepository/default/code:base"
	h.apply(sources(verified(second, "False")))
	h.awaitUnit("flux-sveltos-a", built, api.StateFailed, "verification failed")
	equal(f, "what Flux has not verified", a.values()["built"], "one")
	h.apply(sources(verified(second, "True")))
	awaitBoth("two")
}
