package fold

import (
	"slices"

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
	own.Troubles = slices.Concat(c.orphans, c.leftContainers(p))
	add := func(kind contract.FindingKind, message string) {
		own.Troubles = append(own.Troubles, c.newTrouble(p, kind, api.Key{}, api.UnitID{}, message))
	}
	if reason := c.Unreachable(); reason != "" {
		t[UnreachableClusters]++
		t.countIf(NearlyDownClusters, c.Connection().Failures > 0 && !c.Down())
		add(contract.FindingUnreachable, reason)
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
	for i := range c.Cells {
		if cell := &c.Cells[i]; cell.since > own.since && cell.Tally[Bundles] > 0 {
			own.since = cell.since
		}
	}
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
