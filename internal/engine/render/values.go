package render

import (
	"context"
	"encoding/json"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// Values merges a release's values in Sveltos's order: inline, then valuesFrom, then the valuesFrom that are templates.
func (r *Rendering) Values(ctx context.Context) (map[string]any, error) {
	release, merged := r.unit.Release, map[string]any{}
	add := func(c wire.Content, name, text string) error {
		documents, err := document.ReadMaps(name, []byte(text))
		for _, values := range documents {
			values = r.open(values)
			if err := refuseEncryptedValues(name, values); err != nil {
				return fault.Lasting(err)
			}
			if r.usesDecoysFor(c) {
				values = redact.Decoy(values).(map[string]any)
			}
			merge(merged, values)
		}
		return fault.Lasting(err)
	}
	written := release.Values
	if r.secrets.Decoys && release.DecoyValues != "" {
		written = release.DecoyValues
	}
	inline, err := r.renderer.Values(ctx, "values", written, r.scope)
	if err != nil {
		return nil, err
	}
	if err := add(wire.Content{}, "values", inline); err != nil {
		return nil, err
	}
	if err := r.eachText(ctx, templatesFirst(release.ValuesFrom, false), add); err != nil {
		return nil, err
	}
	// Charts are written for Helm's own reader, to which every number is a float.
	var values map[string]any
	return values, json.Unmarshal(wire.Canonical(merged), &values)
}

// merge joins maps deeply, and replaces all else.
func merge(into, from map[string]any) {
	for key, value := range from {
		below, wasMap := into[key].(map[string]any)
		if above, isMap := value.(map[string]any); wasMap && isMap {
			merge(below, above)
		} else {
			into[key] = value
		}
	}
}
