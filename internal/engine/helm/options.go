package helm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Options are no part of a release's digest, since most edits of them leave nothing to do. After such an edit, Deploy
// looks at what the release lacks, and does only that.

// OptionsChange is how a release's options compare with those on the unit's record.
type OptionsChange int

const (
	// OptionsSame is also for a release that has no record yet.
	OptionsSame OptionsChange = iota
	// OptionsEdited is for an edit of one that OptionsDigest covers.
	OptionsEdited
	// OptionsUnrecorded is for a record from before options were kept in it.
	OptionsUnrecorded
)

// CompareOptions takes the recorded state of the release, which may be nil.
func (r *Release) CompareOptions(recorded *wire.ReleaseState) OptionsChange {
	switch {
	case recorded == nil || recorded.Options == r.OptionsDigest():
		return OptionsSame
	case recorded.Options == "":
		return OptionsUnrecorded
	}
	return OptionsEdited
}

// OptionsDigest covers the options that can ask for more of a release that is deployed. The others, such as timeout, only
// say how to get there.
func (r *Release) OptionsDigest() api.Digest {
	o, u := r.Options, r.Options.UpgradeOptions
	return wire.DigestOf(api.HelmOptions{
		Wait: r.waits(), WaitForJobs: o.WaitForJobs, SkipCRDs: o.SkipCRDs, DisableHooks: o.DisableHooks, RunTests: o.RunTests,
		Labels: o.Labels, Description: o.Description, PostRenderStrategy: o.PostRenderStrategy,
		InstallOptions: api.HelmInstallOptions{DisableHooks: o.InstallOptions.DisableHooks},
		UpgradeOptions: api.HelmUpgradeOptions{
			ReuseValues: r.reusesValues(), UpgradeCRDs: u.UpgradeCRDs, DisableHooks: u.DisableHooks, SubNotes: u.SubNotes,
		},
	})
}

// Skips is what the options leave out.
func (r *Release) Skips() wire.Skips {
	o := r.Options
	return wire.Skips{CRDs: o.SkipCRDs, InstallHooks: o.DisableHooks || o.InstallOptions.DisableHooks, UpgradeHooks: o.DisableHooks || o.UpgradeOptions.DisableHooks}
}

// hooksEnabled reports whether the edit may have switched hooks on. With no record of the options, a rollback's revision
// cannot be told from one whose hooks were skipped.
func (r *Release) hooksEnabled(rel *release.Release) bool {
	if r.OptionsChange == OptionsUnrecorded {
		return !strings.HasPrefix(rel.Info.Description, "Rollback to ")
	}
	now := r.Skips()
	return r.Skipped.InstallHooks && !now.InstallHooks || r.Skipped.UpgradeHooks && !now.UpgradeHooks
}

func (r *Release) waits() bool { return r.Options.Wait || r.Options.Atomic }

// optionsAskForUpgrade reports whether a revision with the wanted chart and values lacks what only an upgrade can bring.
// It notes in the session if that is a missing CRD.
func (s *session) optionsAskForUpgrade(loaded *outline) (bool, error) {
	last, changed := s.records.last(), s.OptionsChange != OptionsSame
	var due bool
	var err error
	switch {
	case s.crdPolicy(loaded, false) == allCRDs:
		due, err = s.crds().differ()
	case (s.Skipped.CRDs || s.OptionsChange == OptionsUnrecorded) && s.crdPolicy(loaded, true) == allCRDs:
		due, err = s.crds().wereSkipped()
		s.lacksCRDs = due
	}
	if err != nil || due || !changed {
		return due, err
	}
	if s.hooksEnabled(last) && s.skippedHooks(last) || s.hooksInOtherForm(last) {
		return true, nil
	}
	return s.lacksSubNotes(last)
}

// skippedHooks reports whether a revision was made without the hooks that are enabled now, and an upgrade would run some.
func (r *Release) skippedHooks(rel *release.Release) bool {
	o := r.Options
	ofInstall, ofUpgrade := []release.HookEvent{release.HookPreInstall, release.HookPostInstall}, []release.HookEvent{release.HookPreUpgrade, release.HookPostUpgrade}
	if o.DisableHooks || o.UpgradeOptions.DisableHooks || len(hooksOf(rel.Hooks, ofUpgrade...)) == 0 {
		return false
	}
	installed := rel.Info.FirstDeployed.Equal(rel.Info.LastDeployed)
	if installed && (o.InstallOptions.DisableHooks || len(hooksOf(rel.Hooks, ofInstall...)) == 0) {
		return false
	}
	return !slices.ContainsFunc(rel.Hooks, func(hook *release.Hook) bool {
		return hook.LastRun.Phase != "" && !slices.Contains(hook.Events, release.HookTest)
	})
}

func (r *Release) hooksInOtherForm(rel *release.Release) bool {
	stored := hookForm(rel.Labels[labelHooks])
	return len(rel.Hooks) > 0 && stored != "" && stored != r.hookForm()
}

// lacksSubNotes goes by the number of lines, since notes may tell the time or the revision.
func (s *session) lacksSubNotes(rel *release.Release) (bool, error) {
	if !s.Options.UpgradeOptions.SubNotes {
		return false, nil
	}
	made, err := s.renderOnly()
	return err == nil && strings.Count(made.Notes, "\n") > strings.Count(rel.Info.Notes, "\n"), err
}

// describe gives a revision the labels and the description of the options, and reports whether it lacked any.
func (r *Release) describe(rel *release.Release) bool {
	labels, description := maps.Clone(rel.Labels), rel.Info.Description
	for key, value := range r.Options.Labels {
		// Tender's own labels win, as they do in an upgrade.
		if !strings.HasPrefix(key, "tender.dev/") {
			rel.Labels[key] = value
		}
	}
	// That is how Helm's upgrade is told to drop a label.
	maps.DeleteFunc(rel.Labels, func(key, _ string) bool { return r.Options.Labels[key] == "null" })
	rel.Info.Description = cmp.Or(r.Options.Description, description)
	return rel.Info.Description != description || !maps.Equal(rel.Labels, labels)
}

// followOptions does what edited options ask of a revision that stays.
func (s *session) followOptions(objects []*kube.Object) error {
	if s.OptionsChange == OptionsSame {
		return nil
	}
	if driver.ContainsSystemLabels(s.Options.Labels) {
		return fault.Lasting(redact.Errorf("options.labels has one of Helm's own labels, %s", redact.Safe(strings.Join(driver.GetSystemLabels(), ", "))))
	}
	last := s.records.last()
	if s.describe(last) {
		if err := s.config.Releases.Update(last); err != nil {
			return err
		}
	}
	if !s.waits() || s.OptionsChange != OptionsEdited {
		return nil
	}
	items, err := apply.Observe(s.ctx, s.Cluster, slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return !isAwaited(o) }))
	if err != nil {
		return err
	}
	var live []*kube.Object
	for _, item := range items {
		if item.Live != nil {
			live = append(live, item.Live)
		}
	}
	return s.awaitReady(live, s.Options.WaitForJobs)
}
