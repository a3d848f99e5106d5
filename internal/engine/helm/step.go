package helm

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// labelDigest is on each revision that Tender made or adopted. Tender uninstalls no release that lacks it.
const labelDigest = "tender.dev/digest"

// step is what brings a release closer to what is wanted.
type step int

const (
	stepNone step = iota + 1
	// stepAdopt marks a release that somebody else made just as it is wanted.
	stepAdopt
	stepInstall
	stepUpgrade
	// stepUnlock marks a revision failed that a dead process left pending.
	stepUnlock
	stepFinishUninstall
)

func (r *Release) label() string { return labelOf(r.Digest) }

func labelOf(inputs api.Digest) string { return string(inputs[:32]) }

func (r *Release) nextStep(history []*release.Release, wanted *chart.Metadata) step {
	if len(history) == 0 {
		return stepInstall
	}
	last := history[len(history)-1]
	switch status := last.Info.Status; {
	case status.IsPending():
		return stepUnlock
	case status == release.StatusUninstalling:
		return stepFinishUninstall
	case status == release.StatusUninstalled:
		return stepInstall
	case status == release.StatusFailed && !everDeployed(history) && r.replaces():
		// An upgrade would skip the install hooks that the chart has yet to get through.
		return stepInstall
	case status != release.StatusDeployed || !sameChart(last, wanted):
		return stepUpgrade
	}
	// The helm command keeps labels, so the label alone does not show that nobody has upgraded the release since.
	label, ours := last.Labels[labelDigest]
	mayHaveMore := r.reusesValues() || last.Labels[labelAdopted] == revisionOf(last)
	switch {
	case label == r.label() && (sameValues(last.Config, r.Values) || mayHaveMore && holds(last, r.Values)):
		return stepNone
	case !ours && !r.Alters && holds(last, r.Values):
		return stepAdopt
	}
	return stepUpgrade
}

// labelAdopted gives the revision that was adopted, whose values may say more than the wanted ones.
const labelAdopted = "tender.dev/adopted"

func revisionOf(rel *release.Release) string { return strconv.Itoa(rel.Version) }

func (r *Release) replaces() bool {
	asked := r.Options.InstallOptions.Replace
	return asked == nil || *asked
}

func (r *Release) reusesValues() bool {
	o := r.Options.UpgradeOptions
	return !o.ResetValues && (o.ReuseValues || o.ResetThenReuseValues)
}

func everDeployed(history []*release.Release) bool {
	return slices.ContainsFunc(history, func(rel *release.Release) bool {
		return rel.Info.Status == release.StatusDeployed || rel.Info.Status == release.StatusSuperseded
	})
}

func sameChart(rel *release.Release, wanted *chart.Metadata) bool {
	return rel.Chart != nil && rel.Chart.Name() == wanted.Name &&
		strings.TrimPrefix(rel.Chart.Metadata.Version, "v") == strings.TrimPrefix(wanted.Version, "v")
}

func sameValues(a, b map[string]any) bool {
	return len(a)+len(b) == 0 || bytes.Equal(wire.Canonical(a), wire.Canonical(b))
}

// holds reports whether a revision's values, with its chart's defaults, already say all that the wanted ones do.
func holds(rel *release.Release, wanted map[string]any) bool {
	effective, err := chartutil.CoalesceValues(rel.Chart, rel.Config)
	return err == nil && contains(effective, wanted)
}

func contains(have, want map[string]any) bool {
	for key, value := range want {
		below, wasMap := have[key].(map[string]any)
		if above, isMap := value.(map[string]any); wasMap && isMap {
			if !contains(below, above) {
				return false
			}
		} else if !reflect.DeepEqual(have[key], value) {
			return false
		}
	}
	return true
}
