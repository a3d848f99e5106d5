package sets

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// health is what is known of a cluster.
type health int

const (
	// unread is for a cluster that has answered at some time, and whose report this planner has yet to read.
	unread health = iota
	// unregistered is for a cluster that Sveltos chose and that Tender does not have.
	unregistered
	// unprobed has never answered so far, and neverReached has failed so often that it counts as down.
	unprobed
	neverReached
	// unserved has no worker, so its report says nothing of the present.
	unserved
	answering
	// failing has failed its last probe, and is not down yet.
	failing
	down
)

// candidate is a cluster that a set has chosen, or may choose.
type candidate struct {
	key    api.Key
	health health
	paused bool
	// failingSince is when the first of its failed probes was, if that is known.
	failingSince time.Time
	// settled says that a profile or trigger which names the set has the cluster already. Only a new set looks for that.
	settled bool
}

func (c candidate) isSilent() bool { return c.health == failing || c.health == down }

func keysOf(candidates []candidate) []api.Key {
	keys := make([]api.Key, len(candidates))
	for i, c := range candidates {
		keys[i] = c.key
	}
	return keys
}

func where(candidates []candidate, test func(candidate) bool) []candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !test(c) })
}

func withHealth(candidates []candidate, wanted ...health) []candidate {
	return where(candidates, func(c candidate) bool { return slices.Contains(wanted, c.health) })
}

// field is all that a set's choice follows from.
type field struct {
	want int
	// chosen is in the order of the choice, and others in the order of the candidates.
	chosen, others []candidate
}

// spares lists the candidates that could be chosen now, the best first. A paused cluster would get nothing for a while.
func (f field) spares() []candidate {
	usable := withHealth(f.others, answering)
	return slices.Concat(where(usable, func(c candidate) bool { return !c.paused }), where(usable, func(c candidate) bool { return c.paused }))
}

// resized fills the free places, or gives up those that are too many. It replaces no cluster.
func (f field) resized() field {
	f.chosen = slices.Clone(f.chosen)
	for i := len(f.chosen) - 1; i >= 0 && len(f.chosen) > f.want; i-- {
		if h := f.chosen[i].health; h == down || h == neverReached || h == unregistered {
			f.chosen = slices.Delete(f.chosen, i, i+1)
		}
	}
	if len(f.chosen) >= f.want {
		f.chosen = f.chosen[:f.want]
		return f
	}
	taken := map[api.Key]bool{}
	for _, c := range slices.Concat(where(f.others, func(c candidate) bool { return c.settled }), f.spares()) {
		if len(f.chosen) < f.want && !taken[c.key] {
			f.chosen, taken[c.key] = append(f.chosen, c), true
		}
	}
	f.others = where(f.others, func(c candidate) bool { return !taken[c.key] })
	return f
}

// together is how long before a chosen cluster another may have gone silent, and still count as the same outage.
const together = 5 * time.Minute

// witnesses lists the candidates whose silence would point to a fault that is not the chosen clusters' own. One that had
// been silent for long before them has a fault of its own, and must not hold up every later failover.
func (f field) witnesses() []candidate {
	var began time.Time
	for i, c := range withHealth(f.chosen, down) {
		if i == 0 || c.failingSince.Before(began) {
			began = c.failingSince
		}
	}
	return where(withHealth(slices.Concat(f.chosen, f.others), answering, failing, down), func(c candidate) bool {
		return !c.isSilent() || c.failingSince.IsZero() || began.Sub(c.failingSince) < together
	})
}

// isOutage reports whether more than half of the witnesses are silent. A single one is only itself.
func isOutage(silent, witnesses int) bool { return silent > 1 && 2*silent > witnesses }

func (f field) mostSilent() bool {
	witnesses := f.witnesses()
	return isOutage(len(where(witnesses, candidate.isSilent)), len(witnesses))
}

// mayYetConfirm reports whether reports that a new planner has yet to read may bear out the stored reason. Without this,
// each restart would change the condition and change it back.
func (f field) mayYetConfirm(reason string) bool {
	restsOnOthers := reason != api.ReasonChosen
	return reason != "" && (len(withHealth(f.chosen, unread)) > 0 || restsOnOthers && len(withHealth(f.others, unread)) > 0)
}

// condition is the set's Ready condition, with no time. Its message counts no silent clusters, or each report of an
// outage would make a change.
func (f field) condition() metav1.Condition {
	c := metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionFalse}
	lost, foreign := withHealth(f.chosen, down), withHealth(f.chosen, unregistered, neverReached)
	switch {
	case len(lost) > 0 && f.mostSilent():
		c.Reason = api.ReasonMostSilent
		c.Message = lost[0].key.String() + " is down, but most candidates went silent with it; the fault may be in the way to them, so nothing moves"
	case len(lost) > 0 && len(f.spares()) == 0:
		c.Reason, c.Message = api.ReasonNoReplacement, lost[0].key.String()+" is down, and stays chosen since no other candidate answers"
	case len(lost) > 0:
		c.Reason, c.Message = api.ReasonFailingOver, lost[0].key.String()+" is down, and is replaced once its worker confirms that and another candidate answers"
	case len(foreign) > 0:
		c.Reason = api.ReasonNeverReached
		c.Message = foreign[0].key.String() + " is chosen, but Tender has never reached it and so does not replace it; mend its registration, or edit the set to leave it out"
	case len(f.chosen) < f.want:
		c.Reason, c.Message = api.ReasonTooFewClusters, fmt.Sprintf("%d of %d clusters are chosen, and no other candidate answers", len(f.chosen), f.want)
	case f.want == 0:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, api.ReasonChosen, "maxReplicas is 0, which chooses no cluster"
	default:
		c.Status, c.Reason = metav1.ConditionTrue, api.ReasonChosen
	}
	return c
}
