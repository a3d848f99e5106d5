package fleettest

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Keys of the HealthCheck and the ClusterHealthCheck that the functions here make.
var (
	PodsKey  = api.Key{Kind: api.KindHealthCheck, Name: "pods"}
	CheckKey = api.Key{Kind: api.KindClusterHealthCheck, Name: "prod"}
)

// Pods is a HealthCheck.
func Pods() *api.HealthCheck {
	check := Object[*api.HealthCheck](PodsKey)
	check.Spec = api.HealthCheckSpec{ResourceSelectors: []api.ResourceSelector{{Version: "v1", Kind: "Pod"}}, EvaluateHealth: "function evaluate() end"}
	return check
}

// Check is a ClusterHealthCheck of every cluster, with a check of each given type. They are named addons and pods.
func Check(types ...api.LivenessType) *api.ClusterHealthCheck {
	check := Object[*api.ClusterHealthCheck](CheckKey)
	check.Spec.ClusterSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpExists}}}
	for _, each := range types {
		liveness := api.LivenessCheck{Name: "addons", Type: each}
		if each == api.LivenessHealthCheck {
			liveness.Name, liveness.LivenessSourceRef = "pods", &corev1.ObjectReference{Name: PodsKey.Name}
		}
		check.Spec.LivenessChecks = append(check.Spec.LivenessChecks, liveness)
	}
	return check
}

// Pod is an entry of a finding.
func Pod(name string, status api.HealthStatus, message string) wire.Found {
	return wire.Found{APIVersion: "v1", Kind: "Pod", Namespace: "web", Name: name, Health: status, Message: message}
}

// FactOf is a known answer to Pods.
func FactOf(entries ...wire.Found) wire.Fact {
	return wire.Fact{Query: catalog.QueryDigest(Pods()), Finding: &wire.Finding{Objects: entries}, Since: Now}
}

// AddChecked stores a cluster whose plan asks about Pods, and has no jobs.
func (w *World) AddChecked(cluster string) {
	w.Add(cluster)
	plan := PlanOf(cluster)
	plan.Queries = map[api.Key]api.Digest{PodsKey: catalog.QueryDigest(Pods())}
	w.Plan(plan)
}

// Tell reports a fact about Pods.
func (w *World) Tell(cluster string, connection wire.Connection, fact wire.Fact) {
	report := ReportOf(cluster, connection)
	report.Facts = map[api.Key]wire.Fact{PodsKey: fact}
	w.Report(report)
}

// LapseOf is the outcome of a Provisioned unit that is not ready. The lapse is nil if it never has been.
func LapseOf(cluster, profile, unit string, lapse *wire.Lapse) *wire.Outcome {
	o := OutcomeOf(cluster, profile, unit, api.StateProvisioned)
	o.Health, o.Lapse = &api.Health{State: api.HealthNotReady, Message: "Deployment ns/" + unit + ": Available: 0/1"}, lapse
	return o
}

// AddHealthActions adds edits of Pods and of a Check, answers to them, and add-ons that go down.
func (h *History) AddHealthActions(actions map[string]func(*rapid.T)) {
	h.Put(Pods(), Check(api.LivenessAddons, api.LivenessHealthCheck))
	actions["check"] = func(t *rapid.T) {
		check := Check(api.LivenessAddons, api.LivenessHealthCheck)
		switch rapid.IntRange(0, 6).Draw(t, "edit") {
		case 0:
			h.Remove(CheckKey)
		case 1:
			h.Remove(PodsKey)
		case 2:
			check.Spec.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "a"}}
			h.Put(check)
		case 3:
			check.Annotations = map[string]string{api.AnnotationPaused: ""}
			h.Put(check)
		default:
			h.Put(check, Pods())
		}
	}
	actions["answer"] = func(t *rapid.T) {
		name := rapid.SampledFrom(someClusters).Draw(t, "cluster")
		entries := []wire.Found{Pod("api", api.StatusHealthy, ""), Pod("db", api.StatusDegraded, "slow on "+name), Pod("ui", api.StatusProgressing, "")}
		fact := FactOf(entries[:rapid.IntRange(0, len(entries)).Draw(t, "entries")]...)
		if sometimes(t, "unknown") {
			fact.Unknown = "the script has failed"
		}
		plan, report := *h.Plans[name], *h.Reports[name]
		plan.Queries, report.Facts = map[api.Key]api.Digest{PodsKey: fact.Query}, map[api.Key]wire.Fact{PodsKey: fact}
		h.Plans[name], h.Reports[name] = &plan, &report
		h.Plan(&plan)
		h.Report(&report)
	}
	actions["lapse"] = func(t *rapid.T) {
		name := rapid.SampledFrom(someClusters).Draw(t, "cluster")
		o := LapseOf(name, "cni", "c", &wire.Lapse{Since: Now.Add(-time.Hour)})
		o.Incarnation, h.Outcomes[[3]string{name, "cni", "c"}] = h.uid(name), o
		h.Outcome(o)
	}
}
