package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// refused is a manifest that every API server rejects.
const refused = "apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: refused}\nspec: {ports: [{port: 99999}]}"

func TestFailureBlocksLaterUnitsUnlessContinueOnError(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	lists := []string{everywhere, policyRefs("first", "bad", "last"),
		helmCharts(release{name: "bad-chart", values: "fail: broken"}, release{name: "last-chart"})}
	f.apply(source("first", configMap("first", "1")), source("bad", refused), source("last", configMap("last", "1")), profile("web", lists...))
	c.awaitUnit("web", sourceUnit("bad"), api.StateFailed, "refused", "99999")
	c.awaitUnit("web", sourceUnit("last"), api.StateBlocked, "bad")
	c.awaitUnit("web", releaseUnit("last-chart"), api.StateBlocked, "bad-chart")
	c.want(values{"first": "1"})

	f.apply(profile("web", append(lists, "continueOnError: true")...))
	c.awaitUnit("web", sourceUnit("last"), api.StateProvisioned)
	c.awaitUnit("web", releaseUnit("last-chart"), api.StateProvisioned)
	c.awaitUnit("web", sourceUnit("bad"), api.StateFailed)
	c.want(values{"first": "1", "last": "1", "last-chart": "default"})
}

func TestRetriesBackOffUntilTheCauseIsGone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	ref := "policyRefs: [{kind: ConfigMap, namespace: default, name: web, skipNamespaceCreation: true}]"
	f.apply(source("web", configMap("web", "1")), profile("web", everywhere, ref))
	var attempts sandbox.Requests
	f.eventually(func() error {
		attempts = c.writes().On("configmaps")
		return unless(len(attempts) >= 5, "want five attempts, got:\n%s", attempts)
	})
	// From 100ms the fourth pause is 800ms, less any jitter. A slow machine can only lengthen it.
	if pause := attempts[4].Received.Sub(attempts[3].Received); pause < 400*time.Millisecond {
		t.Errorf("the pauses do not grow:\n%s", attempts)
	}
	failed := c.awaitUnit("web", sourceUnit("web"), api.StateFailed, f.ns, "not found")
	if unit := failed.unit(sourceUnit("web")); unit.Attempts < 4 || unit.NextRetryTime.IsZero() {
		t.Errorf("want the attempts counted and a next retry, got %+v", unit)
	}

	c.kubectl("", "create", "namespace", f.ns)
	unit := c.awaitUnit("web", sourceUnit("web"), api.StateProvisioned).unit(sourceUnit("web"))
	if unit.Attempts != 0 || unit.Message != "" || !unit.NextRetryTime.IsZero() {
		t.Errorf("the failure outlived its cause: %+v", unit)
	}
}

func TestMaxConsecutiveFailuresStopsUntilTheInputsChange(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.kubectl("", "create", "namespace", f.ns)
	f.apply(source("web", configMap("web", "1"), "apiVersion: none.example.com/v1\nkind: Unserved\nmetadata: {name: x}"),
		profile("web", everywhere, "maxConsecutiveFailures: 3", policyRefs("web")))
	stopped := c.awaitSummary("web", func(s summary) error {
		return unless(s.feature(api.FeatureResources).Status == api.FeatureFailedNonRetriable, "it still retries: %+v", s.FeatureSummaries)
	}).unit(sourceUnit("web"))
	equal(f, "attempts", stopped.Attempts, 3)
	equal(f, "no next retry", stopped.NextRetryTime.IsZero(), true)
	f.mentions(stopped.Message, "Unserved")

	f.restart()
	c.settle()
	equal(f, "after a restart", c.summary("web").unit(sourceUnit("web")), stopped)

	f.deploy(source("web", configMap("web", "2")))
	c.want(values{"web": "2"})
}
