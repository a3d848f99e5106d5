package helm

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// Output is what a chart gives a cluster, apart from its crds folders.
type Output struct {
	Objects []*kube.Object
	// Hooks are those that the options let run at some time.
	Hooks []*kube.Object
	// Varies says that the chart has drawn a random value or read the clock.
	Varies bool
}

// CRDs returns what an install would write of the chart's crds folders. An install does that before it renders the chart.
func (r *Release) CRDs(ctx context.Context) ([]*kube.Object, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	loaded, err := s.load()
	if err != nil {
		return nil, err
	}
	items, err := s.crds().due(s.crdPolicy(loaded, true))
	crds := make([]*kube.Object, len(items))
	for i, item := range items {
		crds[i] = item.Wanted
	}
	return crds, err
}

// Output is Render with the hooks.
func (r *Release) Output(ctx context.Context) (out Output, err error) {
	s, err := r.open(ctx)
	if err != nil {
		return out, err
	}
	made, err := s.renderOnly()
	if err == nil {
		err = refuseEncryptedHooks(made.Hooks)
	}
	if err != nil {
		return out, err
	}
	out.Varies = made.Varies
	if out.Objects, err = s.finished(made); err != nil {
		return out, err
	}
	for _, hook := range made.Hooks {
		if !slices.ContainsFunc(hook.Events, r.runsHooksOf) {
			continue
		}
		objects, err := read(hook.Path, hook.Manifest)
		if err == nil {
			objects, err = apply.Place(ctx, r.Cluster, objects, r.Namespace)
		}
		if err != nil {
			return out, redact.Errorf("the hook in %s: %w", redact.Safe(hook.Path), err)
		}
		out.Hooks = append(out.Hooks, objects...)
	}
	return out, nil
}

func (r *Release) runsHooksOf(event release.HookEvent) bool {
	switch event {
	case release.HookPreInstall, release.HookPostInstall:
		return !r.Skips().InstallHooks
	case release.HookPreUpgrade, release.HookPostUpgrade, release.HookPreRollback, release.HookPostRollback:
		return !r.Skips().UpgradeHooks
	case release.HookPreDelete, release.HookPostDelete:
		return !r.Options.DisableHooks && !r.Options.UninstallOptions.DisableHooks
	default:
		return r.Options.RunTests
	}
}
