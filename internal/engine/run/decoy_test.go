package run

import (
	"testing"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/wire"
)

// The first release marked only the objects in which it found a Secret's value.
func TestAnObjectIsMarkedConfidentialOnlyOnceItChanges(t *testing.T) {
	written := func(value string, confidential bool, last string) *kube.Object {
		o := &kube.Object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": value}}}
		u := &unit{secrets: render.Secrets{Read: confidential}}
		u.mark(o, apply.Provenance{}, wire.OwnedObject{Hash: last})
		return o
	}
	unmarked, marked := apply.Hash(written("old", false, "")), apply.Hash(written("old", true, ""))
	for _, last := range []string{unmarked, marked} {
		if got := apply.Hash(written("old", true, last)); got != last || unmarked == marked {
			t.Errorf("the same content has the hash %s, after %s", got, last)
		}
	}
	if written("new", true, unmarked).GetAnnotations()[apply.MarkConfidential] == "" {
		t.Error("new content is not marked")
	}
}
