package sets

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

const (
	// firstWait is how long a cluster may take to answer a roll call. After a call that moved nothing it is laterWait,
	// which is longer than a probe may take.
	firstWait, laterWait = 2 * time.Second, 15 * time.Second
	// retryAfter is the time between two roll calls.
	retryAfter = 10 * time.Second
	// recovery is how long the chosen clusters have to come back, once the others have after an outage.
	recovery = time.Minute
	// mostCalled bounds each of a roll call's three groups: the lost clusters, the spares and the witnesses.
	mostCalled = 32
)

// RollCall asks which of a set's candidates answer now.
type RollCall struct {
	Set api.Key
	wire.RollCall
	// witnesses are those among the clusters that stand for all the candidates.
	witnesses []api.Key
}

// pace says when a set's next roll call may begin.
type pace struct {
	underWay, repeated bool
	notBefore          time.Time
}

// follow takes in a change of the set's condition.
func (p *pace) follow(last, next metav1.Condition) {
	switch {
	case next.Reason == api.ReasonChosen, next.Reason == api.ReasonTooFewClusters:
		*p = pace{underWay: p.underWay}
	case last.Reason == api.ReasonMostSilent && next.Reason != last.Reason:
		p.notBefore = next.LastTransitionTime.Add(recovery)
	}
}

// RollCalls begins the calls that are due, and says when the next will be, which may be zero. The caller passes the result
// of each on to FailOver.
func (s *Sets) RollCalls(now time.Time) (calls []RollCall, next time.Time) {
	if len(s.failingOver) == 0 {
		return nil, next
	}
	unchanged := change.New(s.stored, now)
	for _, key := range state.Sorted(s.failingOver) {
		p := &s.failingOver[key].pace
		if p.underWay {
			continue
		}
		if now.Before(p.notBefore) {
			next = clock.Sooner(next, p.notBefore)
			continue
		}
		call := s.fieldOf(unchanged, key, nil).rollCall()
		if len(call.Clusters) == 0 {
			continue // A new planner has yet to read the reports.
		}
		call.Set, call.Wait = key, firstWait
		if p.repeated {
			call.Wait = laterWait
		}
		p.underWay = true
		calls = append(calls, call)
	}
	return calls, next
}

// rollCall has no clusters if none is down, or none could take its place.
func (f field) rollCall() (call RollCall) {
	lost, spares, witnesses := keysOf(withHealth(f.chosen, down)), keysOf(f.spares()), keysOf(f.witnesses())
	if len(lost) == 0 || len(spares) == 0 {
		return call
	}
	// Clusters with like names are often in one place, so the witnesses are spread over the whole list.
	count := min(len(witnesses), mostCalled)
	for i := range count {
		call.witnesses = append(call.witnesses, witnesses[i*len(witnesses)/count])
	}
	call.Clusters = slices.Concat(lost[:min(len(lost), mostCalled)], spares[:min(len(spares), mostCalled)], call.witnesses)
	slices.SortFunc(call.Clusters, api.Key.Compare)
	call.Clusters = slices.Compact(call.Clusters)
	return call
}

// FailOver ends a roll call. It replaces in the draft the chosen clusters that are down, and reports whether it has
// replaced any.
func (s *Sets) FailOver(d *change.Draft, call RollCall, presence wire.Presence) bool {
	t := s.get(call.Set)
	if t == nil {
		return false
	}
	t.pace.underWay = false
	if s.failingOver[call.Set] == nil || d.Time().Before(t.pace.notBefore) {
		return false
	}
	f := s.fieldOf(d, call.Set, nil)
	if f.mostSilent() || call.foundOutage(presence) {
		t.pace.notBefore, t.pace.repeated = d.Time().Add(recovery), true
		return false
	}
	chosen := f.replaced(presence)
	if slices.Equal(chosen, keysOf(f.chosen)) {
		t.pace.notBefore, t.pace.repeated = d.Time().Add(retryAfter), true
		return false
	}
	store(d, call.Set, chosen, readiness(t.set))
	s.derive(d, call.Set, nil)
	return true
}

func (call RollCall) foundOutage(presence wire.Presence) bool {
	silent, probed := 0, 0
	for _, cluster := range call.witnesses {
		passed, wasProbed := presence[cluster]
		if wasProbed {
			probed++
		}
		if wasProbed && !passed {
			silent++
		}
	}
	return isOutage(silent, probed)
}

// replaced gives the place of each cluster that is down, and has just failed again, to a spare that has just answered.
func (f field) replaced(presence wire.Presence) []api.Key {
	chosen, spares := keysOf(f.chosen), where(f.spares(), func(c candidate) bool { return presence[c.key] })
	for i, c := range f.chosen {
		if passed, probed := presence[c.key]; c.health == down && probed && !passed && len(spares) > 0 {
			chosen[i], spares = spares[0].key, spares[1:]
		}
	}
	return chosen
}
