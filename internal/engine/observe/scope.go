package observe

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/tenderfleet/tender/pkg/api"
)

// scope is how much of a kind a watch takes in. That of the units only widens, and so they start a watch again a few times
// at most.
type scope struct {
	set bool
	// whole asks for objects, and not only their metadata.
	whole bool
	// readiness has the status of each object kept.
	readiness bool
	// namespace, name and label narrow the watch unless they are empty.
	namespace, name, label string
	// track is the label whose value is kept of each object.
	track string
}

// covering returns the narrowest scope that has all of s, and the object.
func (s scope) covering(id api.ObjectID, interest Interest) scope {
	needed := scope{set: true, whole: interest.Readiness, readiness: interest.Readiness, label: interest.Label, track: interest.Track}
	// Metadata is cheap, and not worth a second start when the next namespace comes.
	if needed.whole {
		needed.namespace = id.Namespace
	}
	return s.with(needed)
}

// with returns the narrowest scope that has all of both.
func (s scope) with(needed scope) scope {
	if !s.set {
		return needed
	}
	s.whole, s.readiness = s.whole || needed.whole, s.readiness || needed.readiness
	if s.name != needed.name {
		s.name = ""
	}
	if s.namespace != needed.namespace {
		s.namespace = ""
	}
	s.track = cmp.Or(s.track, needed.track)
	if s.label != needed.label {
		s.label = ""
	}
	return s
}

func (s scope) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: s.label}
	if s.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.name).String()
	}
	return options
}
