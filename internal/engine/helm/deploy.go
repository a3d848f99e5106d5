package helm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

const defaultRecoverAfter = 5

// Deploy brings the release to the wanted chart and values, from any state, and writes nothing if it is there.
// It returns the revision that is deployed, if one is, also with an error. The caller must own the release alone.
func (r *Release) Deploy(ctx context.Context, steps Steps) (*wire.ReleaseState, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	s.steps = steps
	err = s.deploy()
	if err == nil && r.Options.RunTests {
		err = s.test()
	}
	s.renewSeal()
	return s.records.state(), s.explain(err)
}

func (s *session) deploy() error {
	loaded, err := s.load()
	if err != nil {
		return err
	}
	switch s.nextStep(s.records.history, loaded.Chart.Metadata) {
	case stepUnlock:
		err = s.unlock()
	case stepFinishUninstall:
		err = s.uninstall(false)
	default:
	}
	if err != nil {
		return err
	}
	next, err := s.decide(loaded)
	if err != nil {
		return err
	}
	switch next {
	case stepInstall:
		err = s.install(loaded)
	case stepUpgrade:
		err = s.upgrade(loaded)
	default:
		return s.keep(next == stepAdopt)
	}
	if last := s.records.last(); err == nil && (last == nil || last.Info.Status != release.StatusDeployed) {
		return redact.Errorf("record the release as deployed: %w", cmp.Or(s.cause, errors.New("Helm did not"))) //nolint:staticcheck // A name.
	}
	return err
}

func (s *session) unlock() error {
	last := s.records.last()
	last.SetStatus(release.StatusFailed, "Cut short while "+last.Info.Status.String())
	return s.config.Releases.Update(last)
}

// keep puts the objects of a release that is as wanted on record.
func (s *session) keep(adopt bool) error {
	last := s.records.last()
	objects, err := s.storedObjects(last)
	if err != nil {
		return err
	}
	if err := s.steps.Claim(s.ctx, apply.AllOwned(objects), nil); err != nil {
		return s.fail(err)
	}
	if !adopt {
		return s.followOptions(objects)
	}
	if last.Labels == nil {
		last.Labels = map[string]string{}
	}
	last.Labels[labelDigest], last.Labels[labelAdopted] = s.label(), revisionOf(last)
	s.markConfidential(last.Labels)
	return s.config.Releases.Update(last)
}

func (r *Release) labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, r.Options.Labels)
	labels[labelDigest], labels[labelHooks] = r.label(), string(r.hookForm())
	r.markConfidential(labels)
	return labels
}

// markConfidential marks for good, since Helm carries labels over to later revisions, as reuseValues does values.
func (r *Release) markConfidential(labels map[string]string) {
	if r.Secrets.Read {
		labels[apply.MarkConfidential] = "true"
	}
}

func (s *session) install(loaded *outline) error {
	o := s.Options
	every := defaultRecoverAfter
	if asked := o.InstallOptions.RecoverAfterConsecutiveFailures; asked != nil {
		every = int(*asked)
	}
	former, err := s.formerObjects()
	if err != nil {
		return err
	}
	if every > 0 && s.Failures > 0 && s.Failures%every == 0 {
		// No revision is deployed, so this loses only the records of failures.
		for _, rel := range slices.Clone(s.records.history) {
			if _, err := s.records.Delete(recordKey(rel)); err != nil {
				return err
			}
		}
	}
	if err := s.prepare(s.crdPolicy(loaded, true)); err != nil {
		return err
	}
	if err := s.renderStandIn(loaded, s.renderRequest()); err != nil {
		return err
	}
	install := action.NewInstall(s.config)
	install.ReleaseName, install.Namespace, install.Labels, install.Description = s.Name, s.Namespace, s.labels(), o.Description
	install.Wait, install.WaitForJobs, install.Timeout, install.Atomic = o.Wait, o.WaitForJobs, s.timeout(), o.Atomic
	install.Replace, install.DisableHooks = s.replaces(), o.DisableHooks || o.InstallOptions.DisableHooks
	install.PostRenderer = &gate{s, s.admission(former, true)}
	_, err = install.Run(s.standIn.empty, nil)
	return err
}

func (s *session) upgrade(loaded *outline) error {
	o, u := s.Options, s.Options.UpgradeOptions
	former, err := s.formerObjects()
	if err != nil {
		return err
	}
	if err := s.refuseExposedValues(); err != nil {
		return err
	}
	trusted, err := s.trusts(s.records.fallback())
	if err != nil {
		return err
	}
	if !u.Force && trusted {
		if err := s.noteReplaced(); err != nil {
			return err
		}
	}
	if err := s.prepare(s.crdPolicy(loaded, false)); err != nil {
		return err
	}
	if err := s.renderStandIn(loaded, s.upgradeRequest()); err != nil {
		return err
	}
	upgrade := action.NewUpgrade(s.config)
	upgrade.Namespace, upgrade.Labels, upgrade.Description = s.Namespace, s.labels(), o.Description
	upgrade.Wait, upgrade.WaitForJobs, upgrade.Timeout, upgrade.Atomic = s.waits(), o.WaitForJobs, s.timeout(), o.Atomic && trusted
	upgrade.Force, upgrade.DisableHooks, upgrade.CleanupOnFail = u.Force, o.DisableHooks || u.DisableHooks, u.CleanupOnFail
	upgrade.MaxHistory, upgrade.ResetValues = s.maxHistory(), true
	upgrade.PostRenderer = &gate{s, s.admission(former, false)}
	_, err = upgrade.Run(s.Name, s.standIn.empty, nil)
	return err
}

// test runs the test hooks, unless this revision has passed them.
func (s *session) test() error {
	untested := func(h *release.Hook) bool {
		return slices.Contains(h.Events, release.HookTest) && h.LastRun.Phase != release.HookPhaseSucceeded
	}
	if !slices.ContainsFunc(s.records.last().Hooks, untested) {
		return nil
	}
	testing := action.NewReleaseTesting(s.config)
	testing.Namespace, testing.Timeout = s.Namespace, s.timeout()
	if _, err := testing.Run(s.Name); err != nil {
		return redact.Errorf("the chart's tests failed: %w", err)
	}
	return nil
}
