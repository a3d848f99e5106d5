package wire

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPlanReaderSharesOnlyEqualJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := rapid.Custom(func(t *rapid.T) Job {
			return Job{Generation: PlanVersion(rapid.IntRange(1, 2).Draw(t, "generation")), Paused: rapid.SampledFrom([]string{"", `"jobs":[]`}).Draw(t, "paused")}
		})
		var reader PlanReader
		for i, jobs := range rapid.SliceOfN(rapid.SliceOfN(job, 1, 3), 1, 60).Draw(t, "lists") {
			plan := Plan{Version: PlanVersion(i), Paused: jobs[0].Paused, Jobs: jobs}
			first, err := reader.Read(Canonical(plan))
			if err != nil || !reflect.DeepEqual(*first, plan) {
				t.Fatalf("%+v became %+v: %v", plan, first, err)
			}
			if other, err := reader.Read(Canonical(Plan{Shard: "other", Jobs: jobs})); err != nil || &other.Jobs[0] != &first.Jobs[0] {
				t.Fatalf("another plan with the same jobs has a list of its own: %v", err)
			}
		}
	})
}

func TestPlanReaderAgreesWithDecode(t *testing.T) {
	var reader PlanReader
	for _, text := range []string{
		`{"version":2,"jobs":[{"generation":1}]}`,
		`{"jobs":[{"generation":1}],"restored":7}`,
		`{"later":{"jobs":[{"generation":1}]},"jobs":[{"generation":2}]}`,
		`{"later":{"jobs":[{"generation":1}]},"jobs":[]}`,
		`{"later":{"jobs":[{"generation":1}]}}`,
		`{"jobs": [{"generation":1}]}`,
		`{"jobs":[{"generation":1}]`,
		`{"jobs":[{"generation":"1"}]}`,
		`{"jobs":null}`,
	} {
		want, wantErr := Decode[Plan]([]byte(text))
		for range 2 {
			if got, err := reader.Read([]byte(text)); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v and %v, want %+v and %v", text, got, err, want, wantErr)
			}
		}
	}
}

func TestJobPoolSharesOnlyEqualLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := rapid.Custom(func(t *rapid.T) Job {
			return Job{Generation: PlanVersion(rapid.IntRange(1, 2).Draw(t, "generation")), DryRun: rapid.Bool().Draw(t, "dryRun")}
		})
		var pool JobPool
		for _, jobs := range rapid.SliceOfN(rapid.SliceOfN(job, 1, 3), 1, 60).Draw(t, "lists") {
			first, again := pool.Share(jobs, slices.Clone), pool.Share(jobs, slices.Clone)
			if !reflect.DeepEqual(first, jobs) || &first[0] != &again[0] {
				t.Fatalf("%+v became %+v, and then %+v", jobs, first, again)
			}
		}
	})
}
