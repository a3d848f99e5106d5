package e2e

import (
	"testing"
	"time"
)

func TestReloaderRestartsWhatMountsAChange(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	const settings = "volumes: [{name: v, configMap: {name: settings}}]"
	c.create("{apiVersion: v1, kind: Secret, metadata: {name: foreign}, stringData: {key: one}}")
	f.publish("mounting", tree{"templates/a.yaml": workload("StatefulSet", "chart", "", settings)})
	web := func(value string) string {
		return join(source("plain", configMap("settings", value), workload("Deployment", "plain", "", settings), workload("Deployment", "bare", "", ""),
			workload("DaemonSet", "secretive", "", "volumes: [{name: v, projected: {sources: [{secret: {name: foreign}}]}}]")),
			profile("web", everywhere, driftMode, "reloader: true", policyRefs("plain"), helmCharts(release{name: "web", chart: "mounting"})))
	}
	f.deploy(web("one"))
	f.deploy(source("other", workload("Deployment", "other", "", settings)), profile("other", everywhere, policyRefs("other")))
	restarts := func(change func(), want ...string) {
		t.Helper()
		before := time.Now()
		written := func() []string {
			return sorted(c.writes().Since(before).Verbs("patch").Names())
		}
		change()
		f.eventually(func() error { return unless(len(written()) >= len(want), "got writes to %v, want %v", written(), want) })
		c.settle()
		equal(f, "writes", written(), want)
	}
	restarts(func() { f.deploy(web("two")) }, "chart", "plain", "settings")
	equal(f, "the pod template has the mark", c.deployment("plain").Spec.Template.Annotations["tender.dev/reloaded"] != "", true)
	restarts(func() {
		c.patchMap("settings", `{"metadata": {"labels": {"only": "metadata"}}}`)
		c.kubectl("", "patch", "secret", "foreign", "-p", `{"stringData": {"key": "two"}}`)
	}, "secretive")
	restarts(func() {
		f.server.Kill()
		c.kubectl("", "patch", "secret", "foreign", "-p", `{"stringData": {"key": "three"}}`)
		f.start()
	}, "secretive")
}

func TestReloaderAddsNoRestartToANewMount(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(mounted string) string {
		return join(source("web", configMap(mounted, mounted), workload("Deployment", "web", "", "volumes: [{name: v, configMap: {name: "+mounted+"}}]")),
			profile("web", everywhere, "reloader: true", policyRefs("web")))
	}
	f.deploy(web("first"))
	f.deploy(web("second"))
	c.settle()
	equal(f, "generation", c.deployment("web").Generation, 2)
	c.setValue("second", "edited")
	f.eventually(func() error { return unless(c.deployment("web").Generation == 3, "want a restart") })
}
