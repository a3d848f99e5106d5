package fold_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// script has the messages of a fleet, as the planner and the workers encode them. The benchmarks have no NATS, and cover
// the decoding, the totals and the news.
type script struct {
	*fleettest.World
	names  []string
	jobs   []wire.Job
	writer wire.PlanWriter
	lists  map[api.Digest]*wire.JobList
	logs   map[string]*wire.RecordLog
	// templated gives each cluster a view, and with it jobs and outcomes of its own.
	templated bool
	steps     []func(*fleettest.World)
}

const benchClusters = 500

func newScript(b *testing.B, clusters, profiles int) *script {
	s := &script{World: fleettest.New(b), lists: map[api.Digest]*wire.JobList{}, logs: map[string]*wire.RecordLog{}}
	for p := range profiles {
		s.jobs = append(s.jobs, s.Job(fmt.Sprint("p", p), fmt.Sprint("p", p)))
	}
	for c := range clusters {
		name := fmt.Sprint("c", c)
		s.names, s.logs[name] = append(s.names, name), &wire.RecordLog{Cluster: fleettest.ClusterKey(name)}
	}
	return s
}

func (s *script) add(step func(*fleettest.World)) { s.steps = append(s.steps, step) }

func (s *script) settle() { s.add((*fleettest.World).Settle) }

func (s *script) plan(cluster string, version wire.PlanVersion) {
	plan := fleettest.PlanOf(cluster, slices.Clone(s.jobs)...)
	plan.Version = version
	for i := 0; s.templated && i < len(plan.Jobs); i++ {
		plan.Jobs[i].View = wire.DigestOf(cluster)
	}
	body, blob := s.writer.Write(plan)
	if blob != nil && s.lists[plan.List] == nil {
		list, err := wire.Decode[wire.JobList](blob)
		s.OK(err)
		s.lists[plan.List] = list
	}
	s.add(func(w *fleettest.World) {
		stored, err := wire.Decode[wire.StoredPlan](body)
		w.OK(err)
		whole, err := stored.Whole(s.lists[stored.List])
		w.OK(err)
		w.Plan(whole)
	})
}

func (s *script) report(cluster string, version wire.PlanVersion) {
	report := fleettest.ReportOf(cluster, fleettest.Reachable)
	report.Plan = version
	body := wire.Canonical(report)
	s.add(func(w *fleettest.World) {
		report, err := wire.Decode[wire.Report](body)
		w.OK(err)
		w.Report(report)
	})
}

// segment stores an outcome for each of some jobs.
func (s *script) segment(cluster string, state api.State, jobs ...wire.Job) {
	for _, job := range jobs {
		o := fleettest.OutcomeOf(cluster, job.Profile.Name, job.Profile.Name, state)
		o.Change, o.TraceID, o.Applied = job.Change, strings.Repeat("7", 32), job.Revision
		o.Time = o.Time.Add(time.Duration(job.Change) * time.Second)
		if s.templated {
			o.Applied = wire.DigestOf(cluster)
		}
		if state == api.StateRemoved {
			o.Cleanup = &wire.Cleanup{Time: o.Time}
		}
		s.logs[cluster].Put(o, "")
	}
	segments, err := s.logs[cluster].Take(fleettest.Now)
	s.OK(err)
	s.add(func(w *fleettest.World) { readSegment(w, segments[0].Body) })
}

// deployed returns the steps to a fleet that is all Provisioned, and begins a new script from there.
func (s *script) deployed() []func(*fleettest.World) {
	for _, name := range s.names {
		s.plan(name, 1)
		s.report(name, 1)
		s.segment(name, api.StateProvisioned, s.jobs...)
		s.settle()
	}
	steps := s.steps
	s.steps = nil
	return steps
}

// run measures the script's steps, for each of so many things. All that the first plans want has had its notice.
func (s *script) run(b *testing.B, before []func(*fleettest.World), things int, thing string) {
	var memory runtime.MemStats
	heap := func() float64 {
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	var held float64
	for b.Loop() {
		b.StopTimer()
		empty, w := heap(), fleettest.New(b)
		w.Revisions = s.Revisions
		w.Group("all", &metav1.LabelSelector{})
		notified := map[api.Key]*wire.NotifiedCluster{}
		for _, name := range s.names {
			cluster := fleettest.ProbedCluster(name)
			w.Put(cluster)
			notified[fleettest.ClusterKey(name)] = &wire.NotifiedCluster{Incarnation: cluster.UID, Through: 1}
		}
		w.Observe = notify.NewCollector(w.Fleet, notified).Observe
		for _, step := range before {
			step(w)
		}
		b.StartTimer()
		for _, step := range s.steps {
			step(w)
		}
		b.StopTimer()
		held = heap() - empty
		runtime.KeepAlive(w)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/1000/float64(b.N*things), "µs/"+thing)
	b.ReportMetric(held/1024/float64(len(s.names)), "KiB/cluster")
}

func BenchmarkStart(b *testing.B) {
	for _, templated := range []bool{false, true} {
		b.Run(fmt.Sprint("templated=", templated), func(b *testing.B) {
			s := newScript(b, benchClusters, 50)
			s.templated = templated
			s.steps = s.deployed()
			s.run(b, nil, benchClusters, "cluster")
		})
	}
}

// BenchmarkRollout has five units under way on a cluster at a time, and assesses after each segment.
func BenchmarkRollout(b *testing.B) {
	s := newScript(b, benchClusters, 50)
	for _, name := range s.names {
		s.plan(name, 1)
		s.report(name, 1)
		s.settle()
		for jobs := range slices.Chunk(s.jobs, 5) {
			for _, state := range []api.State{api.StateProvisioning, api.StateProvisioned} {
				s.segment(name, state, jobs...)
				s.settle()
			}
		}
	}
	s.run(b, nil, benchClusters*len(s.jobs), "unit")
}

func BenchmarkEdit(b *testing.B) {
	for _, profiles := range []int{5, 50} {
		b.Run(fmt.Sprint("profiles=", profiles), func(b *testing.B) {
			s := newScript(b, benchClusters, profiles)
			before := s.deployed()
			s.jobs[0] = s.Job("p0", "p0", "more")
			s.jobs[0].Generation, s.jobs[0].Change = 2, 2
			for _, name := range s.names {
				s.plan(name, 2)
				s.settle()
				for _, state := range []api.State{api.StateProvisioning, api.StateProvisioned} {
					s.segment(name, state, s.jobs[0])
					s.report(name, 2)
					s.settle()
				}
			}
			s.run(b, before, benchClusters, "cluster")
		})
	}
}

// BenchmarkRemoval withdraws all the profiles of one cluster, and assesses after each.
func BenchmarkRemoval(b *testing.B) {
	for _, profiles := range []int{200, 2000} {
		b.Run(fmt.Sprint("profiles=", profiles), func(b *testing.B) {
			s := newScript(b, 1, profiles)
			before, name := s.deployed(), s.names[0]
			for i := range s.jobs {
				s.jobs[i] = fleettest.Leaving(s.jobs[i])
			}
			s.plan(name, 2)
			s.report(name, 2)
			for _, job := range s.jobs {
				s.segment(name, api.StateRemoved, job)
				s.settle()
			}
			s.run(b, before, profiles, "profile")
		})
	}
}
