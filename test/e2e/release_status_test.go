package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func (s summary) release(name string) api.HelmReleaseSummary {
	for _, each := range s.HelmReleaseSummaries {
		if each.ReleaseName == name {
			return each
		}
	}
	return api.HelmReleaseSummary{}
}

func (s summary) feature(id api.Feature) api.FeatureSummary {
	for _, each := range s.FeatureSummaries {
		if each.FeatureID == id {
			return each
		}
	}
	return api.FeatureSummary{}
}

// wantHealthy checks both places in which a release has a status.
func (s summary) wantHealthy(name string, revision int) {
	s.f.t.Helper()
	unit, entry := s.unit(releaseUnit(name)), s.release(name)
	if unit.State != api.StateProvisioned || unit.Message != "" || unit.Attempts != 0 || unit.Revision != revision ||
		entry.State != api.StateProvisioned || entry.FailureMessage != "" {
		s.f.t.Errorf("want %s Provisioned at revision %d with no error, got %+v and %+v", name, revision, unit, entry)
	}
}

func (s summary) wantOwnError(name, own, foreign string) {
	s.f.t.Helper()
	for _, message := range []string{s.unit(releaseUnit(name)).Message, s.release(name).FailureMessage} {
		s.f.mentions(message, own)
		s.f.omits(message, foreign)
	}
}

func TestEachReleaseShowsItsOwnError(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	stack := func(postgres, nginx string, spec ...string) string {
		return profile("stack", append(spec, everywhere, helmCharts(release{name: "postgres", values: postgres}, release{name: "nginx", values: nginx}))...)
	}
	f.deploy(stack("", ""))
	before := c.summary("stack")

	f.apply(stack("", "fail: no such listener"))
	s := c.awaitUnit("stack", releaseUnit("nginx"), api.StateFailed)
	s.wantOwnError("nginx", "no such listener", "postgres")
	s.wantHealthy("postgres", 1)
	equal(f, "postgres", s.unit(releaseUnit("postgres")), before.unit(releaseUnit("postgres")))
	equal(f, "state of nginx's entry", s.release("nginx").State, api.StateFailed)
	equal(f, "state of the pair", s.State, api.StateFailed)

	f.apply(stack("fail: no such disk", "fail: no such listener", "continueOnError: true"))
	c.awaitUnit("stack", releaseUnit("postgres"), api.StateFailed).wantOwnError("postgres", "no such disk", "no such listener")
	c.awaitUnit("stack", releaseUnit("nginx"), api.StateFailed).wantOwnError("nginx", "no such listener", "no such disk")

	f.apply(stack("fail: no such disk", "value: fixed", "continueOnError: true"))
	c.awaitUnit("stack", releaseUnit("nginx"), api.StateProvisioned).wantHealthy("nginx", 2)
	c.awaitUnit("stack", releaseUnit("postgres"), api.StateFailed, "no such disk")
	equal(f, "history of postgres", c.history("postgres"), history{1: "deployed"})
	c.want(values{"postgres": "default", "nginx": "fixed"})
}

func TestOnlyTheReleaseThatTimesOutIsRetried(t *testing.T) {
	f := newFleet(t, "--retry-base=500ms")
	c := f.addCluster("a", workloads)
	stack := func(nginx string) string {
		return profile("stack", everywhere, helmCharts(
			release{name: "postgres", more: waiting},
			release{name: "nginx", values: nginx, more: "options: {wait: true, timeout: 3s}"}))
	}
	f.deploy(stack(""))
	c.settle()
	deployed, versions := time.Now(), c.watch("stack")

	f.apply(stack("gate: never"))
	// A watch may pass over a state that is brief, so this waits until it has shown a failure and the retry that follows.
	f.eventually(func() error {
		var failure, retry api.UnitStatus
		for _, s := range versions() {
			if nginx := s.unit(releaseUnit("nginx")); nginx.State == api.StateFailed {
				failure = nginx
			} else if failure.State != "" && nginx.Attempts == failure.Attempts {
				retry = nginx
				equal(f, "state during a retry", nginx.State, api.StateProvisioning)
				f.mentions(nginx.Message, failure.Message)
			}
		}
		return unless(failure.Attempts >= 2 && retry.State != "", "want two failures of nginx and a retry, got %+v and %+v", failure, retry)
	})
	for _, s := range versions() {
		s.wantHealthy("postgres", 1)
		if nginx := s.unit(releaseUnit("nginx")); nginx.State == api.StateFailed {
			s.wantOwnError("nginx", "nginx", "postgres")
			equal(f, "a failure has no next retry", nginx.NextRetryTime.IsZero(), false)
		}
	}

	f.deploy(stack("value: fixed"))
	c.summary("stack").wantHealthy("postgres", 1)
	for _, name := range c.writes().Since(deployed).Names() {
		f.omits(name, "postgres")
	}
}
