package helm

import (
	"cmp"
	"context"
	"errors"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// Render returns the objects that Deploy would write, and writes nothing.
func (r *Release) Render(ctx context.Context) ([]*kube.Object, error) {
	if r.Secrets.Review {
		made, err := r.Review(ctx, true)
		return made.Objects, err
	}
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.load(); err != nil {
		return nil, err
	}
	return s.render()
}

func (s *session) render() ([]*kube.Object, error) {
	made, err := s.renderOnly()
	if err != nil {
		return nil, err
	}
	return s.finished(made)
}

// renderOnly returns what the chart and the values would make.
func (s *session) renderOnly() (*rendered, error) {
	if err := s.learnCapabilities(); err != nil {
		return nil, err
	}
	request, deployed := s.renderRequest(), s.records.deployed()
	request.Release.IsInstall, request.Release.IsUpgrade = deployed == nil, deployed != nil
	if deployed != nil && s.reusesValues() {
		request.Values = chartutil.CoalesceTables(runtime.DeepCopyJSON(s.Values), deployed.Config)
	}
	return s.runChart(request)
}

// openWhenIdle lets a helm command finish first.
func (r *Release) openWhenIdle(ctx context.Context) (*session, error) {
	s, err := r.open(ctx)
	for looks := 1; err == nil && s.inOtherHands(); looks++ {
		if err := clock.Sleep(ctx, min(clock.Backoff(looks, 100*time.Millisecond), time.Second)); err != nil {
			return nil, err
		}
		err = s.records.load()
	}
	return s, err
}

// Stored returns the objects of a revision that is still the deployed one. It lets a helm command finish first.
func (r *Release) Stored(ctx context.Context, revision int) ([]*kube.Object, error) {
	s, err := r.openWhenIdle(ctx)
	if err != nil {
		return nil, err
	}
	rel := s.records.deployed()
	if rel == nil || rel.Version != revision {
		return nil, ErrNotDeployed
	}
	if trusted, err := s.trusts(rel); !trusted {
		return nil, cmp.Or(err, ErrNotDeployed)
	}
	return s.storedObjects(rel)
}

// inOtherHands reports whether somebody's helm command is at work on the release. The command counts as dead once it has
// had the release's timeout, by its own clock or by the session's.
func (s *session) inOtherHands() bool {
	last := s.records.last()
	if last == nil || !last.Info.Status.IsPending() && last.Info.Status != release.StatusUninstalling {
		return false
	}
	sinceBegun := min(time.Since(last.Info.LastDeployed.Time), time.Since(last.Info.Deleted.Time))
	return sinceBegun < s.timeout() && time.Since(s.opened) < s.timeout()
}

// ErrNotDeployed says that a revision has been replaced or uninstalled.
var ErrNotDeployed = errors.New("the revision is no longer deployed")
