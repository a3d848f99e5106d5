package admission_test

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestHealthChecks(t *testing.T) {
	const pods, script = `resourceSelectors: [{group: "", version: v1, kind: Pod}]`, `evaluateHealth: "function evaluate() return {} end"`
	health := func(spec string) string { return object(api.KindHealthCheck, "spec: {"+spec+"}") }
	checks := func(list string) string {
		return object(api.KindClusterHealthCheck, "spec: {livenessChecks: ["+list+"]}")
	}
	notifying := func(list string) string {
		return object(api.KindClusterHealthCheck, "spec: {livenessChecks: [{name: a, type: Addons}], notifications: ["+list+"]}")
	}
	admit(t, health(pods+", "+script),
		checks("{name: a, type: Addons}, {name: a, type: HealthCheck, livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: pods}}"))
	admit(t, notifying("{name: a, type: KubernetesEvent}, {name: b, type: Slack, notificationRef: {apiVersion: v1, kind: Secret, name: slack}}"))
	wantRefusals(t, [][2]string{
		{health(script), "spec.resourceSelectors: is required"},
		{health(pods), "spec.evaluateHealth: is required"},
		{health(pods + `, evaluateHealth: "function evaluate("`), "spec.evaluateHealth: "},
		{checks(""), "spec.livenessChecks: is required"},
		{checks("{type: Addons}"), "spec.livenessChecks[0].name: is required"},
		{checks("{name: a, type: Addon}"), `spec.livenessChecks[0].type: unknown value "Addon"`},
		{checks("{name: a, type: Addons}, {name: a, type: Addons}"), "spec.livenessChecks[1]"},
		{checks("{name: a, type: HealthCheck}"), "spec.livenessChecks[0].livenessSourceRef: is required"},
		{checks("{name: a, type: HealthCheck, livenessSourceRef: {kind: EventSource, name: a}}"), "spec.livenessChecks[0].livenessSourceRef.kind"},
		{notifying("{name: a, type: Slak}"), `spec.notifications[0].type: unknown value "Slak"`},
		{notifying("{name: a, type: SMTP}"), "spec.notifications[0].notificationRef: is required"},
		{notifying("{name: a, type: Teams, notificationRef: {kind: ConfigMap, name: a}}"), "spec.notifications[0].notificationRef.kind"},
		{notifying("{name: a, type: Teams, notificationRef: {kind: Secret}}"), "spec.notifications[0].notificationRef.name: is required"},
		{notifying("{name: a, type: KubernetesEvent}, {name: a, type: KubernetesEvent}"), "spec.notifications[1]"},
	})
}
