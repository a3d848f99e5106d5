package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const repairing = "syncMode: ContinuousWithDriftDetection"

// addOwnCluster is addCluster under a name that no other test has. A restore finds objects by the names in their marks.
func (f *fleet) addOwnCluster(on plane) *cluster {
	f.t.Helper()
	return f.addCluster(f.ns, on)
}

func (f *fleet) backUp(flags ...string) (file string) {
	f.t.Helper()
	file = filepath.Join(f.tender.Dir, "fleet.backup")
	f.run(append([]string{"backup", file}, flags...)...)
	return file
}

// loseStore kills Tender and deletes its home.
func (f *fleet) loseStore() (lost time.Time) {
	f.t.Helper()
	f.server.Kill()
	f.must(os.RemoveAll(f.tender.Home()))
	return time.Now()
}

func TestRestoreWritesNothingToAClusterInSync(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	dice := join(templated(source("dice", renderedMap("dice", "{{ randAlpha 12 }}"))), profile("dice", everywhere, policyRefs("dice")))
	f.deploy(f.allFeatures("web", "0", repairing), addon("once", "1", everywhere, "syncMode: OneTime"), addon("calm", "1", everywhere), dice)
	f.deploy(f.allFeatures("web", "1", repairing), source("once", configMap("once", "2")))
	// Neither the loser of a conflict nor a Namespace that was left for its content has moved on.
	f.deploy(source("home", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-home}", configMap("home", "1")), profile("home", everywhere, policyRefs("home")))
	f.deploy(source("home", strings.Replace(configMap("home", "1"), "$NS", "$NS-home", 1)))
	f.apply(profile("rival", everywhere, helmCharts(release{name: "web-chart"}), policyRefs("web-plain")))
	c.awaitUnit("rival", releaseUnit("web-chart"), api.StateConflict)
	c.awaitUnit("rival", sourceUnit("web-plain"), api.StateConflict)
	f.run("pause", "calm")
	f.apply(source("calm", configMap("calm", "2")))
	viewer := strings.TrimSpace(f.run("token", "create", "wall", "--role", "viewer"))
	for _, told := range []string{"web", "dice", "once"} {
		f.awaitNotice("profile.completed", told)
	}
	f.mentions(f.fail("", "backup", "-", "--token", viewer), "only an admin")
	want, history, file := c.values(), f.run("history", "web", "-o", "json"), f.backUp()

	lost := f.loseStore()
	f.repo.SetHanging(true)
	f.start()
	f.mentions(f.run("restore", file), "restored change", "1 cluster")
	c.settle()
	c.wantNoWrites(lost)
	c.want(want)
	equal(f, "what waits", f.run("approve", "--list"), "No removal is held.\n")
	equal(f, "history", f.run("history", "web", "-o", "json"), history)
	f.mentions(f.run("get", "clusterprofiles", "--token", viewer), "dice")
	f.mentions(f.fail("", "restore", file), "not empty", "Nothing was changed")

	// The pause, the earlier version, its chart and the record of what is deployed have all come along.
	f.run("resume", "calm")
	f.awaitNotice("profile.completed", "calm")
	f.omits(f.run("events"), "dice", "once")
	f.withdraw("rival")
	f.run("rollback", "web", "--wait", timeoutFlag())
	equal(f, "the release after a rollback", c.values()["web-chart"], "0")
	f.withdraw("web", "dice")
	c.want(values{"once": "1", "calm": "2"})
}

func TestAnOldBackupWaitsForApproval(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	grown := func(names ...string) string {
		var maps []string
		for _, name := range names {
			maps = append(maps, configMap(name, "1"))
		}
		return join(source("grown", maps...), profile("grown", everywhere, policyRefs("grown")))
	}
	back, shrunk := f.allFeatures("back", "1"), join(source("shrunk", configMap("stays", "1"), configMap("goes", "1")), profile("shrunk", everywhere, policyRefs("shrunk")))
	f.deploy(f.allFeatures("web", "1", repairing), f.allFeatures("kept", "1"), grown("first"), back, shrunk, addon("gone", "1", everywhere), addon("late", "1", everywhere), addon("over", "1", everywhere))
	f.run("pause", "cluster", c.name)
	f.run("delete", "clusterprofile", "back")
	f.apply(source("shrunk", configMap("stays", "1")), source("late", configMap("late", "2")))
	file := f.backUp()

	f.apply(back, shrunk, source("late", configMap("late", "1")))
	f.run("resume", "cluster", c.name)
	f.apply(f.allFeatures("web", "2", repairing), f.allFeatures("kept", "2"), grown("first", "second"), addon("new", "1", everywhere), addon("over", "2", everywhere))
	f.withdraw("gone")
	f.wait()
	want := c.values()

	lost := f.loseStore()
	f.run("restore", file)
	f.start()
	c.awaitUnit("web", releaseUnit("web-chart"), api.StateBlocked, "has changed since the backup", "tender approve")
	c.awaitUnit("web", sourceUnit("web-plain"), api.StateBlocked, "web-plain has changed since the backup")
	c.awaitUnit("grown", sourceUnit("grown"), api.StateBlocked, "second has been added since the backup")
	c.awaitUnit("gone", sourceUnit("gone"), api.StateBlocked, "gone has been removed")
	c.awaitUnit("back", sourceUnit("back-plain"), api.StateBlocked, "back-plain was yet to be removed")
	c.awaitUnit("back", releaseUnit("back-chart"), api.StateBlocked, "back-chart was yet to be removed")
	c.awaitUnit("shrunk", sourceUnit("shrunk"), api.StateBlocked, "goes was yet to be removed")
	f.mentions(f.run("status"), "DIFFER FROM THE RESTORED BACKUP on 1 cluster")
	f.mentions(f.run("explain", "grown", c.name), "second has been added", "tender approve")
	f.awaitNotice("removal.held", "differ from the restored backup")
	f.restart()

	// An update that was pending, and that nothing has overtaken, needs no approval.
	f.run("resume", "cluster", c.name)
	want["late"] = "2"
	c.await(want)
	f.deploy(f.allFeatures("kept", "2"), back)
	c.settle()
	equal(f, "writes", c.writes().Since(lost).Names(), []string{"late"})
	listed := f.run("approve", "--list")
	f.mentions(listed, "Helm/"+f.ns+"/web-chart", "Kustomize/", "grown", "gone", "shrunk")
	f.omits(listed, "kept", "back-")

	f.withdraw("over")
	delete(want, "over")
	f.run("approve", "grown", "--wait", timeoutFlag())
	delete(want, "second")
	c.want(want)
	f.run("approve", "--wait", timeoutFlag())
	f.wait()
	c.want(values{
		"web-chart": "1", "web-plain": "1", "web-built": "1", "kept-chart": "2", "kept-plain": "2", "kept-built": "2",
		"back-chart": "1", "back-plain": "1", "back-built": "1", "first": "1", "stays": "1", "gone": "1", "late": "2", "new": "1",
	})
}

func TestARestoreInMidRolloutTakesNoClusterBack(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	const paced = "maxUpdate: 1"
	lists := func(sources ...string) string { return profile("list", everywhere, paced, policyRefs(sources...)) }
	f.deploy(f.allFeatures("web", "1", paced, repairing), f.allFeatures("late", "1", paced), source("stays", configMap("stays", "1")), source("goes", configMap("goes", "1")), lists("stays", "goes"))
	plain := chartProfile(release{name: "late-bare"})
	f.deploy(plain)
	f.run("pause", "cluster", c.name)
	f.apply(f.allFeatures("web", "2", paced, repairing), f.allFeatures("late", "2", paced), lists("stays"), chartProfile(release{name: "late-bare", values: "value: 2"}))
	file := f.backUp()
	f.apply(plain, f.allFeatures("late", "1", paced), lists("stays", "goes"))
	f.run("resume", "cluster", c.name)
	f.wait()

	lost := f.loseStore()
	f.run("restore", file)
	f.start()
	c.awaitUnit("list", sourceUnit("goes"), api.StateBlocked, "goes was yet to be removed")
	f.run("resume", "cluster", c.name)
	want := values{"web-chart": "2", "web-plain": "2", "web-built": "2", "late-chart": "2", "late-plain": "2", "late-built": "2", "late-bare": "2", "stays": "1", "goes": "1"}
	c.await(want)
	f.deploy(f.allFeatures("web", "2", paced, repairing))
	c.settle()
	if writes := c.writes().Since(lost).Where(func(r sandbox.Request) bool { return !strings.Contains(r.Name, "late-") }); len(writes) > 0 {
		t.Errorf("want writes for late alone, got:\n%s", writes)
	}
	f.run("approve", "--wait", timeoutFlag())
	delete(want, "goes")
	c.want(want)
}

func TestRetryComparesAUnitWithTheBackupAgain(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(addon("web", "1", everywhere), addon("gone", "1", everywhere))
	file := f.backUp()
	f.loseStore()
	const mark = "projectsveltos.io/hash"
	hash := c.configMap("web").Annotations[mark]
	c.kubectl("", "annotate", "--overwrite", "configmap", "web", mark+"=another")
	c.kubectl("", "delete", "configmap", "gone")
	f.run("restore", file)
	f.start()
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "has changed since the backup")

	c.kubectl("", "annotate", "--overwrite", "configmap", "web", mark+"="+hash)
	f.shows("approve --list", "web", "gone") // The planner hears a report in its own time.
	f.mentions(f.run("retry"), "retrying 2")
	c.awaitUnit("web", sourceUnit("web"), api.StateProvisioned)
	c.awaitUnit("gone", sourceUnit("gone"), api.StateBlocked, "gone has been removed")
	c.want(values{"web": "1"})
}

func TestARestoredClusterThatWasRebuiltGetsEverything(t *testing.T) {
	f := newFleet(t)
	c := f.addProxiedCluster(f.ns, bare)
	f.deploy(f.allFeatures("web", "1"))
	file := f.backUp()
	f.loseStore()
	c.proxy.Set(sandbox.Refuse)
	f.run("restore", file)
	f.start()
	f.mentions(f.try("", "approve").stderr, "1 cluster yet to be compared")
	f.fail("", "wait", "--timeout=0")

	rebuilt := f.newCluster(f.ns, spare)
	c.proxy.PointAt(rebuilt.Address)
	c.proxy.Set(sandbox.Pass)
	f.wait()
	rebuilt.want(allValues("web", "1"))
}

func TestARecordOfWhatHasGoneEndsWithTheRestore(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(f.allFeatures("web", "1"))
	before := f.backupLines()
	f.withdraw("web")
	// A backup reads the record first, so it looks like this if the removal ends before it reads the plan.
	var lines []string
	f.eventually(func() error {
		lines = f.backupLines()
		return unless(!slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, `"jobs":`) }), "the tombstone stays")
	})
	isSegment := func(line string) bool { return strings.HasPrefix(line, `{"kind":"segment"`) }
	record := slices.DeleteFunc(before, func(line string) bool { return !isSegment(line) })
	lines = slices.DeleteFunc(lines, isSegment)
	lines = slices.Insert(lines, slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"kind":"report"`) }), record...)
	end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"kind":"end"`) })
	lines[end] = regexp.MustCompile(`"entries":\d+`).ReplaceAllString(lines[end], fmt.Sprint(`"entries":`, end-1))

	f.loseStore()
	f.flags = []string{"--services=planner,status"}
	f.start()
	f.run("restore", f.backupOf(lines))
	f.shows("status", "Orphaned")
	f.serve("deployer")
	c.settle()
	f.omits(f.run("status"), "Orphaned")
}

func TestARemovalThatTheBackupCaughtUnplannedWaits(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(source("goes", configMap("goes", "1")), source("comes", configMap("comes", "1")), profile("list", everywhere, policyRefs("goes")))
	// This makes it a backup that was taken between an edit of the profile and that edit's plans.
	lines := f.backupLines()
	for i, line := range lines {
		if strings.HasPrefix(line, `{"kind":"object"`) && strings.Contains(line, `"policyRefs"`) {
			lines[i] = strings.ReplaceAll(line, `"goes"`, `"comes"`)
		} else if strings.HasPrefix(line, `{"kind":"end"`) {
			lines[i] = strings.Replace(line, `"change":`, `"change":1`, 1)
		}
	}

	f.loseStore()
	f.run("restore", f.backupOf(lines))
	f.flags = []string{"--services=deployer,status"}
	f.start()
	f.serve("planner")
	c.awaitUnit("list", sourceUnit("goes"), api.StateBlocked, "goes was yet to be removed")
	c.await(values{"goes": "1", "comes": "1"})
}

func TestAnUpdateThatCannotBeReadAfterARestoreWaits(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "chart"}))
	f.apply(templated(source("web", `{{ fail "not today" }}`)), chartProfile(release{name: "chart", version: "9.9.9"}))
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "not today")
	c.awaitUnit("chart", releaseUnit("chart"), api.StateFailed, "9.9.9")
	file := f.backUp()

	lost := f.loseStore()
	f.run("restore", file)
	f.start()
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "may be removed by an update that cannot be read", "not today")
	c.awaitUnit("chart", releaseUnit("chart"), api.StateBlocked, "may be removed by an update that cannot be read", "9.9.9")
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "chart"}))
	c.settle()
	c.wantNoWrites(lost)
}

func TestAnEditBeforeTheComparisonApprovesNoRemoval(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(source("list", configMap("stays", "1"), configMap("goes", "1")), profile("list", everywhere, policyRefs("list")))
	f.run("pause", "cluster", c.name)
	f.apply(source("list", configMap("stays", "1")))
	file := f.backUp()

	f.loseStore()
	f.run("restore", file)
	f.flags = []string{"--services=planner,status"}
	f.start()
	f.run("resume", "cluster", c.name)
	f.apply(source("list", configMap("stays", "2")))
	f.serve("deployer")
	c.awaitUnit("list", sourceUnit("list"), api.StateBlocked, "goes was yet to be removed")
	c.want(values{"stays": "1", "goes": "1"})
	f.shows("approve --list", "list")
	f.run("approve", "--wait", timeoutFlag())
	c.want(values{"stays": "2"})
}

func TestAFetchAfterARestoreApprovesNoRemoval(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	body := newPage(f.expand(join(configMap("stays", "1"), configMap("goes", "1"))))
	address := f.serveHTTP(body).URL
	f.deploy(source("other", configMap("other", "1")), profile("web", everywhere, fmt.Sprintf(`policyRefs:
- {kind: ConfigMap, namespace: default, name: other}
- {remoteURL: {url: %q, interval: 200ms}, optional: true}`, address)))
	body.set("")
	c.awaitUnit("web", "URL/"+address, api.StateProvisioned, "503")
	file := f.backUp()

	f.loseStore()
	f.run("restore", file)
	f.start()
	c.awaitUnit("web", "URL/"+address, api.StateBlocked, "may be removed by an update that cannot be read", "503")
	f.apply(source("other", configMap("other", "2")))
	c.await(values{"other": "2", "stays": "1", "goes": "1"})
	body.set(f.expand(configMap("stays", "1")))
	c.awaitUnit("web", "URL/"+address, api.StateBlocked, "goes was yet to be removed")
	f.run("approve", "--wait", timeoutFlag())
	c.want(values{"other": "2", "stays": "1"})
}

func (f *fleet) backupOf(lines []string) (file string) {
	f.t.Helper()
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	fmt.Fprint(zip, strings.Join(lines, ""))
	f.must(zip.Close())
	file = filepath.Join(f.tender.Dir, "edited.backup")
	f.must(os.WriteFile(file, zipped.Bytes(), 0o600))
	return file
}

func (f *fleet) backupLines() []string {
	f.t.Helper()
	zip, err := gzip.NewReader(strings.NewReader(f.run("backup", "-")))
	f.must(err)
	text, err := io.ReadAll(zip)
	f.must(err)
	return strings.SplitAfter(string(text), "\n")
}

func TestTheSameYAMLAdoptsAllWithNoBackup(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	all := join(f.allFeatures("web", "1", repairing), f.allFeatures("db", "1"), addon("edited", "1", everywhere),
		source("workload", workload("Deployment", "api", "", "")), profile("workload", everywhere, policyRefs("workload")))
	f.deploy(all)

	lost := f.loseStore()
	c.kubectl("", "patch", "configmap", "edited", "-p", `{"data": {"value": "by hand"}}`)
	f.start()
	c.add()
	f.deploy(all)
	c.settle()
	equal(f, "writes", c.writes().Since(lost).Names(), []string{"edited"})
	equal(f, "revisions", c.history("web-chart"), history{1: "deployed"})

	want := c.values()
	c.kubectl("", "patch", "configmap", "web-chart", "-p", `{"data": {"value": "drifted"}}`)
	c.await(want)
	f.withdraw("web", "db")
	c.want(values{"edited": "1"})
}

func TestOneProcessGrowsIntoANATSCluster(t *testing.T) {
	f := newFleet(t)
	c := f.addOwnCluster(bare)
	f.deploy(f.allFeatures("web", "1"))
	f.must(f.server.Stop())
	stopped, passphrase := time.Now(), f.file("passphrase", "correct horse\n")
	file := f.backUp("--passphrase-file", passphrase)

	nats, err := sandbox.StartNATS(t.Context(), f.tender.Dir)
	f.must(err)
	t.Cleanup(nats.Close)
	f.tender.Env = []string{"TENDER_NATS=" + nats.URL(), "TENDER_NATS_TOKEN=" + nats.Token}
	for _, service := range []string{"planner", "status", "deployer"} {
		f.serve(service)
	}
	f.run("restore", file, "--passphrase-file", passphrase)
	f.wait()
	if len(c.requests().Since(stopped).On("configmaps").Verbs("list")) == 0 {
		t.Error("tender wait has ended before the cluster was looked at")
	}
	c.wantNoWrites(stopped)
	f.mentions(f.run("restore", "--check", f.backUp("--passphrase-file", passphrase), "--passphrase-file", passphrase), "the backup is whole", "1 cluster")
	f.withdraw("web")
	c.want(values{})
}
