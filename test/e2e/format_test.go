package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

var samplesTo = flag.String("samples", "", "folder into which TestSamplesOfEveryFormat writes a store and a backup of this release's format")

const (
	samples   = "../../cmd/tender/internal/backup/testdata"
	sampleKey = "TENDER_STORE_KEY=the key of a sample, and no secret"
)

// TestSamplesOfEveryFormat asks the same of a new store, and of each store and backup that a release has written.
func TestSamplesOfEveryFormat(t *testing.T) {
	f := newStoppedFleet(t, "--removal-limit=0")
	f.ns = "sample"
	f.fillSample()
	f.wantSample()
	if *samplesTo != "" {
		f.must(f.server.Stop())
		f.writeSample(*samplesTo)
	}

	// With no worker, nothing reaches for the cluster that a sample was made with.
	f.flags = []string{"--services=planner,status"}
	formats, _ := filepath.Glob(filepath.Join(samples, "format*"))
	if len(formats) == 0 {
		t.Fatal("there are no samples in", samples)
	}
	for _, format := range formats {
		f.loseStore()
		store, err := zip.OpenReader(filepath.Join(format, "store.zip"))
		f.must(err)
		f.must(errors.Join(os.CopyFS(filepath.Join(f.tender.Home(), "store"), store), store.Close()))
		f.start()
		f.wantSample()

		f.loseStore()
		f.run("restore", filepath.Join(format, "fleet.backup"))
		f.start()
		f.wantSample()
	}
}

// fillSample stores some of everything, but no credential, and no path.
func (f *fleet) fillSample() {
	c := f.newCluster("a", spare)
	c.access.Credentials, _ = f.credentialPlugin(c)
	plugin := c.access.Credentials.Exec
	f.tender.Env, f.flags = []string{sampleKey, "SAMPLE_LOGIN=" + plugin.Args[0]}, append(f.flags, "--allow-exec=sh")
	plugin.Command, plugin.Args = "sh", []string{"-c", `. "$SAMPLE_LOGIN"`}
	f.start()
	f.deploy(sveltosCluster("default", "a"), c.secret(), f.allFeatures("web", "1", repairing), addon("held", "1", everywhere),
		addon("once", "1", everywhere, "syncMode: OneTime"), addon("calm", "1", everywhere, dependsOn("once")),
		eventSource("{cloudEventSource: billing}"), tenantTrigger(policyRefs("tenant")), instantiated(source("tenant", renderedMap("tenant", "{{ .CloudEvent.data.plan }}"))),
		document("tender.dev/v1", "WebhookSink", "name: drift", []string{"url: " + f.repo.URL(), "types: [drift.repaired]", "secretRef: {namespace: default, name: absent}"}))
	f.publishEvent(f.tenantEvent("opened", "acme", map[string]string{"plan": "gold"}))
	f.deploy(f.allFeatures("web", "2", repairing), source("once", configMap("once", "2")))
	f.run("rollback", "web")
	f.wait()
	f.awaitNotice("profile.completed", "web")
	f.run("pause", "calm", "--reason", "a freeze")
	f.run("token", "create", "wall", "--role", "viewer")
	// These clusters have no kubeconfig. They are here so that plans share a list of jobs.
	var alike []string
	for _, name := range []string{"idle-1", "idle-2", "idle-3", "idle-4"} {
		alike = append(alike, document("lib.projectsveltos.io/v1beta1", "SveltosCluster", "name: "+name+", labels: {env: idle}", nil),
			addon(name, "1", "clusterSelector: {matchLabels: {env: idle}}"))
	}
	f.apply(alike...)
	f.pipe(profile("held"), "delete", "-f", "-")
}

func (f *fleet) wantSample() {
	f.t.Helper()
	c := &cluster{f: f, namespace: "default", name: "a"}
	c.awaitUnit("web", releaseUnit("web-chart"), api.StateProvisioned)
	c.awaitUnit("web", sourceUnit("web-plain"), api.StateProvisioned)
	c.awaitUnit("once", sourceUnit("once"), api.StateProvisioned)
	c.awaitUnit("held", sourceUnit("held"), api.StateBlocked, "tender approve")
	equal(f, "the release's revision", c.summary("web").unit(releaseUnit("web-chart")).Revision, 3)
	f.mentions(f.run("get", "clusterprofiles"), "web", "once", "calm", "tenant-acme")
	f.mentions(f.run("get", "eventrecords"), "acme")
	f.mentions(f.run("get", "webhooksinks"), "drift")
	f.mentions(f.run("get", "pauses"), "a freeze")
	f.mentions(f.run("token", "list"), "wall")
	f.mentions(f.run("approve", "--list"), "Resources/ConfigMap/default/held")
	f.mentions(f.run("history", "web"), "spec changed", "rolled back to 1")
}

func (f *fleet) writeSample(folder string) {
	f.must(os.MkdirAll(folder, 0o755))
	file, err := os.Create(filepath.Join(folder, "store.zip"))
	f.must(err)
	store := zip.NewWriter(file)
	f.must(errors.Join(store.AddFS(os.DirFS(filepath.Join(f.tender.Home(), "store"))), store.Close(), file.Close()))
	f.run("backup", filepath.Join(folder, "fleet.backup"))
}
