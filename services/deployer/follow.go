package deployer

import (
	"context"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// claim is a cluster's claim as last seen. The zero value stands for none.
type claim struct {
	wire.Claim
	sequence uint64
}

// planHead is all that a worker keeps of the plans of clusters that it does not serve.
type planHead struct {
	Cluster  api.Key          `json:"cluster"`
	Shard    api.Shard        `json:"shard"`
	Gone     bool             `json:"gone"`
	Restored api.ChangeNumber `json:"restored"`
	Access   struct {
		Pull bool `json:"pull"`
	} `json:"access"`
	sequence uint64
}

func (w *worker) followRoster(ctx context.Context) error {
	return w.bus.Follow(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: []string{wire.AllWorkers},
		Handle: func(m bus.Message) error {
			return bus.Handle(m, func(entry *wire.Worker) error { return w.noteWorker(ctx, *entry) })
		},
		Loaded: func(uint64) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.hasRoster = true
			w.spread()
		},
	})
}

func (w *worker) noteClaim(m bus.Message) error {
	return bus.Handle(m, func(c *wire.Claim) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if m.Sequence > w.claims[c.Cluster].sequence {
			w.claims[c.Cluster] = claim{*c, m.Sequence}
			w.markForReview(c.Cluster)
		}
		return nil
	})
}

func (w *worker) noteWorker(ctx context.Context, entry wire.Worker) error {
	w.mu.Lock()
	delete(w.roster, entry.ID)
	if !entry.Gone {
		w.roster[entry.ID] = entry
	}
	w.spread()
	w.mu.Unlock()
	switch {
	case entry.ID == w.id && entry.Gone:
		return roster.ErrLost
	case entry.ID != w.id && entry.Seat == w.Seat && !entry.Gone:
		_ = roster.Retire(ctx, w.bus, entry) // Otherwise its lease runs out.
	}
	return nil
}

// spread places the shard's partitions anew, and has every cluster looked at.
func (w *worker) spread() {
	if !w.hasRoster {
		return
	}
	var workers []api.WorkerID
	for id, entry := range w.roster {
		if entry.Shard == w.shard && !entry.Draining && (id != w.id || !w.draining) {
			workers = append(workers, id)
		}
	}
	w.owners = roster.Place(workers)
	w.wakeUp()
	for cluster := range w.plans {
		w.markForReview(cluster)
	}
}

func (w *worker) markForReview(cluster api.Key) {
	w.toReview[cluster] = true
	w.wakeUp()
}

func (w *worker) noteDesired(m bus.Message) error {
	if m.Subject == wire.MarkSubject {
		return bus.Handle(m, w.noteMark)
	}
	return w.notePlan(m)
}

func (w *worker) noteMark(mark *wire.Mark) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.awaitsRestore() {
		w.wakeUp()
	}
	w.planned = mark.Change
	return nil
}

// awaitsRestore reports whether a restore is under way, was cut short, or has brought changes that are not planned yet.
// A plan that lacks the backup's last changes would hide their removals from the comparison.
func (w *worker) awaitsRestore() bool { return w.planned < w.restored }

// notePlan passes a plan to its cluster's engine, unless that has had a later one.
func (w *worker) notePlan(m bus.Message) error {
	head, err := bus.Decode[planHead](m)
	if err != nil {
		return err
	}
	head.sequence = m.Sequence
	w.mu.Lock()
	defer w.mu.Unlock()
	if head.sequence < w.plans[head.Cluster].sequence {
		return nil
	}
	w.plans[head.Cluster], w.restored = *head, max(w.restored, head.Restored)
	s := w.serving[head.Cluster]
	switch {
	case s == nil:
		w.markForReview(head.Cluster)
	case head.Shard != w.shard:
		s.stop()
	case head.Access.Pull && !s.relayed:
		s.drain(w.Grace) // The next claim starts a relay.
	case s.confirmed && head.sequence > s.offered:
		s.offered = head.sequence
		s.engine.Offer(m.Data, m.Trace())
	}
	return nil
}
