package query

import (
	"context"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// secretName is why an EventSource has no answer. A hidden name would go into the names and content of profiles.
const secretName = "aggregatedSelection has made a name from a Secret's values, and viewers see the names of matches"

// hideSecretNames hides each part of an identity that the script may have made from a Secret's values, and reports whether
// there was any. The places are those of the objects that the script has got.
//
// A part may be shown if one of those objects has it, if the code spells it out, or if the script makes it from decoys too.
func (p *pool) hideSecretNames(ctx context.Context, places []place, returned []wire.Found) (hidden bool, err error) {
	if !slices.ContainsFunc(places, func(at place) bool { return p.picked[at].Secret }) {
		return false, nil
	}
	public := map[string]bool{"": true}
	allow := func(object wire.Found) {
		for _, part := range partsOf(&object) {
			public[*part] = true
		}
	}
	for _, at := range places {
		allow(p.query.identify(at))
	}
	var doubtful []*string
	for i := range returned {
		for _, part := range partsOf(&returned[i]) {
			if !public[*part] && !spellsOut(p.query.Script, *part) {
				doubtful = append(doubtful, part)
			}
		}
	}
	if len(doubtful) == 0 {
		return false, nil
	}
	fromDecoys, err := p.runOnDecoys(ctx, places)
	if err != nil {
		return false, err
	}
	for _, object := range fromDecoys {
		allow(object)
	}
	for _, part := range doubtful {
		if !public[*part] {
			*part, hidden = redact.Hidden, true
		}
	}
	return hidden, nil
}

func partsOf(object *wire.Found) []*string {
	return []*string{&object.APIVersion, &object.Kind, &object.Namespace, &object.Name}
}

func spellsOut(code, text string) bool {
	return strings.Contains(code, `"`+text+`"`) || strings.Contains(code, "'"+text+"'")
}

// runOnDecoys returns nothing if the script fails on them. Labels stay, since scripts find their objects by them.
func (p *pool) runOnDecoys(ctx context.Context, places []place) ([]wire.Found, error) {
	decoys := p.encode(places)
	for i, at := range places {
		if !p.picked[at].Secret {
			continue
		}
		content, err := wire.DecodeUnstructured(decoys.Objects[i])
		if err != nil {
			return nil, err
		}
		object := kube.Object{Object: content}
		labels := object.GetLabels()
		redact.PlantDecoys(content)
		object.SetLabels(labels)
		decoys.Objects[i] = kube.Encode(content)
	}
	said, err := p.query.runOnAll(ctx, decoys)
	return foundOf(said.Entries), err
}
