package wire

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/pkg/api"
)

// writeAndRead fails unless the stored plan reads as the plan was. It returns the size of the message.
func writeAndRead(t rapid.TB, w *PlanWriter, plan *Plan) int {
	jobs := Canonical(plan.Jobs)
	body, blob := w.Write(plan)
	stored, err := Decode[StoredPlan](body)
	var list *JobList
	if err == nil && blob != nil {
		list, err = Decode[JobList](blob)
	}
	if err != nil || (blob == nil) != (stored.List == "") || blob != nil && Sum(blob) != stored.List {
		t.Fatalf("%s does not name the list %s: %v", body, blob, err)
	}
	got, err := stored.Whole(list)
	if err != nil || !bytes.Equal(Canonical(got), Canonical(plan)) || !bytes.Equal(jobs, Canonical(plan.Jobs)) {
		t.Fatalf("got %s, want %s with the jobs %s (%v)", Canonical(got), Canonical(plan), jobs, err)
	}
	if list != nil && !bytes.Equal(Canonical(list), blob) {
		t.Fatal("the shared list was edited")
	}
	return len(body)
}

func TestAStoredPlanReadsAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var writer PlanWriter
		jobs := rapid.SliceOfN(rapid.Custom(arbitrary[Job]), fewestShared-1, fewestShared+1).Draw(t, "jobs")
		for range 12 {
			plan := arbitrary[Plan](t)
			plan.Jobs = slices.Clone(jobs)
			switch job := &plan.Jobs[rapid.IntRange(0, len(jobs)-1).Draw(t, "job")]; rapid.IntRange(0, 4).Draw(t, "edit") {
			case 0:
				*job = arbitrary[Job](t)
			case 1:
				job.setCause(arbitrary[jobCause](t))
			case 2:
				job.View, job.NextView, job.Granted = arbitrary[api.Digest](t), arbitrary[api.Digest](t), arbitrary[PlanVersion](t)
			}
			writeAndRead(t, &writer, &plan)
			if rapid.Bool().Draw(t, "keep") {
				jobs = plan.Jobs
			}
		}
	})
}

func TestLikeClustersShareTheirJobs(t *testing.T) {
	for name, differ := range map[string]func(job *Job, cluster int){
		"in nothing": func(*Job, int) {},
		"in when they were registered": func(job *Job, cluster int) {
			job.setCause(jobCause{PlanVersion(cluster + 1), api.ChangeNumber(cluster + 1), fmt.Sprint("trace-", cluster), time.Unix(int64(cluster), 0).UTC()})
		},
		"in their views": func(job *Job, cluster int) { job.View = Sum(fmt.Append(nil, cluster)) },
		"in their slots": func(job *Job, cluster int) { job.Granted = PlanVersion(cluster) },
	} {
		var writer PlanWriter
		lists := map[api.Digest]int{}
		for cluster := range 30 {
			plan := largePlan()
			plan.Cluster = clusterKey(fmt.Sprint(cluster))
			for i := range plan.Jobs {
				differ(&plan.Jobs[i], cluster)
			}
			if size, whole := writeAndRead(t, &writer, plan), len(Canonical(plan)); plan.List != "" && size > whole/10 {
				t.Errorf("clusters that differ %s: a head has %d of %d bytes", name, size, whole)
			}
			lists[plan.List]++
		}
		// The writer learns from the first two what clusters have in common.
		if lists[""] > 2 || len(lists) != 2 {
			t.Errorf("clusters that differ %s have the lists %v", name, lists)
		}
	}
}

func TestAHeadThatDoesNotFitItsListIsRefused(t *testing.T) {
	for _, at := range []int{-1, 1} {
		head := StoredPlan{Own: []OwnFields{{Jobs: []int{at}}}}
		if _, err := head.Whole(&JobList{make([]Job, 1)}); err == nil {
			t.Errorf("job %d of 1 was taken", at)
		}
	}
}
