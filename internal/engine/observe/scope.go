package observe

import (
	"cmp"

	"github.com/tenderfleet/tender/pkg/api"
)

// scope is how much of a kind a watch takes in. It only widens, and so a watch starts again a few times at most.
type scope struct {
	set bool
	// whole asks for objects, and not only their metadata.
	whole bool
	// namespace and label narrow the watch unless they are empty.
	namespace, label string
	// track is the label whose value is kept of each object.
	track string
}

// covering returns the narrowest scope that has all of s, and the object.
func (s scope) covering(id api.ObjectID, interest Interest) scope {
	needed := scope{set: true, whole: interest.Readiness, label: interest.Label, track: interest.Track}
	// Metadata is cheap, and not worth a second start when the next namespace comes.
	if needed.whole {
		needed.namespace = id.Namespace
	}
	if !s.set {
		return needed
	}
	s.whole = s.whole || needed.whole
	if s.namespace != needed.namespace {
		s.namespace = ""
	}
	s.track = cmp.Or(s.track, needed.track)
	if s.label != needed.label {
		s.label = ""
	}
	return s
}
