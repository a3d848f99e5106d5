package admission_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	somePolicy = "[{kind: ConfigMap, namespace: a, name: b}]"
	podCheck   = "[{name: c, featureID: Resources, version: v1, kind: Pod}]"
)

func promotion(spec string) string { return object(api.KindClusterPromotion, "spec: {"+spec+"}") }

func promoted(profileSpec string) string {
	return promotion("profileSpec: {" + profileSpec + "}, stages: [{name: a}]")
}

func firstStage(fields string) string {
	return promotion("profileSpec: {helmCharts: [{" + goodChart + "}]}, stages: [{name: a, " + fields + "}, {name: b}]")
}

func window(fields string) string {
	return firstStage("trigger: {auto: {promotionWindow: {" + fields + "}}}")
}

func TestEveryFieldOfAPromotionIsKept(t *testing.T) {
	written := promotion(`onFailure: Rollback, preserveClusterProfilesOnDelete: true,
		profileSpec: {syncMode: ContinuousWithDriftDetection, tier: 5, maxUpdate: 10%, dependsOn: [cni], helmCharts: [{` + goodChart + `}]},
		stages: [
		{name: lab, clusterSelector: {matchLabels: {ring: lab}}, maxFailures: 2, timeout: 10m0s, trigger: {auto: {delay: 2h0m0s,
			preHealthCheckDeployment: ` + somePolicy + `, postDelayHealthChecks: ` + podCheck + `,
			promotionWindow: {from: '0 8 * * 1-4', to: '@daily', timeZone: Europe/Berlin}}}},
		{name: pilot, maxFailures: 5%, trigger: {manual: {delay: 1m0s, approved: false, automaticReset: false}}},
		{name: canary, trigger: {manual: {}}},
		{name: rest}]`)
	got := stored(t, written)
	if want, kept := read(t, written)[0].Content["spec"], read(t, got)[0].Content["spec"]; !reflect.DeepEqual(kept, want) {
		t.Errorf("got  %v\nwant %v", kept, want)
	}
	if warnings := admission.Warnings(admit(t, written)); warnings != nil {
		t.Error(warnings)
	}
}

func TestBadPromotions(t *testing.T) {
	const stage, auto = "spec.stages[0].", "spec.stages[0].trigger.auto."
	wantRefusals(t, [][2]string{
		{promotion(""), "spec.stages: is required"},
		{promotion("stages: [{name: a}], onFailure: rollback"), `spec.onFailure: unknown value "rollback"; did you mean "Rollback"?`},
		{renamed(promoted(""), "name: "+strings.Repeat("x", 64)), "metadata.name: a promotion's name has at most 63"},
		{renamed(promoted(""), "name: Big"), `metadata.name: "Big" is not a valid name`},
		{promoted("tier: 0"), "spec.profileSpec.tier: must be 1 or more"},
		{promoted("policyRefs: [{kind: ConfigMap}]"), "spec.profileSpec.policyRefs[0].name: is required"},
		{promoted("clusterSelector: {matchLabels: {a: b}}"), "spec.profileSpec.clusterSelector: is a profile's field"},
		{promoted("clusterRefs: [{name: a}]"), "spec.profileSpec.clusterRefs: is a profile's field"},
		{promoted("setRefs: [a]"), "spec.profileSpec.setRefs: "},
		{promoted("syncMode: DryRun"), "spec.profileSpec.syncMode: DryRun deploys nothing"},
		{promoted("syncMode: OneTime"), "spec.profileSpec.syncMode: OneTime keeps"},
		{promoted("dependsOn: [cni, x-a]"), "spec.profileSpec.dependsOn[1]: is the profile of the stage a"},
		{promotion("stages: [{}]"), stage + "name: is required"},
		{promotion("stages: [{name: Prod}]"), stage + `name: "Prod" gives no valid name`},
		{promotion("stages: [{name: " + strings.Repeat("x", 236) + "}]"), stage + `name: "xxx`},
		{promotion("stages: [{name: a}, {name: b}, {name: a}]"), "spec.stages[2]: has the same name as spec.stages[0]"},
		{firstStage("clusterSelector: {matchLabels: {a b: c}}"), stage + "clusterSelector.matchLabels[a b]"},
		{firstStage("maxFailures: -1"), stage + "maxFailures: must be a number of clusters"},
		{firstStage("maxFailures: 101%"), stage + "maxFailures: must be a number of clusters"},
		{firstStage("timeout: -5m"), stage + "timeout: must be a duration"},
		{firstStage("timeout: 0s"), stage + "timeout: must be more than 0s"},
		{firstStage("trigger: {}"), stage + "trigger: needs auto or manual"},
		{firstStage("trigger: {manual: }"), stage + "trigger: needs auto or manual"},
		{firstStage("trigger: {manul: {}}"), stage + `trigger.manul: unknown field; did you mean "manual"?`},
		{firstStage("trigger: {auto: {}, manual: {}}"), stage + "trigger: has both auto and manual"},
		{firstStage("trigger: {auto: {delay: -1s}}"), auto + "delay: must be a duration"},
		{firstStage("trigger: {auto: {preHealthCheckDeployment: [{name: a}]}}"), auto + "preHealthCheckDeployment[0].kind: is required"},
		{firstStage("trigger: {auto: {postDelayHealthChecks: [{name: a, kind: Pod}]}}"), auto + "postDelayHealthChecks[0].featureID: is required"},
		{firstStage("trigger: {manual: {postDelayHealthChecks: " + podCheck + "}}"), stage + "trigger.manual.postDelayHealthChecks[0].featureID: the check would never run"},
		{window("from: '0 25 * * *', to: '@daily'"), auto + "promotionWindow.from: is not a cron expression"},
		{window("from: '@every 1h', to: '@daily'"), auto + "promotionWindow.from: must be a cron expression"},
		{window("from: '@daily'"), auto + "promotionWindow.to: must be a cron expression"},
		{window("from: '@daily', to: '@hourly', timeZone: Berlin"), auto + `promotionWindow.timeZone: has the unknown time zone "Berlin"`},
	})
}

func TestAGateOnTheLastStageGetsAWarning(t *testing.T) {
	for trigger, want := range map[string]string{
		"manual: {}": "spec.stages[1].trigger.manual",
		"auto: {promotionWindow: {from: '@daily', to: '@hourly'}}": "spec.stages[1].trigger.auto.promotionWindow",
		"auto: {delay: 1h}": "",
	} {
		got := ""
		for _, warning := range admission.Warnings(admit(t, promotion("stages: [{name: a}, {name: b, trigger: {"+trigger+"}}]"))) {
			got += warning.Field
		}
		if got != want {
			t.Errorf("%s: got a warning for %q, want %q", trigger, got, want)
		}
	}
}

func TestViewersSeeNoCredentialOfAPromotion(t *testing.T) {
	document := stored(t, strings.Replace(
		firstStage(`trigger: {auto: {preHealthCheckDeployment: [{remoteURL: {url: "https://a.invalid/b?token=hunter2"}}]}}`), "r.invalid", "me:hunter2@r.invalid", 1))
	shown, hidden := redact.Addresses(api.KindClusterPromotion, []byte(document))
	if strings.Count(document, "hunter2") != 2 || !hidden || strings.Contains(string(shown), "hunter2") {
		t.Errorf("%s is shown as %s", document, shown)
	}
}
