package observe

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	settings = api.ObjectID{Kind: "ConfigMap", Name: "settings"}
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

func deployedUnit(repairs bool) schedule.Unit {
	outcome := &wire.Outcome{Objects: []wire.OwnedObject{{ObjectID: settings, Fields: "written"}, {ObjectID: api.ReleaseID("ns", "web")}}}
	return schedule.Unit{Unit: &progress.Unit{Outcome: outcome}, Pair: &progress.Pair{Revision: &wire.Revision{RepairDrift: repairs}}}
}

func TestOnlyAnOwnedObjectThatDiffersFromTheRecordNeedsUpkeep(t *testing.T) {
	for name, c := range map[string]struct {
		id      api.ObjectID
		fields  string
		repairs bool
		want    bool
	}{
		"the unit's own write":         {settings, "written", true, false},
		"somebody else's edit":         {settings, "edited", true, true},
		"a deletion":                   {settings, "", true, true},
		"an object that it has lost":   {api.ObjectID{Name: "other"}, "edited", true, false},
		"an edit, with no repairs":     {settings, "edited", false, false},
		"its release, with no repairs": {api.ReleaseID("ns", "web"), "", false, true},
	} {
		var s suspicion
		s.suspect(c.id, Observation{Plain: c.fields})
		if got := s.needsUpkeep(deployedUnit(c.repairs), &schedule.Alarm{Now: noon}); got != c.want || s.isEmpty() == c.want {
			t.Errorf("%s: needs upkeep: %t, and keeps %v", name, got, s.objects)
		}
	}
}

func TestRepairsSlowDownInAFight(t *testing.T) {
	var s suspicion
	for repairs := 0; repairs <= fightAfter; repairs++ {
		s.suspect(settings, Observation{})
		alarm := &schedule.Alarm{Now: noon}
		due, taken := s.needsUpkeep(deployedUnit(true), alarm), s.take(noon)
		if fighting := repairs == fightAfter; due == fighting || taken.IsEmpty() != fighting || alarm.Next.IsZero() == fighting {
			t.Fatalf("after %d repairs: due %t, takes %v, with an alarm at %s", repairs, due, taken, alarm.Next)
		}
		s.noteRepairs(taken.Objects, noon)
	}
}

func TestAReleaseIsReadOnceForEachStatusOfItsRecord(t *testing.T) {
	var s suspicion
	for i, step := range []struct {
		status string
		read   bool
	}{{"superseded", true}, {"superseded", false}, {"uninstalling", true}} {
		s.suspectRelease(api.ReleaseID("ns", "web"), recordStatus{revision: 1, status: step.status}, noon)
		if read := !s.take(noon).IsEmpty(); read != step.read {
			t.Errorf("step %d: read: %t", i, read)
		}
	}
}
