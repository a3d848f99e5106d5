package fleet

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// share is what a pair, or a cluster by itself, puts into totals. The zero value is nothing.
type share struct {
	// tally comes from the pool, and is never changed.
	tally *tally
	marks []mark
	// since is the last time that a unit moved.
	since second
}

func (s share) equal(other share) bool {
	return s.tally == other.tally && s.since == other.since && slices.Equal(s.marks, other.marks)
}

// cause is what like troubles have in common.
type cause struct {
	kind    contract.FindingKind
	pattern string
}

// mark is one trouble of a cluster, a profile on it, or a unit of that.
type mark struct {
	cause
	profile api.Key
	unit    api.UnitID
	message string
}

// sum is the totals of some shares.
type sum struct {
	tally    tally
	findings map[cause]*finding
}

// finding counts the marks of one cause.
type finding struct {
	clusters multiset[*member]
	profiles multiset[api.Key]
	messages multiset[string]
}

func newFinding() *finding {
	return &finding{multiset[*member]{}, multiset[api.Key]{}, multiset[string]{}}
}

func (s *sum) count(m *member, part share, sign int) {
	s.tally.add(part.tally, sign)
	for _, each := range part.marks {
		if s.findings == nil {
			s.findings = map[cause]*finding{}
		}
		found := s.findings[each.cause]
		if found == nil {
			found = newFinding()
			s.findings[each.cause] = found
		}
		found.count(m, each, sign)
		if len(found.clusters) == 0 {
			delete(s.findings, each.cause)
		}
	}
}

// include shares another sum's findings, so that s must count no more.
func (s *sum) include(other *sum) {
	if s.findings == nil {
		s.findings = map[cause]*finding{}
	}
	for key, theirs := range other.findings {
		ours := s.findings[key]
		if ours == nil {
			s.findings[key] = theirs
			continue
		}
		maps.Copy(ours.clusters, theirs.clusters)
		maps.Copy(ours.profiles, theirs.profiles)
		maps.Copy(ours.messages, theirs.messages)
	}
}

func (found *finding) count(m *member, each mark, sign int) {
	found.clusters.count(m, sign)
	found.messages.count(each.message, sign)
	if each.profile != (api.Key{}) {
		found.profiles.count(each.profile, sign)
	}
}

// wordsOf is the message if there is only one, and else the pattern.
func wordsOf(messages multiset[string], pattern string) string {
	if len(messages) == 1 {
		for message := range messages {
			return message
		}
	}
	return pattern
}

// multiset has no entry for what it holds none of.
type multiset[T comparable] map[T]int

func (s multiset[T]) count(value T, sign int) {
	if n := s[value] + sign; n == 0 {
		delete(s, value)
	} else {
		s[value] = n
	}
}

// second is a Unix time, as exact as a status shows it. Zero is never.
type second int64

func secondOf(t metav1.Time) second {
	if t.IsZero() {
		return 0
	}
	return second(t.Unix())
}

func (s second) time() metav1.Time {
	if s == 0 {
		return metav1.Time{}
	}
	return metav1.NewTime(time.Unix(int64(s), 0).UTC())
}

// latest is the greatest of some times. Times mostly grow, so it seldom loses its last holder and must be sought again.
type latest struct {
	at      second
	holders int
}

func (l *latest) count(t second, sign int) {
	switch {
	case t == l.at:
		l.holders += sign
	case t > l.at:
		*l = latest{t, 1}
	}
}

// over returns the time, given all the clusters that were counted and the time of each.
func over[Value any](l *latest, clusters map[*member]Value, timeOf func(*member, Value) second) metav1.Time {
	if l.holders == 0 {
		*l = latest{}
		for m, value := range clusters {
			l.count(timeOf(m, value), +1)
		}
	}
	return l.at.time()
}
