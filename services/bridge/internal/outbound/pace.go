package outbound

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// progressInterval spaces out the writes that only say how work under way is getting on.
	progressInterval = 5 * time.Second
	// watchLag is how long the watch is given to bring a write back.
	watchLag = 2 * time.Second
)

// attempt is the last write to one object.
type attempt struct {
	wanted api.Digest
	time   time.Time
	// replaced has the resource versions that are over, with "" for no object, and result the one that came of it.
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

// earliest is when the write may follow the attempt. It is never if the server has taken just this write, and kept
// less of it: a CRD of Sveltos's prunes Tender's fields.
func (a attempt) earliest(w write) (at time.Time, ever bool) {
	repeated := a.wanted == w.digest()
	switch {
	case a.failures > 0 && repeated:
		return a.time.Add(clock.Backoff(a.failures, time.Second)), true
	case slices.Contains(a.replaced, w.version()):
		return a.time.Add(watchLag), true
	case repeated && !w.remove && w.live != nil && a.result == w.version():
		return time.Time{}, false
	case w.object == nil && w.status != nil && underWay(w.status) && underWay(statusOf(w.live)) && readyOf(w.status).ObservedGeneration == readyOf(statusOf(w.live)).ObservedGeneration:
		return a.time.Add(progressInterval), true
	}
	return time.Time{}, true
}

func underWay(status fields) bool {
	return slices.Contains([]api.State{api.StatePending, api.StateBlocked, api.StateProvisioning, api.StateRemoving}, api.State(readyOf(status).Reason))
}
