package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	simulatedProfiles = 50
	simulatedRegions  = 10
	// simulatedTrace stands for the one change that deployed the fleet.
	simulatedTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
)

// simulation writes to the streams what a planner and its deployers would have.
type simulation struct {
	plans    wire.PlanWriter
	bus      *bus.Bus
	clusters int
	jobs     []wire.Job
	change   api.ChangeNumber
}

func simulatedCluster(n int) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: fmt.Sprintf("edge-%05d", n)}
}

func simulatedProfile(n int) api.Key {
	return api.Key{Kind: api.KindClusterProfile, Name: fmt.Sprintf("addon-%02d", n)}
}

func simulatedUnit(profile int) wire.Unit {
	name := simulatedProfile(profile).Name
	return wire.Unit{
		ID: api.UnitID{Feature: api.FeatureHelm, Name: "addons/" + name}, Digest: wire.Sum([]byte(name)),
		Release: &wire.Release{Namespace: "addons", Name: name, Origin: contract.ChartOrigin{Name: name, Version: "1.0.0"}},
	}
}

func uidOf(key api.Key) types.UID { return types.UID(wire.DigestOf(key)[:36]) }

func record(key api.Key, edit func(api.Object)) wire.Record {
	object := api.New(key.Kind)
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	object.SetUID(uidOf(key))
	edit(object)
	return wire.Record{Object: wire.Canonical(object)}
}

func (s *simulation) commit(ctx context.Context, records []wire.Record) bus.Message {
	s.change++
	return bus.Compose(ctx, s.bus, wire.ChangeSubject(s.change), wire.TypeChange, wire.Change{Number: s.change, Put: records})
}

// fill deploys every profile, in chains of five, to every cluster. Each cluster is in two groups. One in 47 has a
// failed release, one in 101 an unready one, and one in 199 does not answer.
func (s *simulation) fill(ctx context.Context) error {
	var records []wire.Record
	for p := range simulatedProfiles {
		revision := wire.Canonical(wire.Revision{Units: []wire.Unit{simulatedUnit(p)}})
		if err := s.bus.PutBlobs(ctx, revision); err != nil {
			return err
		}
		job := wire.Job{Profile: simulatedProfile(p), Generation: 1, Change: 1, Revision: wire.Sum(revision), Trace: "00-" + simulatedTrace + "-00f067aa0ba902b7-00", Since: time.Now()}
		records = append(records, record(job.Profile, func(o api.Object) {
			spec := &o.(*api.Profile).Spec
			spec.ClusterSelector = metav1.SetAsLabelSelector(map[string]string{"env": "bench"})
			if p%5 > 0 {
				spec.DependsOn, job.DependsOn = []string{simulatedProfile(p - 1).Name}, []api.Key{simulatedProfile(p - 1)}
			}
		}))
		s.jobs = append(s.jobs, job)
	}
	groups := map[string]map[string]string{"all": {}}
	for region := range simulatedRegions {
		groups[fmt.Sprint("region-", region)] = map[string]string{"region": fmt.Sprint(region)}
	}
	for name, labels := range groups {
		records = append(records, record(api.Key{Kind: api.KindClusterGroup, Namespace: "fleet", Name: name}, func(o api.Object) {
			o.(*api.ClusterGroup).Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		}))
	}
	if err := s.bus.Publish(ctx, s.commit(ctx, records)); err != nil {
		return err
	}
	all := make([]int, s.clusters)
	for n := range all {
		all[n] = n
	}
	for some := range slices.Chunk(all, 100) {
		if err := s.addClusters(ctx, some); err != nil {
			return err
		}
	}
	worker := wire.Worker{ID: "simulated", Shard: api.DefaultShard, Joined: time.Now()}
	if err := s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.WorkerSubject(worker.ID), wire.TypeWorker, worker)); err != nil {
		return err
	}
	return s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.MarkSubject, wire.TypeMark, wire.Mark{Change: s.change}))
}

func (s *simulation) addClusters(ctx context.Context, numbers []int) error {
	const version = "v1.34.1"
	var records []wire.Record
	var plans, outcomes []bus.Message
	lists := map[api.Digest][]byte{}
	for _, n := range numbers {
		key := simulatedCluster(n)
		records = append(records, record(key, func(o api.Object) {
			o.SetLabels(map[string]string{"env": "bench", "region": fmt.Sprint(n % simulatedRegions)})
			o.(*api.Cluster).Status = api.ClusterStatus{Ready: true, Version: version}
		}))
		plan := wire.Plan{Cluster: key, Incarnation: uidOf(key), Shard: api.DefaultShard, Version: 1, Probed: true, Jobs: s.jobs}
		body, list := s.plans.Write(&plan)
		lists[plan.List] = list
		plans = append(plans, bus.ComposeJSON(ctx, s.bus, wire.PlanSubject(plan.Shard, key), wire.TypePlan, body))
		report := wire.Report{Cluster: key, Incarnation: plan.Incarnation, Plan: 1, Connection: wire.Connection{Reachable: true, Version: version}}
		if n%199 == 1 {
			report.Connection = wire.Connection{Version: version, Failures: 3, Message: fmt.Sprintf("dial tcp 10.0.%d.%d:6443: i/o timeout", n/256, n%256)}
		}
		outcomes = append(outcomes, bus.Compose(ctx, s.bus, wire.ReportSubject(key), wire.TypeReport, report),
			bus.Compose(ctx, s.bus, wire.ClaimSubject(key), wire.TypeClaim, wire.Claim{Cluster: key, Worker: "simulated"}))
		snapshot := wire.Segment{Cluster: key}
		for p := range simulatedProfiles {
			snapshot.Entries = append(snapshot.Entries, simulatedOutcome(n, p, api.StateProvisioned))
		}
		outcomes = append(outcomes, bus.ComposeSegment(ctx, s.bus, key, wire.StoredSegment{Body: snapshot.Encode()}))
	}
	if err := s.bus.PutBlobs(ctx, slices.Collect(maps.Values(lists))...); err != nil {
		return err
	}
	if err := s.bus.Publish(ctx, append([]bus.Message{s.commit(ctx, records)}, plans...)...); err != nil {
		return err
	}
	return s.bus.Publish(ctx, outcomes...)
}

// outcome is a delta with one outcome.
func (s *simulation) outcome(ctx context.Context, cluster, profile int, state api.State) bus.Message {
	delta := wire.Segment{Cluster: simulatedCluster(cluster), Slot: wire.Slot(1 + profile), Entries: []wire.Entry{simulatedOutcome(cluster, profile, state)}}
	return bus.ComposeSegment(ctx, s.bus, delta.Cluster, wire.StoredSegment{Slot: delta.Slot, Body: delta.Encode()})
}

func simulatedOutcome(cluster, profile int, state api.State) wire.Entry {
	key, unit := simulatedCluster(cluster), simulatedUnit(profile)
	o := wire.Outcome{
		Cluster: key, Incarnation: uidOf(key), Profile: simulatedProfile(profile), Unit: unit.ID, Inputs: wire.Inputs{Unit: unit.Digest},
		State: state, Time: time.Now(), Change: 1, TraceID: simulatedTrace, Applied: unit.Digest, Health: &api.Health{State: api.HealthReady, Ready: 3},
		Release: &wire.ReleaseState{Revision: 1, Chart: unit.Digest, Values: unit.Digest, Version: "1.0.0"},
		Objects: []wire.OwnedObject{{ObjectID: api.ReleaseID("addons", unit.Release.Name)}},
	}
	for _, kind := range []string{"Deployment", "Service", "ConfigMap"} {
		o.Objects = append(o.Objects, wire.OwnedObject{ObjectID: api.ObjectID{Kind: kind, Namespace: "addons", Name: unit.Release.Name}, Version: "v1"})
	}
	switch {
	case state != api.StateProvisioned:
	case cluster%47 == 0 && profile == 7:
		o.State, o.Attempts, o.NextRetry = api.StateFailed, 3, o.Time.Add(time.Hour)
		o.Message = fmt.Sprintf("the quota of %s allows %d more pods", key.Name, cluster%3)
	case cluster%101 == 2 && profile == 12:
		unready := o.Objects[1].Health(api.HealthNotReady, "Available: 0/1")
		o.Health = &api.Health{State: unready.State, Message: o.Objects[1].String() + ": " + unready.Message, Ready: 2, Unready: []api.ObjectHealth{unready}}
	}
	return wire.NewEntry(&o)
}
