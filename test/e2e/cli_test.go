package e2e

import (
	"bufio"
	"strings"
	"testing"

	"github.com/creack/pty"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestGetHasKubectlsHabits(t *testing.T) {
	f := newFleet(t)
	f.run("apply", "-f", f.file("one.yaml", addon("web", "1", everywhere)), "-f", f.file("two.yaml", namespacedProfile("team", "db")))
	for _, kind := range []string{"clusterprofile", "clusterprofiles", "ClusterProfile", "clusterprofiles.config.projectsveltos.io"} {
		f.mentions(f.run("get", kind), "NAME", "web")
	}
	f.mentions(f.run("get", "cm", "web"), "web")
	equal(f, "profiles in default", len(list[api.Profile](f, "profiles")), 0)
	equal(f, "profiles in team", len(list[api.Profile](f, "profiles", "-n", "team")), 1)
	f.mentions(f.run("get", "profiles", "-A"), "NAMESPACE", "team", "db")
	f.mentions(f.run("get", "sveltoscluster", "-o", "json"), `"items": []`)
	f.mentions(f.fail("", "get", "clusterprofile", "absent"), "absent", "not found")
	f.mentions(f.fail("", "get", "clusterprofil"), "clusterprofil")

	exported := f.run("get", "clusterprofile", "web", "-o", "yaml")
	var before api.Profile
	f.must(yaml.UnmarshalStrict([]byte(exported), &before))
	f.mentions(f.pipe(exported, "apply", "-f", "-"), "web", "unchanged")
	equal(f, "generation after applying the export", get[api.Profile](f, "clusterprofile", "web").Generation, before.Generation)
}

func TestLabelsAndAnnotationsSetAnotherWayStay(t *testing.T) {
	f := newFleet(t)
	labelled := func(labels string) string {
		return document("config.projectsveltos.io/v1beta1", "ClusterProfile", "name: web, labels: {"+labels+"}", nil)
	}
	f.apply(labelled("file: kept, dropped: soon"), profile("other"))
	f.run("label", "clusterprofile", "web", "hand=1", "gone=1")
	f.run("label", "clusterprofile", "web", "gone-")
	f.run("annotate", "clusterprofile", "web", "note=a=b, with spaces")
	f.mentions(f.fail("", "label", "clusterprofile", "web", "hand=2"), "--overwrite")
	f.mentions(f.fail("", "label", "clusterprofile", "web", "key=not a label"), "not a label")
	f.mentions(f.fail("", "label", "clusterprofile", "absent", "k=v"), "absent")

	f.apply(labelled("file: kept"))
	selected := list[api.Profile](f, "clusterprofile", "-l", "hand in (1,2),!gone")
	if len(selected) != 1 {
		t.Fatalf("the selector chose %+v, want web", selected)
	}
	equal(f, "labels", selected[0].Labels, map[string]string{"file": "kept", "hand": "1"})
	equal(f, "annotation", selected[0].Annotations["note"], "a=b, with spaces")
}

func TestApplyWaitCoversItsOwnChangeInPlainLines(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("edge", bare)
	bad := chartProfile(release{name: "bad", values: "fail: no such disk"}, "maxConsecutiveFailures: 1")
	f.apply(bad)
	c.awaitUnit("bad", releaseUnit("bad"), api.StateFailed)
	f.mentions(f.fail(bad, "apply", "-f", "-", "--wait", "--timeout=1s"), "bad", "edge", "no such disk")

	r := f.try(addon("good", "1", everywhere), "apply", "-f", "-", "--wait", timeoutFlag())
	equal(f, "exit code beside another change's failure", r.code, 0)
	f.mentions(r.String(), "good", "1 of 1")
	f.omits(r.String(), "\x1b", "\r")
	c.want(values{"good": "1"})

	waited := f.try("", "wait", "--timeout=2s")
	equal(f, "exit code of wait", waited.code, 1)
	f.mentions(waited.String(), "bad", "edge", "no such disk")
	f.wait("-l", "env=elsewhere")
}

func TestApplyWaitShowsLiveProgressOnATerminal(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	file := f.file("web.yaml", chartProfile(release{name: "web", values: "gate: start", more: waiting}))
	cmd := f.tender.Command(t.Context(), "apply", "-f", file, "--wait", timeoutFlag())
	cmd.Env = append(cmd.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 160})
	f.must(err)
	defer terminal.Close()

	// The gate opens only once the terminal has shown what waits at it.
	var screen strings.Builder
	for lines := bufio.NewScanner(terminal); lines.Scan(); {
		screen.WriteString(lines.Text())
		if missing(lines.Text(), f.ns+"/web", "Provisioning") == nil {
			c.open("start")
		}
	}
	f.must(cmd.Wait())
	f.mentions(screen.String(), "0 of 1", "\x1b[", "1 of 1")
}

func TestFlagsHaveVariables(t *testing.T) {
	f := newFleet(t)
	f.apply(namespacedProfile("team", "db"), namespacedProfile("other", "web"))
	withVariable := func(args ...string) string {
		cmd := f.tender.Command(t.Context(), args...)
		cmd.Env = append(cmd.Env, "TENDER_NAMESPACE=team")
		return execute(cmd, "").String()
	}
	f.mentions(withVariable("get", "profiles"), "db")
	f.mentions(withVariable("get", "profiles", "-n", "other"), "web")
}

func TestApplyWaitNeverSeesTheLastSuccess(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	deployer := f.serve("deployer")
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere))
	deployer.Kill()
	f.mentions(f.fail(addon("web", "2", everywhere), "apply", "-f", "-", "--wait", "--timeout=2s"), "web")
	equal(f, "state", c.summary("web").State, api.StatePending)
}

func TestDeleteIsOneChange(t *testing.T) {
	f := newFleet(t)
	f.apply(profile("one"), profile("two"), profile("three"))
	f.mentions(f.fail("", "delete", "clusterprofile", "absent", "--yes"), "absent")
	f.run("delete", "-f", f.file("two.yaml", join(profile("one"), profile("two"))), "--yes")
	left := list[api.Profile](f, "clusterprofile")
	if len(left) != 1 || left[0].Name != "three" {
		t.Errorf("left %+v, want three alone", left)
	}
}

func TestVersionAndValidateNeedNoServer(t *testing.T) {
	f := newStoppedFleet(t)
	f.mentions(strings.ToLower(f.run("version")), "tender")
	f.pipe(join(deepGraph(), sveltosCluster("default", "a")), "validate", "-f", "-")
}
