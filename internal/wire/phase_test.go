package wire

import (
	"encoding/json"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestPhasesAreStoredAsTheFlagsOfFormat1(t *testing.T) {
	for phase, flags := range map[Phase]string{
		Active:         ``,
		AwaitsSlot:     `,"held":true`,
		Parked:         `,"held":true,"parked":true`,
		HasSlot:        `,"slot":true`,
		Leaving:        `,"leaving":true`,
		LeavingUntried: `,"leaving":true,"untried":true`,
	} {
		stored := `{"profile":"ClusterProfile/web","generation":3,"change":0` + flags + `}`
		written, err := json.Marshal(Job{Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}, Generation: 3, Phase: phase})
		if err != nil || string(written) != stored {
			t.Errorf("%v is written as %s (%v), want %s", phase, written, err, stored)
		}
		read, err := Decode[Job]([]byte(stored))
		if err != nil || read.Phase != phase || read.Generation != 3 {
			t.Errorf("%s is read as %+v (%v), want %v", stored, read, err, phase)
		}
	}
}
