package state

import (
	"fmt"

	"github.com/tenderfleet/tender/internal/wire"
)

// sleep keeps only the packed forms of a cluster's plan and record, which take a tenth of the memory. The journal has the record's.
type sleep struct {
	asleep bool
	// plan is the plan in force, or nil.
	plan *Offer
}

// Open unpacks the record that the store gave. It fails if that cannot be read.
func (s *Cluster) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unpack()
}

// Awaken unpacks the plan and the outcomes. The caller holds the lock.
func (s *Cluster) Awaken() {
	if err := s.unpack(); err != nil {
		panic(err) // Open has read the same bytes, or the journal has written them.
	}
}

func (s *Cluster) unpack() error {
	if !s.sleep.asleep {
		return nil
	}
	outcomes, err := s.journal.outcomes()
	if err != nil {
		return fmt.Errorf("read the cluster's record: %w", err)
	}
	var plan *wire.Plan
	if s.sleep.plan != nil {
		if plan, err = s.sleep.plan.Plan(nil); err != nil {
			return err
		}
	}
	s.schedule.Load(plan, outcomes)
	s.sleep.asleep = false
	return nil
}

// Sleep packs the plan and the outcomes of a cluster that has no attempt under way.
func (s *Cluster) Sleep() {
	c := s.LockAsleep()
	defer s.Unlock()
	if s.sleep.asleep || s.sleep.plan == nil || !c.Idle() {
		return
	}
	c.QueueDeferred()
	s.Flush()
	c.Unload()
	s.sleep.asleep, s.running = true, nil
}

// Asleep reports whether the plan and the outcomes are packed.
func (s *Cluster) Asleep() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sleep.asleep
}
