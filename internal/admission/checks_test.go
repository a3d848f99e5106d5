package admission_test

import "testing"

func TestAJobThatCouldNeverRunIsRefused(t *testing.T) {
	const at, ref = "spec.preDeleteChecks[0].", "jobRef: {kind: ConfigMap, name: smoke}"
	job := func(fields, beside string) string {
		return profile("preDeleteChecks: [{name: c, featureID: Helm, jobCheck: {" + fields + "}, " + beside + "}]")
	}
	wantRefusals(t, [][2]string{
		{job("", ""), at + "jobCheck.jobRef: is required"},
		{job("jobRef: {name: a}", ""), at + "jobCheck.jobRef.kind: is required"},
		{job("jobRef: {kind: Job, name: a}", ""), at + "jobCheck.jobRef.kind: unknown value"},
		{job("jobRef: {kind: Secret}", ""), at + "jobCheck.jobRef.name: is required"},
		{job(ref+", timeout: 0s", ""), at + "jobCheck.timeout: must be more than 0s"},
		{job(ref+", timeout: -1m", ""), at + "jobCheck.timeout: must be a duration"},
		{job(ref, "script: s"), at + "script: would never run"},
		{job(ref, "evaluateCEL: [{name: a, rule: 'true'}]"), at + "evaluateCEL: would never run"},
		{job(ref, "metricQueries: [{name: q, query: up}]"), at + "metricQueries: would never run"},
		{check("jobCheck: {" + ref + "}"), "spec.validateHealths[0].featureID: the Job would never run"},
	})
}

func TestAClusterCheckThatCouldNeverRunIsRefused(t *testing.T) {
	const at, passes = "spec.livenessChecks[0].resourceSelectors[0].", "condition: 'function evaluate() return {pass = true} end'"
	selector := func(fields string) string {
		return cluster("livenessChecks: [{name: a, resourceSelectors: [{" + fields + "}]}]")
	}
	pods := func(fields string) string { return selector("version: v1, kind: Pod, " + fields) }
	wantRefusals(t, [][2]string{
		{cluster("readinessChecks: [{" + passes + "}]"), "spec.readinessChecks[0].name: is required"},
		{cluster("readinessChecks: [{name: a}]"), "spec.readinessChecks[0].resourceSelectors: is required"},
		{cluster("readinessChecks: [{name: a, " + passes + "}, {name: a, " + passes + "}]"), "spec.readinessChecks[1]: has the same name"},
		{cluster("readinessChecks: [{name: a, condition: 'function evaluate( end'}]"), "spec.readinessChecks[0].condition: Lua script code, line 1"},
		{cluster("readinessChecks: [{name: a, condition: 'return true'}]"), "spec.readinessChecks[0].condition: must define the function evaluate"},
		{selector("version: v1"), at + "kind: is required"},
		{selector("kind: Pod"), at + "version: is required"},
		{selector("version: apps/v1, kind: Deployment"), at + "version: must be the version alone"},
		{pods("labelFilters: [{key: a}]"), at + "labelFilters[0].operation: is required"},
		{pods("selector: {matchExpressions: [{key: a, operator: In}]}"), at + "selector.matchExpressions[0].values: is required"},
		{pods("evaluateCEL: [{name: torn, rule: 'resource =='}]"), at + "evaluateCEL[0].rule: CEL rule torn"},
		{pods("evaluate: 'end'"), at + "evaluate: Lua script"},
	})
}
