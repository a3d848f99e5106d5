package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
)

var shop = api.Tenant{Namespace: "teams", Name: "shop"}

const banksLabels = "labels: {" + api.LabelTenantNamespace + ": teams, " + api.LabelTenantName + ": bank}"

func TestATenantsProfileReadsOnlyItsShare(t *testing.T) {
	// Each names the Secret or source X in the namespace NS.
	const secret = "{kind: Secret, namespace: NS, name: X, optional: true}"
	ways := map[string]string{
		"policyRefs":        "policyRefs: [" + secret + "]",
		"a templated name":  `policyRefs: [{kind: Secret, namespace: '{{ "NS" }}', name: '{{ "X" }}'}]`,
		"a source":          "policyRefs: [{kind: GitRepository, namespace: NS, name: X}]",
		"a URL's login":     "policyRefs: [{remoteURL: {url: 'https://example.org/a.yaml', secretRef: {namespace: NS, name: X}}}]",
		"kustomizationRefs": "kustomizationRefs: [{kind: Secret, namespace: NS, name: X}]",
		"valuesFrom":        chart("web", "valuesFrom: ["+secret+"]"),
		"a file of values":  chart("web", "valuesFrom: [{kind: GitRepository, namespace: NS, name: X, path: values.yaml}]"),
		"patchesFrom":       chart("web", "") + ", patchesFrom: [" + secret + "]",
		"credentials":       chart("web", "registryCredentialsConfig: {credentials: {namespace: NS, name: X}}"),
		"a CA":              chart("web", "registryCredentialsConfig: {ca: {namespace: NS, name: X}}"),
		"a keyring":         chart("web", "provenanceVerification: {keyringSecretRef: {namespace: NS, name: X}}"),
		"a chart's source":  strings.Replace(chart("web", ""), "https://charts.example.org", "gitrepository://NS/X/chart", 1),
		"a template":        chart("web", "") + ", templateResourceRefs: [{identifier: x, optional: true, resource: {apiVersion: v1, kind: Secret, namespace: NS, name: X}}]",
		"jobRef":            chart("web", "") + ", validateHealths: [{name: x, featureID: Helm, jobCheck: {jobRef: {kind: Secret, namespace: NS, name: X}}}]",
	}
	for way, spec := range ways {
		t.Run(way, func(t *testing.T) {
			var c company
			holdOf := func(name string) string {
				c = newCompany(t, content(api.KindSecret, "vault", "there", "1"), object(api.KindGitRepository, "namespace: vault, name: there", "spec: {url: 'https://example.org/a'}"))
				c.apply("shop", profile("web", all+strings.NewReplacer("NS", "vault", "X", name).Replace(spec)))
				return c.holds("web")
			}
			absent, present := holdOf("absent"), holdOf("there")
			c.want(present, "vault/there, which is outside its namespace")
			if strings.ReplaceAll(absent, "absent", "there") != present {
				t.Errorf("the messages tell what exists:\n%s\n%s", absent, present)
			}
			c.apply(admin, roleRequest("shop", "vault"))
			if opened := c.holds("web"); strings.Contains(opened, "may not read") {
				t.Errorf("in an opened namespace: %s", opened)
			}
			c.apply(admin, roleRequest("shop", ""))
			c.want(c.holds("web"), present)
			if job := c.job("web", "a"); len(job.Kept) > 0 || job.Consent != nil {
				t.Errorf("closing the namespace removes something: %+v", job)
			}
		})
	}
}

func TestATenantReadsNoKubeconfigAndNothingOfAnothers(t *testing.T) {
	c := newCompany(t, content(api.KindSecret, "fleet", "a-sveltos-kubeconfig", "1"), addon("cni", all))
	c.apply("bank", content(api.KindConfigMap, "teams", "banks", "1"))
	c.apply(admin, roleRequest("shop", "fleet"), content(api.KindSecret, "teams", "later", "1"))
	reading := func(kind api.Kind, namespace, name string) string {
		c.apply("shop", profile("web", fmt.Sprintf("%s policyRefs: [{kind: ConfigMap, namespace: teams, name: none, optional: true}], "+
			"templateResourceRefs: [{identifier: x, resource: {apiVersion: %s, kind: %s, namespace: '%s', name: '%s'}}]", all, kind.APIVersion(), kind, namespace, name)))
		return c.holds("web")
	}
	c.want(reading(api.KindSecret, "", "{{ .Cluster.metadata.name }}-sveltos-kubeconfig"), "may not read Secret fleet/a-sveltos-kubeconfig")
	c.want(reading(api.KindConfigMap, "teams", "banks"), "may not read ConfigMap teams/banks")
	c.want(reading(api.KindClusterProfile, "", "cni"), "may not read ClusterProfile cni")
	c.want(reading(api.KindCluster, "fleet", "c"), "may not read SveltosCluster fleet/c")
	c.want(reading(api.KindCluster, "fleet", "b"), "")
	c.want(reading(api.KindSecret, "teams", "later"), "")
	c.apply(admin, object(api.KindCluster, "namespace: teams, name: d", "spec: {kubeconfigName: later}"))
	c.want(c.holds("web"), "may not read Secret teams/later")
}

func TestThePlatformDeploysNothingOfATenants(t *testing.T) {
	refers := func(name, more string) string {
		return profile(name, all+"policyRefs: [{kind: ConfigMap, namespace: teams, name: extra"+more+"}]")
	}
	c := newCompany(t, refers("optional", ", optional: true"), refers("required", ""))
	before := c.job("optional", "a").Revision
	c.apply("shop", content(api.KindConfigMap, "teams", "extra", "1"))
	if c.job("optional", "a").Revision != before {
		t.Error("a tenant's ConfigMap has changed the platform's revision")
	}
	c.want(c.holds("required"), "belongs to tenant teams/shop")

	own := content(api.KindConfigMap, "teams", "extra", "2")
	c.expect(c.as(admin, contract.TypeApply, own), "take the object over with --force")
	c.expect(c.as(admin, contract.TypeApply, own, "force=true"), "")
	c.want(c.holds("required"), "")
}

func TestATenantChangesOnlyItsOwn(t *testing.T) {
	promotion := func(name string) string {
		return object(api.KindClusterPromotion, "name: "+name, "spec: {profileSpec: {policyRefs: [{kind: ConfigMap, namespace: teams, name: x}]}, stages: [{name: one, "+all+"}]}")
	}
	labelled := func(name string) string {
		return strings.Replace(addon(name, all), "name: "+name, "name: "+name+", labels: {app: x}", 1)
	}
	c := newCompany(t, labelled("cni"), addon("gone", all), promotion("dns"))
	c.apply("bank", labelled("ledger"))
	c.apply("shop", labelled("old"), promotion("cart"), strings.Replace(addon("web", all), "name: web", "name: web, "+banksLabels, 1))
	c.wantOwner(profileKey("web"), "shop")
	c.wantOwner(profileKey("cart-one"), "shop")
	c.wantJobs("cart-one", "a b")
	c.expect(c.as(admin, contract.TypeDelete, addon("gone", all)), "")
	c.expect(c.as(admin, contract.TypePause, `{"profile": "ClusterProfile/old"}`), "")
	rolesOfNext := catalog.RolesProfile(&api.RoleRequest{Spec: api.RoleRequestSpec{ServiceAccountName: "next"}}).Name

	before := c.Catalog.Number()
	for _, attempt := range []struct {
		kind       contract.Type
		data, want string
	}{
		{contract.TypeApply, addon("cni", all), "does not belong to tenant teams/shop"},
		{contract.TypeApply, addon("ledger", all), "does not belong to tenant teams/shop"},
		{contract.TypeApply, addon("gone", all), "its name is taken"},
		{contract.TypeApply, profile(rolesOfNext, ""), "its name is taken"},
		{contract.TypeApply, content(api.KindSecret, "fleet", "x", ""), "is outside the namespace of tenant teams/shop"},
		{contract.TypeApply, roleRequest("shop", "fleet"), "only the platform may change"},
		{contract.TypeApply, cluster(""), "only the platform may change"},
		{contract.TypeApply, fleetSync("s", ""), "only the platform may change"},
		{contract.TypeDelete, addon("cni", all), "does not belong to tenant teams/shop"},
		{contract.TypeLabel, `{"object": "ClusterProfile/cni", "set": {"a": "b"}}`, "does not belong to tenant teams/shop"},
		{contract.TypeLabel, `{"object": "SveltosCluster/fleet/c", "set": {"a": "b"}}`, "only the platform may change"},
		{contract.TypeLabel, `{"object": "ClusterProfile/web", "remove": ["` + api.LabelTenantName + `", "` + api.LabelTenantNamespace + `"]}`, "cannot be given another owner"},
		{contract.TypeAnnotate, `{"object": "RoleRequest/shop", "set": {"a": "b"}}`, "only the platform may change"},
		{contract.TypeRollback, `{"profile": "ClusterProfile/cni"}`, "does not belong to tenant teams/shop"},
		{contract.TypeRollback, `{"profile": "ClusterProfile/gone"}`, "not found"},
		{contract.TypePause, `{}`, "only its own profiles"},
		{contract.TypePause, `{"cluster": "SveltosCluster/fleet/a"}`, "only its own profiles"},
		{contract.TypePause, `{"profile": "ClusterProfile/cni"}`, "is no profile of tenant"},
		{contract.TypeResume, `{"profile": "ClusterProfile/old"}`, "was paused by the platform"},
		{contract.TypeRetry, `{"profile": "ClusterProfile/ledger"}`, "is no profile of tenant"},
		{contract.TypeRedeploy, `{"cluster": "SveltosCluster/fleet/c"}`, "is no cluster of tenant"},
		{contract.TypeApprove, `{"profile": "ClusterProfile/gone"}`, "is no profile of tenant"},
		{contract.TypePromote, `{"promotion": "dns", "stage": "one", "revision": 1}`, "is no ClusterPromotion of tenant"},
		{contract.TypeAbort, `{"promotion": "dns"}`, "is no ClusterPromotion of tenant"},
		{contract.TypeClusterRegister, `{}`, "a tenant's token cannot send"},
		{contract.TypeSync, `{}`, "a tenant's token cannot send"},
	} {
		c.expect(c.as("shop", attempt.kind, attempt.data, "force=true"), attempt.want)
	}
	if c.Catalog.Number() != before {
		t.Error("a refused event has changed something")
	}

	for _, result := range c.as("shop", contract.TypeRedeploy, `{}`).Results {
		if name := result.Object.Name; strings.Contains(name, "cni") || strings.Contains(name, "ledger") {
			t.Errorf("a tenant has redeployed %s", name)
		}
	}
	c.expect(c.as("shop", contract.TypePause, `{"profile": "ClusterProfile/web"}`), "")
	c.want(c.job("web", "a").Paused, "is paused")
	c.expect(c.as("shop", contract.TypeResume, `{"profile": "ClusterProfile/web"}`), "")
	c.want(c.job("web", "a").Paused, "")
	pruning := c.as("shop", contract.TypeApply, labelled("web"), "prune=app=x")
	c.want(fmt.Sprint(pruning.Results), "[{ClusterProfile web configured} {ClusterProfile old pruned}]")
	c.want(fmt.Sprint(c.as(admin, contract.TypeApply, labelled("cni"), "prune=app=x").Results), "[{ClusterProfile cni unchanged}]")
}

func TestATenantReachesOnlyTheClustersThatItIsGiven(t *testing.T) {
	c := newCompany(t)
	c.want(fmt.Sprint(c.apply("new", addon("web", all)).Warnings), "waits for a RoleRequest for tenant teams/new")
	c.wantJobs("web", "")
	c.apply(admin, roleRequest("new", ""))
	c.wantJobs("web", "a b")
	c.expect(c.as(admin, contract.TypeDelete, roleRequest("new", "")), "")
	c.wantJobs("web", "a b")
}

func TestDependsOnTiesNoOtherOwnersProfile(t *testing.T) {
	c := newCompany(t, addon("cni", all+"dependsOn: [web], "), addon("unused", ""), addon("dns", all))
	c.apply("bank", addon("ledger", all))
	c.apply("shop", addon("web", all+"dependsOn: [cni, unused], "), addon("cart", all+"dependsOn: [dns], "), addon("spy", all+"dependsOn: [ledger], "))
	c.apply("bank", addon("ledger", all+"dependsOn: [spy], "))
	c.wantJobs("unused", "")
	c.wantJobs("web", "a b")
	c.expect(c.as("shop", contract.TypeApply, addon("self", "dependsOn: [self], ")), "forms a cycle")

	pairOf := func(name string) progress.Pair {
		plan := c.Fleet.State.Plans[api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: "a"}]
		pairs := progress.Assess(progress.Facts{Plan: plan, Revision: c.revision, Outcomes: progress.Outcomes{}})
		return pairs[slices.IndexFunc(pairs, func(pair progress.Pair) bool { return pair.Job.Profile.Name == name })]
	}
	for name, missing := range map[string]bool{"cart": false, "spy": true, "ledger": true, "cni": true} {
		if pair := pairOf(name); pair.WaitsFor == (api.Key{}) || pair.Missing != missing {
			t.Errorf("%s waits for %q, and misses it: %t", name, pair.WaitsFor, pair.Missing)
		}
	}
	c.expect(c.as(admin, contract.TypeDelete, addon("dns", all), "approve=true"), "")
	if pair := pairOf("dns"); !pair.Job.IsLeaving() || pair.WaitsFor != (api.Key{}) {
		t.Errorf("the platform's removal waits for %s", pair.WaitsFor)
	}
}

func TestEachOwnerHasTheRemovalLimitToItself(t *testing.T) {
	on := func(cluster string) string {
		return "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: fleet, name: " + cluster + "}], "
	}
	c := newCompany(t, addon("cni", all), addon("small", on("c")))
	c.apply("shop", addon("web", all), addon("cart", all), profile("twin", all+chart("cni", "")))
	c.apply("bank", addon("ledger", on("a")), addon("vault", on("b")))
	remove := func(tenant, name string, extensions ...string) {
		c.expect(c.as(tenant, contract.TypeDelete, profile(name, ""), extensions...), "")
	}
	remove("shop", "web")
	remove("bank", "ledger")
	c = c.restarted()
	remove(admin, "small")
	remove("bank", "vault")
	c.wantJobs("web", "a? b?")
	c.wantJobs("ledger", "a-")
	c.wantJobs("small", "c-")
	c.wantJobs("vault", "b?")

	// The tenant wants a release of the same name, which takes nothing over.
	remove(admin, "cni")
	remove("shop", "cart", "approve=true")
	c.expect(c.as("shop", contract.TypeApprove, `{"tenant": {"namespace": "teams", "name": "bank"}}`), "")
	c.wantJobs("cart", "a- b-")
	c.wantJobs("web", "a- b-")
	c.wantJobs("cni", "a? b? c?")
	c.wantJobs("vault", "b?")
}

func TestATenantsTriggerHasOnlyItsOwnEventsAndTemplates(t *testing.T) {
	source := func(name string) string {
		return object(api.KindEventSource, "name: "+name, "spec: {messagingMatchCriteria: [{cloudEventType: order}]}")
	}
	trigger := func(name, source, namespace string) string {
		return object(api.KindEventTrigger, "name: "+name, fmt.Sprintf("spec: {eventSourceName: %s, sourceClusterSelector: {matchLabels: {env: test}}, "+
			"profileNameFormat: '%s-{{ .Cluster.metadata.name }}', policyRefs: [{kind: ConfigMap, namespace: %s, name: template}]}", source, name, namespace))
	}
	template := func(namespace string) string {
		return strings.Replace(content(api.KindConfigMap, namespace, "template", "1"), "name: template", "name: template, annotations: {"+api.AnnotationInstantiate+": ok}", 1)
	}
	c := newCompany(t, source("platforms"), trigger("base", "platforms", "vault"), template("vault"))
	stored := c.apply("shop", source("own"), template("teams"), trigger("web", "own", "teams"), trigger("spy", "platforms", "teams"), trigger("thief", "own", "vault"))
	c.want(fmt.Sprint(stored.Warnings), "gets nothing from EventSource platforms")
	generated := func(verdict contract.Verdict) (names string) {
		for _, result := range verdict.Results {
			names += result.Object.Name + " "
		}
		return "<" + names + ">"
	}
	c.want(generated(c.as(admin, "order", "{}")), "<base-a base-b base-c >")
	ordered := c.as("shop", "order", "{}")
	c.want(generated(ordered), "<web-a web-b >")
	c.expect(ordered, "tenant teams/shop may not read ConfigMap vault/template")
	c.wantOwner(profileKey("web-a"), "shop")
	c.wantOwner(c.revision(c.job("web-a", "a").Revision).Uses[0], "shop")
	c.want(c.holds("web-a"), "")

	c.apply(admin, roleRequest("shop", "vault"))
	c.wantJobs("thief-a", "a")
	c.apply(admin, roleRequest("shop", ""))
	c.wantJobs("thief-a", "a")
}

func TestATenantsHistoryBeginsWhenTheProfileBecomesItsOwn(t *testing.T) {
	c := newCompany(t, addon("web", "tier: 1, "), addon("cni", ""))
	c.apply(admin, strings.Replace(addon("web", "tier: 2, "), "name: web", "name: web, "+strings.Replace(banksLabels, "bank", "shop", 1), 1))
	c.apply("shop", addon("web", "tier: 3, "))
	versions := func(name string) (numbers []contract.VersionNumber) {
		answer, _ := c.Histories.For(shop, profileKey(name)).Versions(contract.HistoryQuery{Profile: profileKey(name)}, nil)
		for _, item := range answer.Items {
			numbers = append(numbers, item.Number)
		}
		return numbers
	}
	c.want(fmt.Sprint(versions("web"), versions("cni")), "[2 3] []")
	c.expect(c.as("shop", contract.TypeRollback, `{"profile": "ClusterProfile/web", "to": 1}`), "has no version 1")
	c.expect(c.as("shop", contract.TypeRollback, `{"profile": "ClusterProfile/web"}`), "")
	c.wantOwner(profileKey("web"), "shop")
}

func TestATenantsCommitHoldsUpNoOther(t *testing.T) {
	p := newPlanner(t, fleetSync("platform", "path: platform"), fleetSync("shop", "path: shop, tenant: {namespace: default, name: shop}"))
	files := tree{"platform/a.yaml": configMap("a", "1"), "shop/b.yaml": configMap("b", "1")}
	p.want(p.push(files, "platform", "shop"), "")
	p.want(api.TenantOf(p.Catalog.Get(api.Key{Kind: api.KindConfigMap, Namespace: "default", Name: "b"}).Object).String(), "default/shop")

	for value, bad := range map[string]string{"2": configMap("a", "stolen"), "3": cluster(""), "4": fleetSync("wider", ""), "5": "kind: ["} {
		files["platform/a.yaml"], files["shop/bad.yaml"] = configMap("a", value), bad
		refusals := p.push(files, "platform", "shop")
		if !strings.HasPrefix(refusals, "shop refuses") {
			t.Errorf("with %s: %s", bad, refusals)
		}
		p.wantMaps("a=" + value + "@platform b=1@shop")
	}
}

func TestAnObjectThatMovesToATenantsFolderIsNotLost(t *testing.T) {
	const labels = "{labels: {" + api.LabelTenantNamespace + ": default, " + api.LabelTenantName + ": shop}, name:"
	labelled := func(name string) string { return strings.Replace(configMap(name, "1"), "{name:", labels, 1) }
	p := newPlanner(t, fleetSync("platform", "path: platform"), fleetSync("shop", "path: shop, tenant: {namespace: default, name: shop}"))
	push := func(platforms, shops string) string {
		return p.push(tree{"platform/a.yaml": join(profile("x", ""), platforms), "shop/a.yaml": join(profile("z", ""), shops)}, "platform", "shop")
	}
	p.want(push(join(configMap("a", "1"), configMap("b", "1"), labelled("c"), cluster("")), ""), "")

	// The tenant gets nothing by naming it, holds up no commit, and keeps nothing that it could not own.
	refusals := push(configMap("d", "1"), join(configMap("a", "1"), configMap("b", "1"), configMap("c", "1"), cluster("")))
	if !strings.HasPrefix(refusals, "shop refuses") || p.Catalog.Count(api.KindCluster) > 0 {
		t.Errorf("%d clusters are left, and the refusals are: %s", p.Catalog.Count(api.KindCluster), refusals)
	}
	p.wantMaps("a=1@platform b=1@platform c=1@platform d=1@platform")
	p.want(p.sync("platform").Ready().Message, "(3 in all), such as ConfigMap default/a in shop/a.yaml")
	if got, want := p.sync("platform").Status.Objects, p.Catalog.CountSynced(api.KeyOf(p.sync("platform"))); got != want {
		t.Errorf("the status counts %d objects of %d", got, want)
	}

	p.want(p.send(contract.TypeApply, labelled("a"), contract.ExtensionForce), "")
	p.want(push("", join(configMap("a", "1"), configMap("c", "1"))), "")
	p.wantMaps("a=1@shop c=1@shop")
}

func TestBindingAFleetSyncHandsItsObjectsOverInPlace(t *testing.T) {
	p := newPlanner(t, fleetSync("shop", ""))
	files, key := tree{"a.yaml": profile("web", "")}, profileKey("web")
	p.want(p.push(files, "shop"), "")
	uid := p.Catalog.Get(key).Object.GetUID()
	p.want(p.send(contract.TypeApply, fleetSync("shop", "tenant: {namespace: teams, name: shop}")), "")
	p.want(p.push(files, "shop"), "")
	if web := p.Catalog.Get(key).Object; web.GetUID() != uid || api.TenantOf(web) != shop {
		t.Errorf("the profile was made anew, or belongs to %s", api.TenantOf(web))
	}
}

func TestWhatATenantWroteNeverRunsAsThePlatformUnseen(t *testing.T) {
	c := newCompany(t)
	c.apply("shop", addon("web", all))
	c.expect(c.as(admin, contract.TypeApply, profile("web", all), "force=true"), "")
	c.expect(c.as(admin, contract.TypeRollback, `{"profile": "ClusterProfile/web"}`), "had another owner in version 1")

	promotion := func(name string) string {
		return object(api.KindClusterPromotion, "name: cart", "spec: {profileSpec: {policyRefs: [{kind: ConfigMap, namespace: teams, name: "+name+"}]}, stages: [{name: one, "+all+"}]}")
	}
	const disown = `{"object": "ClusterPromotion/cart", "remove": ["` + api.LabelTenantName + `", "` + api.LabelTenantNamespace + `"]}`
	c.apply("shop", promotion("x"))
	c.expect(c.as(admin, contract.TypeApply, promotion("other"), "force=true"), "would deploy revision 1 of tenant teams/shop")
	c.expect(c.as(admin, contract.TypeLabel, disown), "")
	c.wantOwner(profileKey("cart-one"), admin)
}

func TestATenantSeesNoDifferenceOfWhatItMayNotRead(t *testing.T) {
	c := newCompany(t, content(api.KindConfigMap, "vault", "x", "1"), content(api.KindConfigMap, "teams", "x", "1"), object(api.KindClusterPromotion, "name: cart",
		"spec: {profileSpec: {policyRefs: [{kind: ConfigMap, namespace: vault, name: x}, {kind: ConfigMap, namespace: teams, name: x}]}, stages: [{name: one, "+all+"}]}"))
	namesFor := func(asker api.Tenant) string {
		diff, err := promoter.Diff(c.Catalog, asker, contract.PromotionDiffQuery{Promotion: "cart", To: 1})
		if err != nil {
			return err.Error()
		}
		var names []string
		for _, item := range diff.Items {
			names = append(names, item.Name)
		}
		return fmt.Sprint(names)
	}
	c.want(namesFor(shop), "ClusterPromotion cart not found")
	c.expect(c.as(admin, contract.TypeLabel, `{"object": "ClusterPromotion/cart", "set": {"`+api.LabelTenantName+`": "shop", "`+api.LabelTenantNamespace+`": "teams"}}`), "")
	c.want(namesFor(api.Tenant{}), "[profileSpec ConfigMap teams/x ConfigMap vault/x]")
	c.want(namesFor(shop), "[profileSpec ConfigMap teams/x]")
}

func toShop(object string) string {
	return `{"object": "` + object + `", "set": {"` + api.LabelTenantName + `": "shop", "` + api.LabelTenantNamespace + `": "teams"}}`
}

func TestARollbacksContentPassesToNoOtherOwner(t *testing.T) {
	web := profile("web", all+"policyRefs: [{kind: ConfigMap, namespace: vault, name: x}]")
	c := newCompany(t, content(api.KindConfigMap, "vault", "x", "1"), web)
	c.apply(admin, content(api.KindConfigMap, "vault", "x", "2"))
	c.expect(c.as(admin, contract.TypeRollback, `{"profile": "ClusterProfile/web"}`), "")
	c.expect(c.as(admin, contract.TypeLabel, toShop("ClusterProfile/web")), "is rolled back to version 1")
	c.expect(c.as(admin, contract.TypeLabel, `{"object": "ClusterProfile/web", "set": {"a": "b"}}`), "")

	c.apply(admin, strings.Replace(web, "name: web", "name: web, "+banksLabels, 1))
	c.wantOwner(profileKey("web"), "bank")
	if kept := c.Catalog.Get(profileKey("web")).Rollback; kept != nil {
		t.Errorf("the tenant's profile keeps %+v", kept)
	}
}

func TestATriggersEventsPassToNoOtherOwner(t *testing.T) {
	trigger := func(metadata string) string {
		return object(api.KindEventTrigger, metadata, "spec: {eventSourceName: orders, destinationClusterSelector: {matchLabels: {env: test}}, profileNameFormat: made, "+chart("web", "")+"}")
	}
	c := newCompany(t, object(api.KindEventSource, "name: orders", "spec: {messagingMatchCriteria: [{cloudEventType: order}]}"), trigger("name: web"))
	c.expect(c.as(admin, "order", "{}"), "")
	c.expect(c.as(admin, contract.TypeLabel, toShop("EventTrigger/web")), "keeps events")
	c.expect(c.as(admin, contract.TypeApply, trigger("name: web, "+banksLabels), "force=true"), "keeps events")
	c.wantOwner(profileKey("made"), admin)

	record := c.Catalog.Get(profileKey("made")).Generated.Record
	c.expect(c.as(admin, contract.TypeDelete, object(api.KindEventRecord, "name: "+record, "spec: {}"), "approve=true"), "")
	c.expect(c.as(admin, contract.TypeLabel, toShop("EventTrigger/web")), "")
}

func TestATenantSuppliesNoSecretOfThePlatformsRepository(t *testing.T) {
	for field, kind := range map[string]api.Kind{
		"secretRef: {name: x}": api.KindGitRepository, "proxySecretRef: {name: x}": api.KindGitRepository,
		"verify: {secretRef: {name: x}}": api.KindGitRepository, "certSecretRef: {name: x}": api.KindOCIRepository,
		"verify: {provider: cosign, secretRef: {name: x}}": api.KindOCIRepository,
	} {
		t.Run(field, func(t *testing.T) {
			url := map[api.Kind]string{api.KindGitRepository: "https://example.org/a", api.KindOCIRepository: "oci://example.org/a"}[kind]
			repository := func(name string) string {
				return object(kind, "namespace: teams, name: "+name, "spec: {url: '"+url+"', "+field+"}")
			}
			reading := func(name string) string {
				return profile(name, all+"policyRefs: [{kind: "+string(kind)+", namespace: teams, name: "+name+"}]")
			}
			c := newCompany(t, repository("platforms"))
			c.apply("shop", content(api.KindSecret, "teams", "x", "1"), repository("own"), reading("own"), reading("platforms"))
			c.want(c.holds("platforms"), "Secret teams/x belongs to tenant teams/shop")
			if hold := c.holds("own"); strings.Contains(hold, "belongs to") {
				t.Errorf("its own repository: %s", hold)
			}
		})
	}
}
