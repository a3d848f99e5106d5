package helm

import (
	"testing"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestOnlyHooksThatWereSkippedAskForAnUpgrade(t *testing.T) {
	both, ofUpgrade := []release.HookEvent{release.HookPreInstall, release.HookPreUpgrade}, []release.HookEvent{release.HookPreUpgrade}
	noInstallHooks := api.HelmOptions{InstallOptions: api.HelmInstallOptions{DisableHooks: true}}
	for name, c := range map[string]struct {
		options        api.HelmOptions
		events         []release.HookEvent
		phase          release.HookPhase
		upgraded, want bool
	}{
		"an install skipped it":             {events: both, want: true},
		"an upgrade skipped it":             {events: ofUpgrade, upgraded: true, want: true},
		"it ran":                            {events: both, phase: release.HookPhaseSucceeded},
		"an install had no cause to run it": {events: ofUpgrade},
		"an upgrade would not run it":       {events: []release.HookEvent{release.HookPreInstall}},
		"hooks are still disabled":          {options: api.HelmOptions{DisableHooks: true}, events: both},
		"those of an install still are":     {options: noInstallHooks, events: both},
	} {
		rel := &release.Release{Info: &release.Info{}, Hooks: []*release.Hook{{Events: c.events, LastRun: release.HookExecution{Phase: c.phase}}}}
		if c.upgraded {
			rel.Info.LastDeployed = helmtime.Unix(1, 0)
		}
		if got := (&Release{Options: c.options}).skippedHooks(rel); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
