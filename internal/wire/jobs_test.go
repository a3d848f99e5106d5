package wire

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestJobsThatDifferInAnyFieldAreNotEqual(t *testing.T) {
	for field := range reflect.TypeFor[Job]().Fields() {
		rapid.Check(t, func(t *rapid.T) {
			a := arbitrary[Job](t)
			b := a
			fill(t, reflect.ValueOf(&b).Elem().FieldByIndex(field.Index))
			if same := reflect.DeepEqual(a, b); a.Equal(&b) != same || SameJobs([]Job{a}, []Job{b}) != same {
				t.Fatalf("%s: Equal is not %t for %+v and %+v", field.Name, same, a, b)
			}
		})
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
