package run

import (
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
)

func TestOnlyAUnitThatHasWrittenNothingHasOnlyClaims(t *testing.T) {
	claim := wire.OwnedObject{}
	for name, c := range map[string]struct {
		outcome wire.Outcome
		want    bool
	}{
		"claims":           {wire.Outcome{Objects: []wire.OwnedObject{claim, claim}}, true},
		"no object":        {wire.Outcome{}, false},
		"one is written":   {wire.Outcome{Objects: []wire.OwnedObject{claim, {Fields: "f"}}}, false},
		"one is inherited": {wire.Outcome{Objects: []wire.OwnedObject{claim, {Former: "f"}}}, false},
		"a Helm record":    {wire.Outcome{Objects: []wire.OwnedObject{{Hash: "h"}}}, false},
		"a release runs":   {wire.Outcome{Objects: []wire.OwnedObject{claim}, Release: &wire.ReleaseState{}}, false},
		"it was applied":   {wire.Outcome{Objects: []wire.OwnedObject{claim}, Applied: "a"}, false},
	} {
		if got := hasOnlyClaims(&c.outcome); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
