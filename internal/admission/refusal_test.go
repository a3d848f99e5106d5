package admission_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// wantRefusals holds documents with one fault each, and the start of the field and message that name it.
// The text hunter2 stands for a secret.
func wantRefusals(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		problems := refuse(t, c[0])
		if len(problems) != 1 || !strings.HasPrefix(problems[0].Field+": "+problems[0].Message, c[1]) || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%.200s\n got %v\nwant %s", c[0], problems, c[1])
		}
	}
}

const goodChart = `repositoryURL: "https://r.invalid", chartName: c, chartVersion: "1", releaseName: r, releaseNamespace: ns`

func chart(more string) string { return profile("helmCharts: [{" + goodChart + ", " + more + "}]") }

func editedChart(old, replacement string) string {
	return strings.Replace(chart(""), old, replacement, 1)
}

func policy(fields string) string { return profile("policyRefs: [{" + fields + "}]") }

func check(fields string) string {
	return profile("validateHealths: [{name: c, featureID: Helm, " + fields + "}]")
}

func source(kind api.Kind, url, more string) string {
	return object(kind, `spec: {url: "`+url+`", `+more+"}")
}

func git(more string) string { return source(api.KindGitRepository, "https://g.invalid", more) }
func oci(more string) string { return source(api.KindOCIRepository, "oci://r.invalid/a", more) }

func TestKindsAndMetadata(t *testing.T) {
	secret := object(api.KindSecret, "")
	wantRefusals(t, [][2]string{
		{"{apiVersion: v1}", "kind: is required"},
		{"{Kind: Secret}", `kind: is required; is "Kind" a misspelling`},
		{"{kind: ClusterProfil}", `kind: unknown kind; did you mean "ClusterProfile"?`},
		{"{kind: Deployment}", "kind: Tender does not store this kind; to deploy it, put it in a ConfigMap"},
		{object(api.KindClusterSummary, ""), "kind: Tender reports this kind"},
		{"{kind: Secret, metadata: {name: x}}", "apiVersion: is required; use v1"},
		{"{apiVersion: kubeflow.org/v1, kind: Profile, spec: {owner: x}}", `apiVersion: "kubeflow.org/v1" is not a version of this kind`},
		{renamed(secret, ""), "metadata.name: is required"},
		{renamed(secret, "name: 7"), "metadata.name: must be a string, not a number; put it in quotes"},
		{renamed(secret, "name: Big"), `metadata.name: "Big" is not a valid name`},
		{renamed(object(api.KindNamespace, ""), "name: a.b"), `metadata.name: "a.b" is not a valid namespace`},
		{renamed(secret, "name: x, namespace: a.b"), `metadata.namespace: "a.b" is not a valid namespace`},
		{renamed(secret, "name: x, namespace: 7"), "metadata.namespace: must be a string"},
		{renamed(secret, "name: x, labels: {a: true}"), "metadata.labels[a]: must be a string, not a boolean; put it in quotes"},
		{renamed(secret, "name: x, labels: {a b: c}"), `metadata.labels[a b]: "a b" is not a valid key`},
		{renamed(secret, "name: x, annotations: {a: "+strings.Repeat("x", 256<<10)+"}"), "metadata.annotations: must not exceed 256 KiB"},
		{renamed(secret, "name: x, name: x"), "metadata.name: is written a second time on line 1"},
	})
}

func TestMisspeltFieldsGetOneHint(t *testing.T) {
	wantRefusals(t, [][2]string{
		{profile("helmChart: []"), `spec.helmChart: unknown field; did you mean "helmCharts"?`},
		{editedChart("repositoryURL", "repositoryUrl"), `spec.helmCharts[0].repositoryUrl: unknown field; did you mean "repositoryURL"?`},
		{chart("options: {wiat: true}"), `spec.helmCharts[0].options.wiat: unknown field; did you mean "wait"?`},
		{policy(`remoteUrl: {url: "https://a.invalid"}`), `spec.policyRefs[0].remoteUrl: unknown field; did you mean "remoteURL"?`},
		{profile("clusterSelector: {env: prod}"), "spec.clusterSelector.env: unknown field; use one of matchExpressions, matchLabels"},
		{renamed(profile(""), "Name: x"), `metadata.Name: unknown field; did you mean "name"?`},
		{profile("syncMode: continuous"), `spec.syncMode: unknown value "continuous"; did you mean "Continuous"?`},
		{profile("stopMatchingBehavior: Keep"), `spec.stopMatchingBehavior: unknown value "Keep"; use one of WithdrawPolicies, LeavePolicies`},
	})
}

func TestValuesOfTheWrongType(t *testing.T) {
	wantRefusals(t, [][2]string{
		{profile("reloader: 'true'"), "spec.reloader: must be true or false, not a string"},
		{profile("tier: high"), "spec.tier: must be a whole number, not a string"},
		{profile("tier: 1.5"), "spec.tier: must be a whole number of at most"},
		{profile("tier: 3000000000"), "spec.tier: must be a whole number of at most"},
		{profile("maxConsecutiveFailures: -1"), "spec.maxConsecutiveFailures: must not be negative"},
		{profile("dependsOn: cni"), "spec.dependsOn: must be a list, not a string"},
		{profile("helmCharts: [null]"), "spec.helmCharts[0]: is an empty list item"},
		{profile("extraLabels: [a]"), "spec.extraLabels: must be a map, not a list"},
		{object(api.KindCluster, "spec: x"), "spec: must be a map, not a string"},
		{editedChart(`"1"`, "1.10"), "spec.helmCharts[0].chartVersion: must be a string, not a number; put it in quotes"},
		{chart("values: {password: hunter2}"), "spec.helmCharts[0].values: must be a string, not a map; to pass YAML as text"},
		{chart("options: {timeout: 300}"), "spec.helmCharts[0].options.timeout: must be a duration"},
		{object(api.KindSecret, "data: {a: hunter2}"), "data[a]: must be base64"},
	})
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	cases := [][2]string{
		{"{kind: AccessRequest}", "kind"},
		{"{kind: Bucket}", "kind"},
		{cluster("workloadIdentity: {provider: AWS}"), "spec.workloadIdentity"},
		{editedChart("https:", "bucket:"), "spec.helmCharts[0].repositoryURL"},
		{policy("kind: Bucket, name: a"), "spec.policyRefs[0].kind"},
		{profile("templateResourceRefs: [{identifier: a, resource: {kind: Node, name: a}}]"), "spec.templateResourceRefs[0].resource.kind"},
		{git("serviceAccountName: a"), "spec.serviceAccountName"},
		{git("provider: github"), "spec.provider"},
		{oci("verify: {provider: notation}"), "spec.verify.provider"},
	}
	for i := range cases {
		cases[i][1] += ": not supported yet: "
	}
	wantRefusals(t, cases)
}

func TestProfiles(t *testing.T) {
	expression := func(fields string) string {
		return profile("clusterSelector: {matchExpressions: [{key: a, " + fields + "}]}")
	}
	resource := func(identifier, fields string) string {
		return "{identifier: " + cmp.Or(identifier, "''") + ", resource: {name: a, " + fields + "}}"
	}
	resources := func(refs ...string) string { return profile("templateResourceRefs: [" + strings.Join(refs, ",") + "]") }
	wantRefusals(t, [][2]string{
		{profile("clusterSelector: env=prod"), "spec.clusterSelector: is a string only in v1alpha1"},
		{alpha(profile("clusterSelector: 'a in b'")), "spec.clusterSelector: is not a label selector"},
		{alpha(profile("clusterSelector: a>1")), "spec.clusterSelector: is not a label selector: clusters cannot be selected with gt"},
		{expression("operator: In"), "spec.clusterSelector.matchExpressions[0].values: is required with the operator In"},
		{expression("operator: Exists, values: [b]"), "spec.clusterSelector.matchExpressions[0].values: must be empty"},
		{expression("operator: In, values: [b c]"), `spec.clusterSelector.matchExpressions[0].values[0]: "b c" is not a valid label value`},
		{profile("clusterRefs: [{name: a}]"), "spec.clusterRefs[0].namespace: is required"},
		{profile("clusterRefs: [{name: a, namespace: b, apiVersion: v1}]"), `spec.clusterRefs[0].apiVersion: "v1" is not a version of SveltosCluster`},
		{profile("maxUpdate: 101%"), "spec.maxUpdate: must be a number of clusters, or a percentage from 0% to 100%"},
		{profile("maxUpdate: -1"), "spec.maxUpdate: must be a number"},
		{profile("dependsOn: [x]"), "spec.dependsOn: forms a cycle: x -> x"},
		{profile("dependsOn: ['']"), "spec.dependsOn[0]: is required"},
		{resources(resource("", "kind: Secret")), "spec.templateResourceRefs[0].identifier: is required"},
		{resources(resource("a", "kind: Secrets")), `spec.templateResourceRefs[0].resource.kind: unknown value "Secrets"; did you mean "Secret"?`},
		{resources(resource("a", "kind: Secret"), resource("a", "kind: ConfigMap")), "spec.templateResourceRefs[1]: has the same identifier as"},
		{profile("patches: [{target: {kind: A}}]"), "spec.patches[0].patch: is required"},
		{profile("patches: [{patch: a, target: {name: '*'}}]"), "spec.patches[0].target.name: error parsing regexp"},
		{profile("patches: [{patch: a, target: {labelSelector: 'a in'}}]"), "spec.patches[0].target.labelSelector: is not a selector"},
		{profile("patchesFrom: [{kind: Bucket, name: a}]"), "spec.patchesFrom[0].kind: unknown value"},
		{profile("patchesFrom: [{kind: GitRepository, name: a}]"), "spec.patchesFrom[0].path: is required"},
		{profile("patchesFrom: [{kind: OCIRepository, name: a, path: a/../../b}]"), `spec.patchesFrom[0].path: path "a/../../b" leads out of the tree`},
		{profile("patchesFrom: [{kind: GitRepository, name: a, path: values/}]"), `spec.patchesFrom[0].path: path "values/" names no file`},
		{profile("patchesFrom: [{kind: ConfigMap, name: a, path: b}]"), "spec.patchesFrom[0].path: is for a GitRepository or OCIRepository"},
		{profile("driftExclusions: [{}]"), "spec.driftExclusions[0].paths: is required"},
		{profile("driftExclusions: [{paths: [spec.replicas]}]"), `spec.driftExclusions[0].paths[0]: "spec.replicas" is not a JSON pointer`},
	})
}

func TestChartsAndReferences(t *testing.T) {
	const at = "spec.helmCharts[0]."
	wantRefusals(t, [][2]string{
		{editedChart(`chartVersion: "1",`, ""), at + "chartVersion: is required"},
		{editedChart("releaseName: r", "releaseName: "+strings.Repeat("r", 54)), at + "releaseName: has 54 characters, and Helm allows 53"},
		{editedChart("https://", "me:hunter2@"), at + "repositoryURL: must begin with https://"},
		{editedChart("r.invalid", "me:hunter2@"), at + "repositoryURL: is not a valid URL"},
		{editedChart("https:", "gitrepository:"), at + "repositoryURL: must have the form gitrepository://namespace/name/path"},
		{chart("helmChartAction: Delete"), at + "helmChartAction: unknown value"},
		{chart("valuesFrom: [{name: a}]"), at + "valuesFrom[0].kind: is required"},
		{chart("options: {postRenderStrategy: all}"), at + "options.postRenderStrategy: unknown value"},
		{chart("options: {uninstallOptions: {deletionPropagation: now}}"), at + "options.uninstallOptions.deletionPropagation: unknown value"},
		{chart("registryCredentialsConfig: {credentials: {namespace: a}}"), at + "registryCredentialsConfig.credentials.name: is required"},
		{chart("}, {" + goodChart), "spec.helmCharts[1]: has the same releaseNamespace and releaseName as spec.helmCharts[0]"},
		{policy("name: a"), "spec.policyRefs[0].kind: is required, unless there is a remoteURL"},
		{policy("kind: Secret, name: a, remoteURL: {}"), "spec.policyRefs[0]: has both kind and remoteURL"},
		{policy(`remoteURL: {url: "file:///a"}`), "spec.policyRefs[0].remoteURL.url: must begin with"},
		{policy("kind: GitRepository, name: a, path: ./b/}, {kind: GitRepository, name: a, path: b"), "spec.policyRefs[1]: has the same source and path"},
		{profile("kustomizationRefs: [{kind: Secret, name: a}, {kind: Secret, name: a}]"), "spec.kustomizationRefs[1]: has the same source, path and settings"},
		{profile(`kustomizationRefs: [{remoteURL: {url: "oci://a/b", template: true}}]`), "spec.kustomizationRefs[0].remoteURL.template: is for policyRefs only"},
	})
}

func TestChecks(t *testing.T) {
	const at, query, metrics = "spec.validateHealths[0].", "{name: q, query: up}", `metricSource: {url: "http://m.invalid"}, `
	wantRefusals(t, [][2]string{
		{profile("preDeleteChecks: [{name: c, kind: Pod}]"), "spec.preDeleteChecks[0].featureID: is required"},
		{check(""), at + "kind: is required, unless there are metricQueries"},
		{check("kind: Pod, labelFilters: [{key: a, operation: Equals}]"), at + `labelFilters[0].operation: unknown value "Equals"; did you mean "Equal"?`},
		{check("kind: Pod, evaluateCEL: [{name: a}]"), at + "evaluateCEL[0].rule: is required"},
		{check("script: s, metricQueries: [" + query + "]"), at + "metricSource: is required with metricQueries"},
		{check(metrics + "metricQueries: [" + query + "]"), at + "script: is required in a check that has only metricQueries"},
		{check(metrics + "script: s, metricQueries: [" + query + "," + query + "]"), at + "metricQueries[1]: has the same name"},
	})
}

func TestClustersSourcesAndData(t *testing.T) {
	window := func(from string) string { return cluster("activeWindow: {from: '" + from + "', to: '0 7 * * 1'}") }
	wantRefusals(t, [][2]string{
		{cluster("consecutiveFailureThreshold: -1"), "spec.consecutiveFailureThreshold: must not be negative"},
		{cluster("kubeconfigKeyName: a/b"), "spec.kubeconfigKeyName: is not a valid data key"},
		{cluster("tokenRequestRenewalOption: {}"), "spec.tokenRequestRenewalOption.renewTokenRequestInterval: is required"},
		{window("@daily"), "spec.activeWindow.from: must be a cron expression of five fields"},
		{window("0 25 * * *"), "spec.activeWindow.from: is not a cron expression"},
		{window("0 0 30 2 *"), "spec.activeWindow.from: names a day that does not exist"},
		{source(api.KindGitRepository, "git@g.invalid:a/b", ""), "spec.url: must begin with https:// or http:// or ssh://"},
		{git("ref: {semver: newest}"), `spec.ref.semver: "newest" is not a version range`},
		{git("ref: {commit: main}"), "spec.ref.commit: must be the hexadecimal hash"},
		{git("secretRef: {}"), "spec.secretRef.name: is required"},
		{oci("ref: {digest: abc}"), "spec.ref.digest: must be a digest"},
		{oci("layerSelector: {operation: move}"), "spec.layerSelector.operation: unknown value"},
		{object(api.KindConfigMap, "data: {'': a}"), "data: has an empty key"},
		{object(api.KindConfigMap, "data: {a: b}, binaryData: {a: eA==}"), "binaryData[a]: is also a key of data"},
		{object(api.KindSecret, "stringData: {a: "+strings.Repeat("hunter2", 150000)+"}"), ": holds 1050000 bytes, and the limit is 1 MiB"},
	})
}
