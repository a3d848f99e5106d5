package classifiers

import (
	"maps"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// standing is how a classifier stands to a cluster.
type standing int

const (
	// open is for a classifier that may turn out to match. It can keep a label as it is, and sets none.
	open standing = iota
	// openAfterMatch is open for a classifier that matched before it was edited.
	openAfterMatch
	// matching lasts until an answer says otherwise, so not knowing does not end it.
	matching
	notMatching
)

// claim is one classifier on one cluster.
type claim struct {
	*catalog.Classifier
	standing standing
}

func claimOf(classifier *catalog.Classifier, verdict wire.Classification, known bool) claim {
	c := claim{Classifier: classifier}
	switch {
	case verdict.Match && verdict.Basis == classifier.Basis:
		c.standing = matching
	case verdict.Match:
		c.standing = openAfterMatch
	case known:
		c.standing = notMatching
	}
	return c
}

// labelling is the labels of a cluster, and the classifiers that own some of them.
type labelling struct {
	labels map[string]string
	owners map[string]api.Key
	// released has the labels that a person's document has just stopped setting, with their last values.
	released map[string]string
}

// settle gives each label that is no person's to the best claim, or among equal ones to the first. It removes those with no claim.
func (l labelling) settle(claims []claim) labelling {
	next := labelling{labels: copyOf(l.labels)}
	maps.DeleteFunc(next.labels, func(label, _ string) bool { return l.owners[label] != api.Key{} })
	best := map[string]rank{}
	offer := func(c claim, label string) {
		r := l.rank(c, label)
		if r <= best[label] {
			return
		}
		if next.owners == nil {
			next.owners = map[string]api.Key{}
		}
		best[label], next.owners[label] = r, c.Key
		if value, _ := c.Value(label); c.standing == matching {
			next.labels[label] = value
		} else {
			next.labels[label], _ = l.present(label)
		}
	}
	for _, c := range claims {
		for _, label := range c.Labels {
			offer(c, label.Key)
		}
		for label, owner := range l.owners {
			if owner == c.Key {
				offer(c, label)
			}
		}
	}
	return next
}

// mayPassOn reports whether next lacks or changes a label that another classifier would save, if the objects turned its answer.
func (l labelling) mayPassOn(next labelling, claims []claim) bool {
	for label := range l.owners {
		value, stays := next.labels[label]
		if stays && value == l.labels[label] {
			continue
		}
		for _, c := range claims {
			wanted, lists := c.Value(label)
			if lists && c.standing == notMatching && c.Query != "" && (!stays || wanted == l.labels[label]) {
				return true
			}
		}
	}
	return false
}

// rank orders the claims to one label. A claim that keeps the label's value goes before one that changes it, since a
// new value removes add-ons as a gap does.
type rank int

const (
	noClaim rank = iota
	// droppedByOwner is for an owner that has dropped the key, in an edit whose verdict is not known yet.
	droppedByOwner
	mayWantOtherValue
	wantsOtherValue
	mayWantSameValue
	wantsSameValue
	owns
)

func (l labelling) rank(c claim, label string) rank {
	owner, owned := l.owners[label]
	if _, isSet := l.labels[label]; isSet && !owned || api.IsKeptLabel(label) || c.standing == notMatching {
		return noClaim
	}
	wanted, lists := c.Value(label)
	value, isPresent := l.present(label)
	same := isPresent && value == wanted
	switch {
	case !lists && c.standing == openAfterMatch:
		return droppedByOwner
	case !lists:
		return noClaim
	case owner == c.Key && c.standing != open:
		return owns
	case c.standing == matching && same:
		return wantsSameValue
	case c.standing == matching:
		return wantsOtherValue
	case same:
		return mayWantSameValue
	case owned:
		return mayWantOtherValue
	}
	return noClaim
}

// present is the value that a label has had up to this change.
func (l labelling) present(label string) (value string, has bool) {
	if value, has = l.labels[label]; !has {
		value, has = l.released[label]
	}
	return value, has
}
