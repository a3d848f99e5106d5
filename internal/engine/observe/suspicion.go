package observe

import (
	"maps"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// fightAfter is how many repairs of one object in quick succession mean that something else keeps changing it back.
	fightAfter = 20
	// fightEnds is the quiet, beyond the wait that a fight imposes, after which the count starts again.
	fightEnds = 10 * time.Second
)

// Suspects is what an attempt is to look at, because the watches have seen it change.
type Suspects struct {
	// Objects may have drifted.
	Objects []api.ObjectID
	// Remounted says that a ConfigMap or Secret that the unit's workloads mount may have changed.
	Remounted bool
}

// IsEmpty reports whether there is nothing to look at.
func (s Suspects) IsEmpty() bool { return len(s.Objects) == 0 && !s.Remounted }

// suspicion is what the watches have told of one unit, and no attempt has looked at yet.
type suspicion struct {
	// objects waits to be compared with the unit's record, which is right only once the unit's own writes are over.
	objects   map[api.ObjectID]Observation
	remounted bool
	fights    map[api.ObjectID]fight

	// seen is the last status of the release's record. read is the status for which the release was last read, so that
	// a watch that lags does not have it read again and again.
	seen, read recordStatus
	// releaseNotBefore gives the watch time to catch up with the unit's own writes.
	releaseNotBefore time.Time
}

type fight struct {
	repairs   int
	notBefore time.Time
}

// recordStatus has the status of a revision's record, and of the next. That of a record which is not there is empty.
type recordStatus struct {
	revision           int
	status, nextStatus string
}

func (s *suspicion) isEmpty() bool {
	return len(s.objects)+len(s.fights) == 0 && !s.remounted && s.read == recordStatus{}
}

func (s *suspicion) suspect(id api.ObjectID, seen Observation) {
	if s.objects == nil {
		s.objects = map[api.ObjectID]Observation{}
	}
	s.objects[id] = seen
}

func (s *suspicion) suspectRelease(release api.ObjectID, seen recordStatus, deployed time.Time) {
	s.seen, s.releaseNotBefore = seen, time.Time{}
	if s.read != seen {
		s.suspect(release, Observation{})
	}
	// A watch that has yet to catch up with the deployment shows the same.
	if seen.status == "" || strings.HasPrefix(seen.status, "pending") {
		s.releaseNotBefore = deployed.Add(recordLag)
	}
}

func (s *suspicion) clearRelease(release api.ObjectID) {
	s.seen, s.read = recordStatus{}, recordStatus{}
	delete(s.objects, release)
}

// forgetObjects keeps a suspected release, since no watch would tell of that a second time.
func (s *suspicion) forgetObjects() {
	maps.DeleteFunc(s.objects, func(id api.ObjectID, _ Observation) bool { return !id.IsRelease() })
	s.remounted, s.fights = false, nil
}

func (s *suspicion) notBefore(id api.ObjectID) time.Time {
	if id.IsRelease() && s.releaseNotBefore.After(s.fights[id].notBefore) {
		return s.releaseNotBefore
	}
	return s.fights[id].notBefore
}

// needsUpkeep drops the suspects that agree with the record of a unit that is done, and reports whether any other is due.
func (s *suspicion) needsUpkeep(u schedule.Unit, alarm *schedule.Alarm) bool {
	due := s.remounted
	if len(s.objects) == 0 {
		return due
	}
	recorded := ledger.ByID(u.Outcome.Objects)
	for id, seen := range s.objects {
		fields := seen.Plain
		if u.ID.Feature == api.FeatureHelm {
			fields = seen.Helm
		}
		object, owned := recorded[id]
		asWritten := fields != "" && fields == object.Fields
		if !owned || asWritten || !u.Pair.Revision.RepairDrift && !id.IsRelease() {
			delete(s.objects, id)
		} else if alarm.Due(s.notBefore(id)) {
			due = true
		}
	}
	return due
}

func (s *suspicion) take(now time.Time) Suspects {
	suspects := Suspects{Remounted: s.remounted}
	s.remounted = false
	for id := range s.objects {
		if !s.notBefore(id).After(now) {
			suspects.Objects = append(suspects.Objects, id)
			s.read = s.seen
			delete(s.objects, id)
		}
	}
	return suspects
}

// noteRepairs slows down the repairs of an object that something else keeps changing back.
func (s *suspicion) noteRepairs(repaired []api.ObjectID, now time.Time) {
	maps.DeleteFunc(s.fights, func(_ api.ObjectID, f fight) bool { return now.Sub(f.notBefore) > fightEnds })
	for _, id := range repaired {
		f := fight{repairs: s.fights[id].repairs + 1, notBefore: now}
		if f.repairs >= fightAfter {
			f.notBefore = now.Add(clock.Backoff(f.repairs-fightAfter+1, time.Second))
		}
		if s.fights == nil {
			s.fights = map[api.ObjectID]fight{}
		}
		s.fights[id] = f
	}
}
