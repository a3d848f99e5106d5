package helm

import (
	"encoding/json"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/wire"
)

func TestNextStep(t *testing.T) {
	wanted := &Release{Digest: wire.DigestOf("wanted"), Values: map[string]any{"replicas": 2.0}}
	about := &chart.Metadata{Name: "app", Version: "1.0.0"}
	type edit = func(*release.Release)
	revision := func(status release.Status, edits ...edit) *release.Release {
		rel := &release.Release{
			Version: 3, Info: &release.Info{Status: status}, Chart: &chart.Chart{Metadata: new(*about), Values: map[string]any{"replicas": 1.0}},
			Config: map[string]any{"replicas": 2.0}, Labels: map[string]string{labelDigest: wanted.label()},
		}
		for _, apply := range edits {
			apply(rel)
		}
		return rel
	}
	byHand := func(rel *release.Release) { rel.Labels = nil }
	extraValue := func(rel *release.Release) { rel.Config["debug"] = true }
	adoptedAt := func(version string) edit { return func(rel *release.Release) { rel.Labels[labelAdopted] = version } }
	const deployed, failed = release.StatusDeployed, release.StatusFailed
	type history = []*release.Release
	for name, c := range map[string]struct {
		history history
		want    step
	}{
		"no release":                          {nil, stepInstall},
		"as wanted":                           {history{revision(deployed)}, stepNone},
		"other inputs":                        {history{revision(deployed, func(rel *release.Release) { rel.Labels[labelDigest] = "other" })}, stepUpgrade},
		"equal inputs are not enough":         {history{revision(deployed), revision(failed)}, stepUpgrade},
		"a first install that failed":         {history{revision(failed)}, stepInstall},
		"a dead process's upgrade":            {history{revision(deployed), revision(release.StatusPendingUpgrade)}, stepUnlock},
		"a dead process's uninstall":          {history{revision(release.StatusUninstalling)}, stepFinishUninstall},
		"uninstalled with its history":        {history{revision(release.StatusUninstalled)}, stepInstall},
		"upgraded by hand, which keeps marks": {history{revision(deployed, extraValue)}, stepUpgrade},
		"made by hand, with more values":      {history{revision(deployed, byHand, extraValue)}, stepAdopt},
		"made by hand, with other values":     {history{revision(deployed, byHand, func(rel *release.Release) { rel.Config = nil })}, stepUpgrade},
		"made by hand, of another version":    {history{revision(deployed, byHand, func(rel *release.Release) { rel.Chart.Metadata.Version = "0.9.0" })}, stepUpgrade},
		"adopted":                             {history{revision(deployed, extraValue, adoptedAt("3"))}, stepNone},
		"adopted, and upgraded by hand since": {history{revision(deployed, extraValue, adoptedAt("2"))}, stepUpgrade},
	} {
		if got := wanted.nextStep(c.history, about); got != c.want {
			t.Errorf("%s: the step is %d, want %d", name, got, c.want)
		}
	}
}

func TestASchemaMayReferOnlyToItself(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "#/definitions/a"}}}`: "",
		`{"$id": "https://x.invalid/s", "properties": {"$ref": {"$ref": "https://x.invalid/s#/a"}}}`:               "",
		`{"allOf": [{"$ref": "file:///values.json"}]}`:                                                             "file:///values.json",
		`{"items": {"$ref": "../values.json#/a"}}`:                                                                 "../values.json",
		`{"$schema": "https://x.invalid/meta"}`:                                                                    "https://x.invalid/meta",
		`{"default": {"$id": "https://x.invalid/s"}, "$ref": "https://x.invalid/s"}`:                               "https://x.invalid/s",
	} {
		var decoded any
		if err := json.Unmarshal([]byte(schema), &decoded); err != nil || outsideReference(decoded) != want {
			t.Errorf("%s refers to %q, want %q (%v)", schema, outsideReference(decoded), want, err)
		}
	}
}
