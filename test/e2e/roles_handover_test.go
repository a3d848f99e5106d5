package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func asHook(event, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {helm.sh/hook: "+event+"}, ", 1)
}

// editRecord replaces a text in a release's first revision, as anybody can who may write the namespace's Secrets.
func (c *cluster) editRecord(release, old, edited string) {
	c.f.t.Helper()
	name := "sh.helm.release.v1." + release + ".v1"
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(c.secretData(name)["release"])))
	c.f.must(err)
	record, err := io.ReadAll(unpacked)
	c.f.must(err)
	c.f.mentions(string(record), old)
	// Helm also reads a record that is not compressed.
	text := base64.StdEncoding.EncodeToString(bytes.ReplaceAll(record, []byte(old), []byte(edited)))
	c.kubectl("", "patch", "secret", name, "-p", fmt.Sprintf(`{"stringData": {"release": %q}}`, text))
}

func TestNothingOfATenantsIsCarriedOutWithOthersRights(t *testing.T) {
	f := newFleet(t, noBackoff)
	c := f.addCluster("a", bare)
	c.kubectl("", "create", "namespace", f.ns+"-other")
	outside := func() string {
		return strings.TrimSpace(c.kubectl("", "get", "configmaps", "-n", f.ns+"-other", "-o", "name", "--field-selector=metadata.name!=kube-root-ca.crt"))
	}
	const own = "'{{ .Release.Name }}'"
	f.publish("farewell", tree{"templates/a.yaml": configMap(own, "as-published"), "templates/b.yaml": asHook("pre-delete", outsideMap("'{{ .Release.Name }}-hook'"))})
	f.publish("greeting", tree{"templates/a.yaml": asHook("'pre-install,pre-upgrade'", configMap("'{{ .Values.hook }}'", "{{ .Release.Name }}"))})
	f.publish("space", tree{"templates/a.yaml": asHook("pre-install", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-other, labels: {by: tenant}}")})
	f.publish("widgets", tree{"crds/a.yaml": widgetDefinition("the tenant's")})
	farewell := func(name string) release { return release{name: name, chart: "farewell"} }
	greeting := func(name, values string) string {
		return chartProfile(release{name: name, chart: "greeting", values: values})
	}
	// The tests share their API servers, so a tenant with a ClusterRole needs a name of its own.
	const wide = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: $NS}\n" +
		"rules: [{apiGroups: ['*'], resources: [namespaces, customresourcedefinitions], verbs: ['*']}]\n"
	f.deploy(chartProfile(farewell("intact"), driftMode), chartProfile(farewell("repaired"), driftMode), chartProfile(farewell("removed")), greeting("first", "hook: greeting"),
		source("widgets", widgetDefinition("the platform's")), profile("widgets", everywhere, policyRefs("widgets")), rolesFor("broad", "broad", roleIn("$NS", "'*'"), wide))
	f.deploy(actingFor("broad", chartProfile(farewell("taken")), greeting("mine", "hook: mine")))
	want := values{"intact": "as-published", "repaired": "as-published", "removed": "as-published", "taken": "as-published", "greeting": "first", "mine": "mine"}
	c.want(want)

	// A tenant's hook replaces its own last run, and nothing that others have made, though its roles would allow that.
	f.deploy(actingFor("broad", greeting("mine", "{hook: mine, again: true}")))
	f.apply(actingFor("broad", greeting("second", "hook: greeting"), chartProfile(release{name: "space", chart: "space"}),
		chartProfile(release{name: "crds", chart: "widgets", more: "options: {upgradeOptions: {upgradeCRDs: true}}"})))
	c.awaitUnit("second", releaseUnit("second"), api.StateFailed, "already exists")
	c.awaitUnit("space", releaseUnit("space"), api.StateFailed, "does not write to what others have made")
	c.awaitUnit("crds", releaseUnit("crds"), api.StateFailed, "does not write to what others have made")
	f.withdraw("second", "space", "crds")
	c.want(want)
	f.omits(c.kubectl("", "get", "namespace/"+f.ns+"-other", "crd/widgets."+f.ns+".example.com", "-o", "yaml"), "by: tenant", "the tenant's")

	// A repair goes by the record only while that is as Tender wrote it.
	c.editRecord("repaired", "as-published", "edited")
	c.setValue("repaired", "drifted")
	c.setValue("intact", "drifted")
	c.await(want)
	f.eventually(func() error { return unless(c.history("repaired")[2] == "deployed", "want a new revision") })
	f.wait()
	equal(f, "the history of the intact release", c.history("intact"), history{1: "deployed"})

	// So do the hooks of an uninstall. The platform runs none of a release that it has taken from a tenant.
	c.editRecord("removed", "removed-hook", "edited-hook")
	f.withdraw("removed", "intact")
	f.deploy(profile("taker", everywhere, helmCharts(release{name: "taken", chart: "farewell", more: "helmChartAction: Uninstall"})))
	c.want(values{"repaired": "as-published", "greeting": "first", "mine": "mine"})
	equal(f, "what hooks have made", outside(), "configmap/intact-hook")
}

func TestATenantsRightsFollowItsLabelsThroughTwinsAndARestore(t *testing.T) {
	f := newFleet(t, noBackoff)
	c := f.addCluster("a", bare)
	const shop, blog = "system:serviceaccount:projectsveltos:default--shop", "system:serviceaccount:projectsveltos:default--blog"
	// step wants a change to send some requests with the verb for the object, all as one user.
	step := func(change func(), verb, object, user string) {
		t.Helper()
		began := time.Now()
		change()
		sent := func() sandbox.Requests {
			return c.requests().Since(began).Verbs(verb).Where(func(r sandbox.Request) bool { return r.Name == object })
		}
		f.eventually(func() error { return unless(len(sent()) > 0, "want a %s of %s", verb, object) })
		for _, r := range sent() {
			equal(f, "who sends the "+verb+" of "+object, r.As, user)
		}
	}
	// A restore finds marks in all namespaces, so no other test may use the names of these profiles.
	f.deploy(rolesFor("shop", "to-shop", roleIn("$NS", "'*'")), rolesFor("blog", "to-blog", roleIn("$NS", "'*'")))

	// A RoleRequest leaves a role alone that it has not made.
	generated := strings.TrimPrefix(strings.Fields(f.run("get", "clusterprofiles", "-o", "name"))[1], "clusterprofile/")
	c.kubectl("", "create", "role", "extra:"+generated, "--verb=get", "--resource=pods")
	f.apply(rolesFor("shop", "to-shop", roleIn("$NS", "'*'"), strings.Replace(roleIn("$NS", "secrets"), "deployer", "extra", 1)))
	c.awaitUnit(generated, sourceUnit("to-shop"), api.StateFailed, "is not this RoleRequest's")
	equal(f, "the role's resources", c.field("role", "extra:"+generated, ".rules[0].resources[0]"), "pods")
	f.deploy(rolesFor("shop", "to-shop", roleIn("$NS", "'*'")))

	mounting := workload("Deployment", "app", "", "volumes: [{name: v, configMap: {name: settings}}]")
	web := func(value string) string {
		return join(source("relabelled", configMap("settings", value), mounting), profile("relabelled", everywhere, driftMode, "reloader: true", policyRefs("relabelled")))
	}
	f.deploy(actingFor("shop", web("1")))
	step(func() { f.deploy(actingFor("shop", web("2"))) }, "patch", "app", shop)

	// Repairs follow the labels, to another tenant and to the platform.
	repair := func() { c.setValue("settings", "drifted"); c.await(values{"settings": "2"}) }
	uid := c.configMap("settings").UID
	f.pipe(actingFor("blog", web("2")), "apply", "-f", "-", "--force", "--wait", timeoutFlag())
	step(repair, "patch", "settings", blog)
	f.pipe(web("2"), "apply", "-f", "-", "--force", "--wait", timeoutFlag())
	step(repair, "patch", "settings", "")
	f.deploy(actingFor("shop", web("2")))
	equal(f, "the object has stayed", c.configMap("settings").UID, uid)

	// An EventSource sees what its tenant may.
	observer := func(name, namespace string) string {
		const version = "lib.projectsveltos.io/v1beta1"
		return actingFor("shop", "\n"+document(version, "EventSource", "name: "+name, []string{`resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: settings, namespace: ` + namespace + "}]"}),
			document(version, "EventTrigger", "name: "+name, []string{"sourceClusterSelector: {matchLabels: {env: test}}", "eventSourceName: " + name}))
	}
	f.apply(observer("inside", "$NS"), observer("outside", "kube-system"))
	f.awaitFact(api.KindEventSource, "inside", "settings")
	f.awaitFact(api.KindEventSource, "outside", "no finding", "cannot be watched", "Forbidden")
	f.run("delete", "eventtrigger", "inside", "outside")

	f.restoreFromBackup()
	f.wait()
	step(repair, "patch", "settings", shop)

	// A twin keeps what the tenant wants there, and the last one to leave removes it as the tenant.
	twin := f.addCluster("b", bare)
	f.wait()
	f.run("delete", "eventsource", "inside", "outside")
	f.deploy(actingFor("shop", strings.Replace(web("2"), everywhere, twin.ref(), 1)))
	equal(f, "the object has stayed for the twin", c.configMap("settings").UID, uid)
	f.withdraw("relabelled")
	c.want(values{})
	equal(f, "who has removed it", twin.writes().On("configmaps").Verbs("delete")[0].As, shop)
}
