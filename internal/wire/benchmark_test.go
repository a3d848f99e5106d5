package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// largePlan has 50 jobs in all phases. A restart of a large fleet reads 30,000 such plans.
func largePlan() *Plan {
	plan := &Plan{Cluster: api.Key{Kind: api.KindCluster, Namespace: "prod", Name: "eu-1"}, Restored: 2}
	for i := range 50 {
		plan.Jobs = append(plan.Jobs, Job{
			Profile: api.Key{Kind: api.KindClusterProfile, Name: fmt.Sprint("profile-", i)}, Phase: Phase(i) % (LeavingUntried + 1),
			Generation: 3, Change: 7, Since: time.Unix(1e9, 1).UTC(), Revision: Sum([]byte{byte(i)}),
		})
	}
	return plan
}

func TestThePlansShortcutWritesTheSameJSON(t *testing.T) {
	for _, plan := range []*Plan{largePlan(), {}, nil} {
		if want, err := json.Marshal(plan); err != nil || !bytes.Equal(Canonical(plan), want) {
			t.Errorf("got %s, want %s (%v)", Canonical(plan), want, err)
		}
	}
}

func measure[T any](b *testing.B, name string, run func() (T, error)) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			if _, err := run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkWritePlan(b *testing.B) {
	plan := largePlan()
	measure(b, "baseline", func() ([]byte, error) { return json.Marshal(plan) })
	measure(b, "Canonical", func() ([]byte, error) { return Canonical(plan), nil })
}

func BenchmarkReadOutcome(b *testing.B) {
	plan := largePlan()
	data := Canonical(Outcome{
		Cluster: plan.Cluster, Profile: plan.Jobs[0].Profile, Inputs: Inputs{Unit: Sum(nil)}, State: api.StateProvisioned, Time: time.Now(), Applied: Sum(nil),
		Objects: []OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Namespace: "shop", Name: "web"}, Version: "v1"}},
	})
	measure(b, "baseline", func() (*Outcome, error) { return standard[Outcome](data) })
	measure(b, "Decode", func() (*Outcome, error) { return Decode[Outcome](data) })
}

func standard[T any](data []byte) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(data, value)
}
