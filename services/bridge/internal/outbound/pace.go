package outbound

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// progressInterval spaces out the writes that only say how work under way is getting on.
	progressInterval = 5 * time.Second
	// watchLag is how long the watch may take to show a write.
	watchLag = 2 * time.Second
)

// attempt is the last write to one object.
type attempt struct {
	wanted api.Digest
	time   time.Time
	// replaced has the resource versions that the write made obsolete, with "" for no object. result is the new version.
	replaced []string
	result   string
	failures int
	// warned is the last failure that became an Event, which a retry does not repeat.
	warned warning
}

func (w write) digest() api.Digest {
	var object fields
	if w.object != nil {
		bare := w.object.DeepCopy()
		bare.SetResourceVersion("")
		bare.SetGeneration(0)
		delete(bare.Object, "status")
		object = bare.Object
	}
	return wire.DigestOf([]fields{object, w.status})
}

func (w write) version() string {
	if w.live == nil {
		return ""
	}
	return w.live.GetResourceVersion()
}

// earliest is when the write may follow the attempt. ever is false if the server has accepted this very write and kept
// less of it, as when a CRD of Sveltos's prunes Tender's fields: to write it again would never end.
func (a attempt) earliest(w write) (at time.Time, ever bool) {
	repeated := a.wanted == w.digest()
	switch {
	case a.failures > 0 && repeated:
		return a.time.Add(clock.Backoff(a.failures, time.Second)), true
	case slices.Contains(a.replaced, w.version()):
		return a.time.Add(watchLag), true
	case repeated && !w.remove && w.live != nil && a.result == w.version():
		return time.Time{}, false
	case w.onlyProgress():
		return a.time.Add(progressInterval), true
	}
	return time.Time{}, true
}

// onlyProgress reports whether the write only takes one generation's status from one unfinished state to another.
func (w write) onlyProgress() bool {
	if w.object != nil || w.status == nil {
		return false
	}
	before, after := readyOf(statusOf(w.live)), readyOf(w.status)
	return underWay(before) && underWay(after) && before.ObservedGeneration == after.ObservedGeneration
}

func underWay(ready metav1.Condition) bool {
	return slices.Contains([]api.State{api.StatePending, api.StateBlocked, api.StateProvisioning, api.StateRemoving}, api.State(ready.Reason))
}
