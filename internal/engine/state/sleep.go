package state

import (
	"fmt"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
)

// sleep has a cluster's plan and outcomes packed, which takes a tenth of the memory.
type sleep struct {
	asleep bool
	// plan is the plan in force. outcomes is nil once the record has changed.
	plan     packed
	outcomes []packed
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
		panic(err) // Open has read the same bytes, or Sleep has written them.
	}
}

func (s *Cluster) unpack() error {
	if !s.sleep.asleep {
		return nil
	}
	outcomes := progress.Outcomes{}
	for _, some := range s.sleep.outcomes {
		if err := unpack(some, wire.DecodeOutcome, outcomes.Record); err != nil {
			return fmt.Errorf("read the cluster's record: %w", err)
		}
	}
	var plan *wire.Plan
	if s.sleep.plan != nil {
		var err error
		if plan, err = unpackPlan(s.sleep.plan); err != nil {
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
	outcomes := c.Unload()
	if s.sleep.outcomes == nil {
		var encoded [][]byte
		for _, units := range outcomes {
			for _, o := range units {
				encoded = append(encoded, wire.Canonical(o))
			}
		}
		s.sleep.outcomes = []packed{pack(encoded...)}
	}
	s.sleep.asleep, s.running = true, nil
}

// Asleep reports whether the plan and the outcomes are packed.
func (s *Cluster) Asleep() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sleep.asleep
}
