package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// addDatabase publishes a chart whose claim has the release's name, and leaves unless the value "persistent" is true.
func (f *fleet) addDatabase(releases ...string) *cluster {
	f.t.Helper()
	c := f.addCluster("a", workloads)
	c.offerVolumes(releases...)
	f.publish("db", map[string]string{
		"templates/claim.yaml": "{{ if .Values.persistent }}\n" + claim("'{{ .Release.Name }}'", "1Gi") + "{{ end }}",
		"templates/map.yaml":   configMap("'{{ .Release.Name }}'", "{{ .Values.value }}"),
	})
	return c
}

func database(name, values string) string {
	return chartProfile(release{name: name, chart: "db", values: values})
}

func TestADroppedVolumeIsHeldForConsent(t *testing.T) {
	f := newFleet(t)
	c := f.addDatabase("db")
	f.deploy(database("db", "{persistent: true, value: one}"))
	volume := c.awaitBound("db")
	misspelt := join(database("db", "{persisted: true, value: two}"), addon("app", "1", everywhere, dependsOn("db")))

	f.mentions(f.pipe(misspelt, "apply", "-f", "-", "--dry-run"), f.expand("delete PersistentVolumeClaim $NS/db   <== DELETES THE DATA IN IT, and is held"))
	c.want(values{"db": "one"})
	f.pipe(misspelt, "apply", "-f", "-", "--yes")
	c.awaitUnit("db", releaseUnit("db"), api.StateBlocked, f.expand("PersistentVolumeClaim $NS/db"), "tender approve")
	c.await(values{"db": "two", "app": "1"})
	f.awaitNotice("removal.held", f.expand("PersistentVolumeClaim $NS/db"))
	f.mentions(f.fail("", "wait", "--timeout=0"), "tender approve")

	// An edit that renders the same does not end the hold.
	f.apply(chartProfile(withOptions(release{name: "db", chart: "db", values: "{persisted: true, value: two}"}, "description: the same")))
	c.awaitUnit("db", releaseUnit("db"), api.StateBlocked, "tender approve")
	f.restart()
	f.deploy(database("db", "{persistent: true, value: three}"))
	equal(f, "the claim after the undoing", c.uid("pvc", "db"), volume)

	f.apply(database("db", "{persistent: false, value: four}"))
	f.eventually(func() error {
		return missing(f.run("approve", "--list"), "DELETES THE DATA IN", f.expand("PersistentVolumeClaim $NS/db"))
	})
	equal(f, "the claim before consent", c.uid("pvc", "db"), volume)
	f.run("approve", "--wait", timeoutFlag())
	c.awaitGone("pvc", "db")
	f.awaitNotice("removal.done", f.expand("deleted PersistentVolumeClaim $NS/db"))
}

func TestEachWayToConsentToAVolumesDeletion(t *testing.T) {
	f := newFleet(t)
	names := []string{"annotated", "asked", "deleted", "unasked"}
	c := f.addDatabase(names...)
	ahead := func(values string) string {
		return marked(api.AnnotationDeleteVolumes+": 'true'", database("annotated", values))
	}
	const persistent = "persistent: true"
	f.deploy(ahead(persistent), database("asked", persistent), database("deleted", persistent), database("unasked", persistent))
	for _, name := range names {
		c.awaitBound(name)
	}

	f.deploy(ahead(""))
	f.withdraw("deleted")
	dropped := f.file("asked.yaml", database("asked", ""))
	f.mentions(f.answer("n", "apply", "-f", dropped), f.expand("PersistentVolumeClaim $NS/asked is deleted"), "nothing was changed")
	f.mentions(f.answer("y", "apply", "-f", dropped, "--wait", timeoutFlag()), "clusterprofile/asked configured")
	for _, name := range names[:3] {
		c.awaitGone("pvc", name)
	}

	f.apply(profile("unasked", helmCharts(release{name: "unasked", chart: "db", values: persistent})))
	c.awaitUnit("unasked", releaseUnit("unasked"), api.StateBlocked, "tender approve")
	equal(f, "what is left of the release", c.history("unasked"), history{})
	equal(f, "deleted claims", sorted(c.writes().On("persistentvolumeclaims").Verbs("delete").Succeeded().Names()), names[:3])
	f.withdraw("unasked")
	c.awaitGone("pvc", "unasked")
}

func TestForceReplacesAVolumeOnlyForAnEditAndWithConsent(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	c.offerVolumes("grown", "edited")
	// Not even consent ahead of time makes somebody else's change the user's edit.
	f.deploy(source("grown", claim("grown", "1Gi")), marked(api.AnnotationDeleteVolumes+": 'true'", forcedProfile("grown")),
		source("edited", claim("edited", "1Gi"), configMap("beside", "1")), forcedProfile("edited"))
	grown, edited := c.awaitBound("grown"), c.awaitBound("edited")

	c.kubectl("", "patch", "pvc", "grown", "--patch", `{"spec": {"resources": {"requests": {"storage": "20Gi"}}}}`)
	c.kubectl("", "patch", "pvc", "grown", "--subresource=status", "--patch", `{"status": {"capacity": {"storage": "20Gi"}}}`)
	f.apply(source("grown", marked("unrelated: edit", claim("grown", "1Gi"))))
	c.awaitUnit("grown", sourceUnit("grown"), api.StateFailed, "changed on the cluster")
	equal(f, "the grown claim", c.uid("pvc", "grown"), grown)

	other := source("edited", strings.Replace(claim("edited", "1Gi"), "ReadWriteOnce", "ReadOnlyMany", 1), configMap("beside", "2"))
	f.mentions(f.plan(1, other), f.expand("replace PersistentVolumeClaim $NS/edited   <== DELETES THE DATA IN IT"))
	f.apply(other)
	c.awaitUnit("edited", sourceUnit("edited"), api.StateBlocked, "tender approve")
	c.want(values{"beside": "2"})
	equal(f, "the claim before consent", c.uid("pvc", "edited"), edited)
	f.eventually(func() error { return missing(f.run("approve", "edited"), "approved the removals") })
	c.awaitUnit("edited", sourceUnit("edited"), api.StateProvisioned)
	equal(f, "access modes", c.field("pvc", "edited", ".spec.accessModes[0]"), "ReadOnlyMany")
}
