package chaos

import (
	"fmt"
	"maps"
	"slices"
)

// event is one step in the history of a cluster.
type event struct {
	object  string
	value   int
	deleted bool
	// sent counts the edits that had been sent by then. Tender may have acted on any of them.
	sent int
}

// tally counts what the judge had to decide, to show that a run has put it to work.
type tally struct{ writes, orderedWrites, pacedWrites, deletes, orderedDeletes int }

// judge follows the history of one cluster through a round. It accepts all that Tender might do under any wish of the
// round that had been sent, since it cannot know which one a worker had.
type judge struct {
	*tally
	// wishes[i] is the wish after i edits of the round. The cluster held wishes[0] when the round began.
	wishes []wish
	holds  map[string]int
	// held has each object with every value that it has had in the round.
	held map[event]bool
}

// review returns what is wrong with a round's history, and with where it ends.
func review(wishes []wish, history []event, counts *tally) (faults []string) {
	j := judge{tally: counts, wishes: wishes, holds: wishes[0].values(), held: map[event]bool{}}
	for object, value := range j.holds {
		j.held[event{object: object, value: value}] = true
	}
	for _, e := range history {
		if fault := j.follow(e); fault != "" {
			faults = append(faults, fault)
		}
	}
	if want := wishes[len(wishes)-1].values(); !maps.Equal(j.holds, want) {
		faults = append(faults, fmt.Sprintf("it ends with %v, not %v", j.holds, want))
	}
	return faults
}

func (w wish) values() map[string]int {
	values := map[string]int{}
	for name, object := range w.objects {
		values[name] = object.value
	}
	return values
}

func (j *judge) follow(e event) (fault string) {
	possible, before := j.wishes[:e.sent+1], j.holds[e.object]
	switch {
	case e.deleted:
		delete(j.holds, e.object)
		return j.deletion(e.object, possible)
	case e.value == before:
		return "" // Only its marks have changed.
	case e.value < before:
		fault = fmt.Sprintf("%s went back from %d to %d", e.object, before, e.value)
	default:
		fault = j.write(e, possible)
	}
	j.holds[e.object], j.held[event{object: e.object, value: e.value}] = e.value, true
	return fault
}

// write needs one wish that asks for the value, and whose prerequisites the cluster has held as that wish has them. Under
// maxUpdate a profile may lag behind its prerequisites, so any later wish will do for those.
func (j *judge) write(e event, possible []wish) (fault string) {
	j.writes++
	fault = fmt.Sprintf("%s was set to %d, which nothing wanted", e.object, e.value)
	for i, w := range possible {
		if w.objects[e.object].value != e.value {
			continue
		}
		profile, orders := w.objects[e.object].profile, possible[i:i+1]
		if slices.Contains(w.paced, profile) {
			j.pacedWrites++
			orders = possible[i:]
		}
		for _, order := range orders {
			needs, listed := order.needs[profile]
			if lacking := j.lacking(order, needs); lacking != "" {
				fault = fmt.Sprintf("%s was set to %d before its prerequisite %s", e.object, e.value, lacking)
			} else if listed {
				j.orderedWrites += min(len(needs), 1)
				return ""
			}
		}
	}
	return fault
}

// lacking names an object of some profiles that the cluster has not held as a wish has it, or is "".
func (j *judge) lacking(w wish, profiles []string) (object string) {
	for name, wanted := range w.objects {
		if slices.Contains(profiles, wanted.profile) && !j.held[event{object: name, value: wanted.value}] {
			object = max(object, name)
		}
	}
	return object
}

// deletion needs one wish that lacks the object. What depends on it, and leaves with it, must have gone first.
func (j *judge) deletion(object string, possible []wish) (fault string) {
	j.deletes++
	if !slices.ContainsFunc(possible, func(w wish) bool { return w.objects[object] == wanted{} }) {
		return object + " was deleted while it was wanted"
	}
	ordered := 0
	for _, dependent := range slices.Sorted(maps.Keys(j.wishes[0].objects)) {
		if !leavesFirst(dependent, object, possible) {
			continue
		}
		ordered = 1
		if j.holds[dependent] != 0 {
			return fmt.Sprintf("%s was deleted before its dependent %s", object, dependent)
		}
	}
	j.orderedDeletes += ordered
	return ""
}

// leavesFirst reports whether each wish has either both objects, in the same two profiles of which the first depends on
// the second, or else neither the objects nor the profiles.
func leavesFirst(dependent, object string, wishes []wish) bool {
	above, below := wishes[0].objects[dependent].profile, wishes[0].objects[object].profile
	return !slices.ContainsFunc(wishes, func(w wish) bool {
		both := w.objects[dependent].profile == above && w.objects[object].profile == below && slices.Contains(w.needs[above], below)
		neither := w.objects[dependent] == wanted{} && w.objects[object] == wanted{} && w.needs[above] == nil && w.needs[below] == nil
		return !both && !neither
	})
}
