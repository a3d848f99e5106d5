package fold

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	messageAwaitsApproval = "removals wait for approval"
	messageTwin           = "another registered cluster is the same API server; neither deletes what the other wants"
	messageOrphaned       = "no profile or tombstone accounts for it, so it is left alone"
)

// Share is what a cell, or a cluster by itself, puts into totals. The zero value is nothing.
type Share struct {
	// Tally comes from a pool, and is never changed.
	Tally    *Tally
	Troubles []Trouble
	// since is the last time that a unit changed its state.
	since second
}

func (s Share) equal(other Share) bool {
	return s.Tally == other.Tally && s.since == other.since && slices.Equal(s.Troubles, other.Troubles)
}

// Cause is what the troubles of one finding have in common.
type Cause struct {
	Kind    contract.FindingKind
	Pattern string
}

// Trouble is something wrong with a cluster, with a profile on the cluster, or with a unit of that profile.
type Trouble struct {
	Cause
	Profile api.Key
	Unit    api.UnitID
	Message string
}

func (c *Cluster) newTrouble(p *pools, kind contract.FindingKind, profile api.Key, unit api.UnitID, message string) Trouble {
	pattern := message
	// The other kinds' messages are Tender's own, and any number in them is part of a name.
	if kind == contract.FindingFailed || kind == contract.FindingNotReady || kind == contract.FindingUnreachable {
		pattern = p.pattern(message, c.Key)
	}
	return Trouble{Cause{kind, pattern}, profile, unit, p.text(message)}
}

// ownShare is what a cluster counts for as a whole. Its time is that of the bundle which changed last.
func (c *Cluster) ownShare(p *pools) (own Share) {
	if c.Object == nil {
		return own
	}
	var t Tally
	t[ClustersIn(c.Phase(&c.Work))] = 1
	t[orphanedObjects] = c.orphanedObjects
	own.Troubles = slices.Concat(c.orphans, c.leftContainers(p), c.checkTroubles)
	add := func(kind contract.FindingKind, message string) {
		own.Troubles = append(own.Troubles, c.newTrouble(p, kind, api.Key{}, api.UnitID{}, message))
	}
	if reason := c.Unreachable(); reason != "" {
		t[UnreachableClusters]++
		t.countIf(NearlyDownClusters, c.Connection().Failures > 0 && !c.Down())
		add(contract.FindingUnreachable, reason)
	} else if connection := c.Connection(); connection.CheckFailed {
		add(contract.FindingNotReady, connection.Message)
	}
	if agent := c.Agent(); agent != nil {
		t[AgentsIn(agent.State)]++
	}
	if c.Plan != nil && c.Plan.Paused != "" {
		t[PausedClusters]++
		add(contract.FindingPaused, c.Plan.Paused)
	}
	if c.Plan != nil && c.Plan.Twinned {
		add(contract.FindingTwin, messageTwin)
	}
	if c.Unserved {
		add(contract.FindingStuck, progress.NoWorker(c.Plan.Shard))
	}
	if c.since.holders == 0 {
		c.since = latest{}
		for i := range c.Cells {
			c.since.count(c.Cells[i].bundleSince(), +1)
		}
	}
	own.since = c.since.at
	own.Tally = p.tally(t)
	return own
}

func (c *Cluster) findOrphans(p *pools) {
	c.orphans, c.orphanedObjects = nil, 0
	for _, o := range c.outcomes.packed {
		if c.Plan == nil || o.incarnation.Value() != c.Plan.Incarnation || len(o.common.Objects) == 0 {
			continue
		}
		if _, planned := c.Position(o.common.Profile); planned {
			continue
		}
		c.orphans = append(c.orphans, c.newTrouble(p, contract.FindingOrphaned, o.common.Profile, o.common.Unit, messageOrphaned))
		for _, object := range o.common.Objects {
			if !object.IsRelease() {
				c.orphanedObjects++
			}
		}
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

// latest is the greatest time of some clusters or cells, and how many have it. Times mostly grow, so it is rare that
// none is left with the greatest, and that all must be looked at again.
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

// latestOf returns the time, given all the clusters that were counted and the time of each.
func latestOf[Value any](l *latest, clusters map[*Cluster]Value, timeOf func(*Cluster, Value) second) metav1.Time {
	if l.holders == 0 {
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
