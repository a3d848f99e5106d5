package helm

import (
	"cmp"
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Foresight is what Deploy would do.
type Foresight struct {
	Objects []*kube.Object
	// CRDs are those of the crds folders that would be written.
	CRDs  []*apply.Item
	Hooks []contract.Hook
	// Admit, if set, says why one of the Objects could not be taken into the release.
	Admit func(*apply.Item) error
	// WasConfidential says that the deployed revision may have been made with a Secret's values.
	WasConfidential bool
}

// Foresee writes nothing.
func (r *Release) Foresee(ctx context.Context) (seen Foresight, err error) {
	s, err := r.open(ctx)
	if err != nil {
		return seen, err
	}
	loaded, err := s.load()
	if err != nil {
		return seen, err
	}
	next, err := s.decide(loaded)
	if err != nil {
		return seen, err
	}
	made, err := s.rehearse()
	if err != nil {
		return seen, err
	}
	seen.WasConfidential = s.deployedInConfidence()
	if seen.Objects, err = s.finished(made); err != nil || next == stepNone || next == stepAdopt {
		return seen, err
	}
	o := s.Options
	installs := next == stepInstall || next == stepFinishUninstall || next == stepUnlock && !everDeployed(s.records.history) && s.replaces()
	if seen.Admit, err = s.admission(installs); err != nil {
		return seen, err
	}
	switch {
	case o.DisableHooks:
	case installs && !o.InstallOptions.DisableHooks:
		seen.Hooks = hooksOf(made.Hooks, release.HookPreInstall, release.HookPostInstall)
	case !installs && !o.UpgradeOptions.DisableHooks:
		seen.Hooks = hooksOf(made.Hooks, release.HookPreUpgrade, release.HookPostUpgrade)
	}
	if o.RunTests {
		seen.Hooks = append(seen.Hooks, hooksOf(made.Hooks, release.HookTest)...)
	}
	seen.CRDs, err = s.dueCRDs(s.crdPolicy(loaded, installs))
	return seen, err
}

// Hooks returns those that Uninstall would run.
func (i *Installed) Hooks() []contract.Hook {
	if o := i.session.Options; !i.Exists || o.DisableHooks || o.UninstallOptions.DisableHooks {
		return nil
	}
	return hooksOf(i.session.records.last().Hooks, release.HookPreDelete, release.HookPostDelete)
}

// hooksOf lists a revision's hooks in the order in which Helm runs them.
func hooksOf(all []*release.Hook, events ...release.HookEvent) (hooks []contract.Hook) {
	ordered := slices.SortedStableFunc(slices.Values(all), func(a, b *release.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name))
	})
	for _, event := range events {
		for _, hook := range ordered {
			if slices.Contains(hook.Events, event) {
				hooks = append(hooks, contract.Hook{Event: event.String(), Kind: hook.Kind, Name: hook.Name})
			}
		}
	}
	return hooks
}

// deployedInConfidence is true of somebody else's release too, of which it is not known where the values came from.
func (s *session) deployedInConfidence() bool {
	deployed := s.deployedRevision()
	return deployed != nil && (deployed.Labels[apply.MarkConfidential] != "" || deployed.Labels[labelDigest] == "")
}
