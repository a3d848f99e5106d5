package relay

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// longestName bounds a version, an identity or a feature's name, and longestMessage what is said of the whole cluster.
	longestName, longestMessage = 100, 2000
	mostLacks                   = 20
	// clockTolerance is how far ahead of the hub's clock a time may be. The agent corrects a larger error itself.
	clockTolerance = 30 * time.Second
	// mostCounted keeps the fleet's sums from overflowing.
	mostCounted = 1 << 30
)

var (
	features     = []api.Feature{api.FeatureHelm, api.FeatureResources, api.FeatureKustomize}
	healthStates = []api.HealthState{api.HealthReady, api.HealthNotReady, api.HealthMissing, api.HealthUnknown}
	// states has none for an outcome whose first attempt has yet to begin.
	states = []api.State{
		"", api.StatePending, api.StateBlocked, api.StateProvisioning, api.StateProvisioned, api.StateFailed, api.StateConflict, api.StateRemoving, api.StateRemoved,
	}
)

// check refuses an update that no honest agent sends under the plan, or under an earlier one. It edits the rest so that it
// speaks only of what the plan asks, and has only times that the hub can use.
func check(u *agentlink.Update, plan *wire.Plan, agent wire.AgentReport, now time.Time) error {
	u.Retime(func(t time.Time) time.Time {
		if t.Before(time.Unix(1, 0)) || t.After(now.Add(clockTolerance)) {
			return now
		}
		return t
	})
	for i := range u.Entries {
		entry := &u.Entries[i]
		if err := checkOutcome(&entry.Outcome, plan); err != nil {
			return err
		}
		if !telemetry.Parse(entry.Trace, "").IsValid() {
			entry.Trace = ""
		}
	}
	if u.Report == nil {
		if u.Whole {
			return errors.New("a whole record has no report")
		}
		return nil
	}
	if err := checkReport(u.Report, plan); err != nil {
		return err
	}
	u.Report.Agent = &agent
	for _, name := range u.Lacks[:min(len(u.Lacks), mostLacks)] {
		u.Report.Agent.Lacks = append(u.Report.Agent.Lacks, wording.Shorten(name, longestName))
	}
	c := &u.Report.Connection
	if u.Problem != "" {
		c.Reachable, c.CheckFailed, c.Failures, c.Message = false, false, max(plan.Access.FailureThreshold, 1), u.Problem
	}
	c.Message = wording.Shorten(c.Message, longestMessage)
	return readsBack(u.Report)
}

func checkSubject(cluster api.Key, incarnation types.UID, plan *wire.Plan) error {
	if cluster != plan.Cluster || incarnation != plan.Incarnation {
		return errors.New("it speaks of another cluster")
	}
	return nil
}

func checkOutcome(o *wire.Outcome, plan *wire.Plan) error {
	if err := checkSubject(o.Cluster, o.Incarnation, plan); err != nil {
		return err
	}
	known := slices.Contains(states, o.State) && slices.Contains(features, o.Unit.Feature)
	counts := []int{o.Attempts, o.Undone, o.Drift.Repairs}
	for _, past := range o.History {
		known = known && slices.Contains(states, past.State)
	}
	if o.Health != nil {
		known, counts = known && slices.Contains(healthStates, o.Health.State), append(counts, o.Health.Ready)
		for _, object := range o.Health.Unready {
			known = known && slices.Contains(healthStates, object.State)
		}
	}
	if c := o.Cleanup; c != nil {
		counts = append(counts, c.LeftBefore, len(c.Left)-c.LeftBefore, c.DeletedCount-len(c.Deleted), c.DeletedCount)
		if c.DeletedCount > 0 {
			counts = append(counts, len(c.Deleted)-1) // A notice names the first.
		}
	}
	if !known {
		return errors.New("an outcome has a state or a feature that the hub does not know")
	}
	if slices.ContainsFunc(counts, func(count int) bool { return count < 0 || count > mostCounted }) {
		return errors.New("an outcome has an impossible count")
	}
	return readsBack(o)
}

func checkReport(report *wire.Report, plan *wire.Plan) error {
	if err := checkSubject(report.Cluster, report.Incarnation, plan); err != nil {
		return err
	}
	if report.Gone || report.Plan > plan.Version {
		return errors.New("the report is of a plan that the cluster has not had")
	}
	c := &report.Connection
	c.Kubeconfig, c.Expiry, c.RenewalFailure, c.Failures = "", time.Time{}, "", min(max(c.Failures, 0), mostCounted)
	c.Version, c.Identity = wording.Shorten(c.Version, longestName), types.UID(wording.Shorten(string(c.Identity), longestName))
	report.ComparisonFailure = wording.Shorten(report.ComparisonFailure, longestMessage)
	keepPlanned(report, plan)
	for observer, fact := range report.Facts {
		if err := checkFinding(fact.Finding, plan); err != nil {
			report.Facts[observer] = wire.Fact{Query: fact.Query, Unknown: "the agent's answer " + err.Error()}
		}
	}
	return nil
}

// keepPlanned drops what a report says of profiles and observers that the plan does not have, or no longer has.
func keepPlanned(report *wire.Report, plan *wire.Plan) {
	planned := make(map[api.Key]bool, len(plan.Jobs))
	for i := range plan.Jobs {
		planned[plan.Jobs[i].Profile] = true
	}
	foreign := func(profile api.Key) bool { return !planned[profile] }
	maps.DeleteFunc(report.Finished, func(profile api.Key, _ wire.PlanVersion) bool { return foreign(profile) })
	maps.DeleteFunc(report.Returned, func(profile api.Key, _ wire.PlanVersion) bool { return foreign(profile) })
	maps.DeleteFunc(report.Standings, func(profile api.Key, _ wire.Standing) bool { return foreign(profile) })
	maps.DeleteFunc(report.Facts, func(observer api.Key, _ wire.Fact) bool { return plan.Queries[observer] == "" })
	report.Failing, report.Updating = slices.DeleteFunc(report.Failing, foreign), slices.DeleteFunc(report.Updating, foreign)
	report.Requests = slices.DeleteFunc(report.Requests, func(request wire.UnitRequest) bool { return foreign(request.Profile) })
	report.Diverged = slices.DeleteFunc(report.Diverged, func(d wire.Divergence) bool { return foreign(d.Profile) })
	changed := report.Changed[:0]
	for _, release := range report.Changed {
		if release.Cluster == plan.Cluster && planned[release.Profile] {
			changed = append(changed, release)
		}
	}
	report.Changed = changed
}

func hasLocalObjects(o *wire.Outcome) bool {
	return len(o.Objects) > 0 && o.Unit.DeploymentType() == api.DeploymentLocal
}

// keepKnownLocalObjects lets an agent put nothing of the management cluster on record. Back in push mode, a worker would
// delete it there.
func keepKnownLocalObjects(entries []agentlink.Entry, stored []*wire.Outcome) {
	type marked struct {
		id     api.ObjectID
		former wire.Owner
	}
	known := map[marked]bool{}
	for _, o := range stored {
		if hasLocalObjects(o) {
			for _, object := range o.Objects {
				known[marked{object.ObjectID, object.Former}] = true
			}
		}
	}
	for i := range entries {
		if o := &entries[i].Outcome; hasLocalObjects(o) {
			o.Objects = slices.DeleteFunc(o.Objects, func(object wire.OwnedObject) bool { return !known[marked{object.ObjectID, object.Former}] })
		}
	}
}

// checkFinding holds an agent to the limits that an engine keeps by itself.
func checkFinding(finding *wire.Finding, plan *wire.Plan) error {
	if finding == nil {
		return nil
	}
	if len(finding.Clusters) > 0 && plan.Cluster != api.ManagementCluster() {
		return errors.New("names other clusters")
	}
	data, err := json.Marshal(finding)
	if err != nil || len(data) > 2*limits.FindingBytes { // An engine does not count all of the JSON.
		return errors.New("is too large")
	}
	const around = 3 // The finding, its list, and the entry.
	if whole, err := wire.DecodeUnstructured(data); err != nil || depth(whole) > limits.CollectedDepth+around {
		return errors.New("has an object that cannot be read")
	}
	return nil
}

func depth(value any) (levels int) {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			levels = max(levels, depth(child))
		}
	case []any:
		for _, child := range value {
			levels = max(levels, depth(child))
		}
	default:
		return 0
	}
	return levels + 1
}

// readsBack makes sure that every service will be able to read what is stored.
func readsBack[T any](value *T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = wire.Decode[T](data)
	}
	if err != nil {
		return errors.New("it has a value that cannot be stored")
	}
	return nil
}
