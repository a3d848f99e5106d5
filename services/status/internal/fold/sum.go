package fold

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// Sum is the total of some shares.
type Sum struct {
	Tally    Tally
	Findings map[Cause]*Finding
}

// Finding counts the troubles of one cause.
type Finding struct {
	Clusters Multiset[*Cluster]
	Profiles Multiset[api.Key]
	Messages Multiset[string]
}

// Count adds a share of a cluster's or, with a negative sign, takes it out.
func (s *Sum) Count(c *Cluster, share Share, sign int) {
	s.Tally.Add(share.Tally, sign)
	for _, trouble := range share.Troubles {
		if s.Findings == nil {
			s.Findings = map[Cause]*Finding{}
		}
		found := s.Findings[trouble.Cause]
		if found == nil {
			found = &Finding{Multiset[*Cluster]{}, Multiset[api.Key]{}, Multiset[string]{}}
			s.Findings[trouble.Cause] = found
		}
		found.Clusters.count(c, sign)
		found.Messages.count(trouble.Message, sign)
		if trouble.Profile != (api.Key{}) {
			found.Profiles.count(trouble.Profile, sign)
		}
		if len(found.Clusters) == 0 {
			delete(s.Findings, trouble.Cause)
		}
	}
}

// IncludeFindings adds another sum's findings. The two sums then share memory, so s is only for reading afterwards.
func (s *Sum) IncludeFindings(other *Sum) {
	if s.Findings == nil {
		s.Findings = map[Cause]*Finding{}
	}
	for cause, theirs := range other.Findings {
		ours := s.Findings[cause]
		if ours == nil {
			s.Findings[cause] = theirs
			continue
		}
		maps.Copy(ours.Clusters, theirs.Clusters)
		maps.Copy(ours.Profiles, theirs.Profiles)
		maps.Copy(ours.Messages, theirs.Messages)
	}
}

// CommonMessage is the message if all are the same, and otherwise their pattern.
func CommonMessage(messages Multiset[string], pattern string) string {
	if len(messages) == 1 {
		for message := range messages {
			return message
		}
	}
	return pattern
}

// Multiset counts values, and has no entry for a count of zero.
type Multiset[T comparable] map[T]int

func (s Multiset[T]) count(value T, sign int) {
	if n := s[value] + sign; n == 0 {
		delete(s, value)
	} else {
		s[value] = n
	}
}

// latest is the greatest of some clusters' times, and how many clusters have it. Times mostly grow, so it is rare that
// none is left with the greatest, and that all must be looked at again.
type latest struct {
	at       second
	clusters int
}

func (l *latest) count(t second, sign int) {
	switch {
	case t == l.at:
		l.clusters += sign
	case t > l.at:
		*l = latest{t, 1}
	}
}

// latestOf returns the time, given all the clusters that were counted and the time of each.
func latestOf[Value any](l *latest, clusters map[*Cluster]Value, timeOf func(*Cluster, Value) second) metav1.Time {
	if l.clusters == 0 {
		*l = latest{}
		for c, value := range clusters {
			l.count(timeOf(c, value), +1)
		}
	}
	if l.at == 0 {
		return metav1.Time{}
	}
	return metav1.NewTime(time.Unix(int64(l.at), 0).UTC())
}
