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

func BenchmarkStorePlan(b *testing.B) {
	plan := largePlan()
	var writer PlanWriter
	writer.Write(&Plan{Jobs: plan.Jobs})
	measure(b, "baseline", func() ([]byte, error) { return Canonical(plan), nil })
	measure(b, "PlanWriter", func() ([]byte, error) {
		body, _ := writer.Write(plan)
		return body, nil
	})
}

func BenchmarkReadPlan(b *testing.B) {
	plan := largePlan()
	whole, head, list := Canonical(plan), Canonical(Plan{Cluster: plan.Cluster, List: Sum(nil)}), &JobList{plan.Jobs}
	measure(b, "baseline", func() (*Plan, error) { return Decode[Plan](whole) })
	measure(b, "StoredPlan", func() (*Plan, error) {
		stored, err := Decode[StoredPlan](head)
		if err != nil {
			return nil, err
		}
		return stored.Whole(list)
	})
}

// largeRecord has an outcome for each job of largePlan.
func largeRecord() (outcomes []*Outcome, segment Segment) {
	plan := largePlan()
	segment.Cluster = plan.Cluster
	for _, job := range plan.Jobs {
		o := &Outcome{
			Cluster: plan.Cluster, Profile: job.Profile, Inputs: Inputs{Unit: job.Revision}, State: api.StateProvisioned, Time: time.Now(), Applied: job.Revision,
			Objects: []OwnedObject{{ObjectID: api.ObjectID{Kind: "ConfigMap", Namespace: "shop", Name: job.Profile.Name}, Version: "v1"}},
		}
		outcomes, segment.Entries = append(outcomes, o), append(segment.Entries, NewEntry(o))
	}
	return outcomes, segment
}

func BenchmarkReadRecord(b *testing.B) {
	outcomes, segment := largeRecord()
	plain, packed := Canonical(outcomes), segment.Encode()
	measure(b, "baseline", func() (*[]Outcome, error) { return standard[[]Outcome](plain) })
	measure(b, "Decode", func() (*[]Outcome, error) { return Decode[[]Outcome](plain) })
	measure(b, "DecodeSegment", func() ([]*Outcome, error) {
		read, err := DecodeSegment(packed)
		if err != nil {
			return nil, err
		}
		return read.Outcomes()
	})
}

func BenchmarkWriteOneOutcome(b *testing.B) {
	outcomes, segment := largeRecord()
	log := RecordLog{Cluster: segment.Cluster}
	log.Load(SnapshotSlot, segment.Encode())
	measure(b, "baseline", func() ([]byte, error) { return Canonical(outcomes), nil })
	measure(b, "RecordLog", func() ([]StoredSegment, error) {
		log.Put(outcomes[0], "")
		return log.Take(time.Now())
	})
}

func standard[T any](data []byte) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(data, value)
}
