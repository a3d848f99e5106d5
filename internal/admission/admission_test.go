package admission_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// object is a document named x, with more fields in YAML's flow style.
func object(kind api.Kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, %s}", kind.APIVersion(), kind, fields)
}

func profile(spec string) string { return object(api.KindClusterProfile, "spec: {"+spec+"}") }
func cluster(spec string) string { return object(api.KindCluster, "spec: {"+spec+"}") }
func alpha(text string) string   { return strings.Replace(text, "v1beta1", "v1alpha1", 1) }

func renamed(text, metadata string) string {
	return strings.Replace(text, "metadata: {name: x}", "metadata: {"+metadata+"}", 1)
}

func read(t *testing.T, texts ...string) []document.Document {
	t.Helper()
	docs, err := document.Read("f.yaml", []byte(strings.Join(texts, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func admit(t *testing.T, texts ...string) []admission.Admitted {
	t.Helper()
	admitted, err := admission.Admit(read(t, texts...), "apps")
	if err != nil {
		t.Fatal(err)
	}
	return admitted
}

func refuse(t *testing.T, texts ...string) admission.Problems {
	t.Helper()
	admitted, err := admission.Admit(read(t, texts...), "")
	problems, _ := errors.AsType[admission.Problems](err)
	if admitted != nil || len(problems) == 0 {
		t.Errorf("%s: admitted %d objects, with the error %v", texts, len(admitted), err)
	}
	return problems
}

func stored(t *testing.T, text string) string {
	t.Helper()
	return string(wire.Canonical(admit(t, text)[0].Object))
}

func TestOtherSpellingsAreStoredAlike(t *testing.T) {
	git := object(api.KindGitRepository, "spec: {url: 'https://git.invalid/a'}")
	for written, plain := range map[string]string{
		alpha(profile("clusterSelector: env=prod")): profile("clusterSelector: {matchLabels: {env: prod}}"),
		alpha(profile("clusterSelector: ''")):       profile(""),
		alpha(profile("clusterSelector: 'a!=1,b in (2,3),c,!d,e=4,e=5'")): profile(`clusterSelector: {matchLabels: {e: "4"}, matchExpressions: [
			{key: a, operator: NotIn, values: ["1"]}, {key: b, operator: In, values: ["2", "3"]}, {key: c, operator: Exists},
			{key: d, operator: DoesNotExist}, {key: e, operator: In, values: ["5"]}]}`),
		alpha(cluster("paused: true")):                                                                   cluster("paused: true"),
		cluster("pullMode: false, readinessChecks: []"):                                                  cluster(""),
		profile("setRefs: [], helmCharts: null"):                                                         profile(""),
		profile("clusterRefs: [{name: a, namespace: b}]"):                                                profile("clusterRefs: [{name: a, namespace: b, kind: SveltosCluster, apiVersion: lib.projectsveltos.io/v1alpha1}]"),
		renamed(profile(""), "name: x, namespace: ignored"):                                              profile(""),
		renamed(cluster(""), "name: x, namespace: apps"):                                                 cluster(""),
		object(api.KindClusterProfile, "status: {odd: true}"):                                            profile(""),
		object(api.KindConfigMap, "data: {empty: }"):                                                     object(api.KindConfigMap, "data: {empty: ''}"),
		object(api.KindSecret, "data: {a: eA==}, stringData: {a: hi}"):                                   object(api.KindSecret, "type: Opaque, data: {a: aGk=}"),
		strings.NewReplacer("/v1,", "/v1beta2,", "{url", "{gitImplementation: go-git, url").Replace(git): git,
		renamed(profile(""), `name: x, uid: u, generation: 3, resourceVersion: "9", creationTimestamp: null, finalizers: [f],
			ownerReferences: [{name: o}], annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}`): profile(""),
	} {
		got := stored(t, written)
		if want := stored(t, plain); got != want {
			t.Errorf("%s\n got %s\nwant %s", written, got, want)
		}
		if again := stored(t, got); again != got {
			t.Errorf("admitting %s again gives %s", got, again)
		}
	}
}

func TestAProfileWithEveryPartIsKeptWhole(t *testing.T) {
	docs := read(t, profile(`
		clusterSelector: {matchExpressions: [{key: env, operator: In, values: [prod]}]}, syncMode: DryRun, tier: 50, maxUpdate: 30%,
		maxConsecutiveFailures: 3, stopMatchingBehavior: LeavePolicies, dependsOn: [cni], extraLabels: {a: b},
		templateResourceRefs: [{identifier: Login, resource: {apiVersion: v1, kind: Secret, name: "{{ .Cluster.metadata.name }}"}}],
		helmCharts: [
			{repositoryURL: "oci://r.invalid", chartName: a, chartVersion: 1.x, releaseName: "{{ .x }}", releaseNamespace: a, values: "a: [",
				options: {timeout: 1m30s, installOptions: {createNamespace: false}, upgradeOptions: {maxHistory: 0}}},
			{repositoryURL: "gitrepository://flux/repo/charts/a", releaseName: b, releaseNamespace: a},
			{repositoryURL: "https://r.invalid", releaseName: c, releaseNamespace: a, helmChartAction: Uninstall}],
		policyRefs: [{kind: ConfigMap, name: a, optional: true}, {remoteURL: {url: "https://r.invalid/a.yaml", template: true}}],
		kustomizationRefs: [{kind: GitRepository, name: a, targetNamespace: a}, {kind: GitRepository, name: a, targetNamespace: b}],
		validateHealths: [{name: up, featureID: Helm, version: v1, kind: Pod, labelFilters: [{key: a, operation: Has}]}],
		patches: [{patch: "[]", target: {kind: "Deploy.*"}}], driftExclusions: [{paths: [/metadata/annotations/a~1b]}]`))
	written := string(wire.Canonical(docs[0].Content))
	admitted, err := admission.Admit(docs, "")
	if err != nil {
		t.Fatal(err)
	}
	kept := read(t, string(wire.Canonical(admitted[0].Object)))[0].Content
	got, left := string(wire.Canonical(kept)), string(wire.Canonical(docs[0].Content))
	if got != written || left != written {
		t.Errorf("written %s\n stored %s\n   left %s", written, got, left)
	}
}

func TestEveryProblemOfAChangeHasItsPlace(t *testing.T) {
	const want = `f.yaml, document 1 (line 1): ClusterProfile x: spec.syncMod: unknown field; did you mean "syncMode"?
f.yaml, document 1 (line 1): ClusterProfile x: spec.tier: must be 1 or more
f.yaml, document 3 (line 5): SveltosCluster default/x: is already defined in f.yaml, document 2 (line 3)
f.yaml, document 4 (line 7): ClusterProfile a: spec.dependsOn: forms a cycle: a -> b -> a`
	problems := refuse(t, profile("syncMod: OneTime, tier: 0, dependsOn: [a]"), cluster(""), cluster(""),
		renamed(profile("dependsOn: [b]"), "name: a"), renamed(profile("dependsOn: [missing, a]"), "name: b"))
	if problems.Error() != want {
		t.Errorf("got\n%v", problems)
	}
}

func TestProfilesOfOtherNamespacesFormNoCycle(t *testing.T) {
	dependent := func(metadata, on string) string {
		return renamed(object(api.KindProfile, "spec: {dependsOn: ["+on+"]}"), metadata)
	}
	if got := admit(t, dependent("name: a, namespace: one", "b"), dependent("name: b, namespace: two", "a")); len(got) != 2 {
		t.Errorf("got %v", got)
	}
}

func TestFindCycleFindsOneExactlyIfThereIsOne(t *testing.T) {
	const size = 6
	rapid.Check(t, func(t *rapid.T) {
		var keys []api.Key
		for i := range size {
			keys = append(keys, api.Key{Name: fmt.Sprint(i)})
		}
		edges := map[api.Key][]api.Key{}
		reaches := map[[2]api.Key]bool{}
		for _, from := range keys {
			edges[from] = rapid.SliceOfN(rapid.SampledFrom(keys), 0, 1+len(edges)%2).Draw(t, "edges")
			for _, to := range edges[from] {
				reaches[[2]api.Key{from, to}] = true
			}
		}
		cycle := admission.FindCycle(keys, func(key api.Key) []api.Key { return edges[key] })
		for i := 1; i < len(cycle); i++ {
			if !reaches[[2]api.Key(cycle[i-1:])] || cycle[0] != cycle[len(cycle)-1] {
				t.Fatalf("%v is no cycle", cycle)
			}
		}
		cyclic := false
		for _, via := range keys {
			for _, from := range keys {
				for _, to := range keys {
					if reaches[[2]api.Key{from, via}] && reaches[[2]api.Key{via, to}] {
						reaches[[2]api.Key{from, to}], cyclic = true, cyclic || from == to
					}
				}
			}
		}
		if cyclic != (cycle != nil) {
			t.Fatalf("cyclic: %t, found %v", cyclic, cycle)
		}
	})
}

func TestIdentifyReadsOnlyKindsAndNames(t *testing.T) {
	keys, err := admission.Identify(read(t, profile("nonsense: 1"), cluster(""), cluster("")), "apps")
	if got := fmt.Sprint(keys); err != nil || got != "[ClusterProfile x SveltosCluster apps/x]" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := admission.Identify(read(t, renamed(cluster(""), "")), ""); err == nil {
		t.Error("a document without a name was identified")
	}
}

func TestWhatAnApplyMayPrune(t *testing.T) {
	withoutCluster, withCluster := admission.Prunable(admit(t, object(api.KindSecret, ""))), admission.Prunable(admit(t, cluster("")))
	for key, want := range map[api.Key][2]bool{
		{Kind: api.KindSecret, Namespace: "apps", Name: "x"}:         {false, true},
		{Kind: api.KindSecret, Namespace: "other", Name: "x"}:        {false, false},
		{Kind: api.KindClusterProfile, Name: "x"}:                    {true, true},
		{Kind: api.KindCluster, Namespace: "apps", Name: "old"}:      {false, true},
		{Kind: api.KindClusterSummary, Namespace: "apps", Name: "x"}: {false, false},
	} {
		if got := [2]bool{withoutCluster(key), withCluster(key)}; got != want {
			t.Errorf("%s: %v, want %v", key, got, want)
		}
	}
}

func TestValidateMetadataChecksAnEditedObject(t *testing.T) {
	edited := admit(t, profile(""))[0].Object
	if err := admission.ValidateMetadata(edited); err != nil {
		t.Fatal(err)
	}
	edited.SetLabels(map[string]string{"a": "b c"})
	if err := admission.ValidateMetadata(edited); err == nil || !strings.HasPrefix(err.Error(), "ClusterProfile x: metadata.labels[a]: ") {
		t.Errorf("got %v", err)
	}
}

func TestEveryKindThatUsersApplyHasACheck(t *testing.T) {
	for _, kind := range api.KindsWhere(func(row api.KindInfo) bool { return row.Author == api.ByUsers }) {
		_, err := admission.Admit(read(t, object(kind, "")), "")
		if err != nil && strings.Contains(err.Error(), "no check for this kind") {
			t.Errorf("%s needs a case in checkContent", kind)
		}
	}
}
