package agent

import (
	"strings"
	"sync"
)

// status is what the agent has to tell the hub beside the engine's report. It is safe for concurrent use.
type status struct {
	// changed gets a value when there may be something to send.
	changed chan struct{}

	mu    sync.Mutex
	lacks []string
	// refused says that the agent can do none of the plan for what it lacks.
	refused      bool
	storeFailure error
}

func newStatus() *status { return &status{changed: make(chan struct{}, 1)} }

func (s *status) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *status) setLacks(lacks []string, refused bool) {
	defer s.signal()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lacks, s.refused = lacks, refused
}

func (s *status) setStoreFailure(err error) {
	defer s.signal()
	s.mu.Lock()
	defer s.mu.Unlock()
	// The first error stands, since later ones differ in such things as the name of a file.
	if err == nil || s.storeFailure == nil {
		s.storeFailure = err
	}
}

// get returns the Lacks and the Problem of an update.
func (s *status) get() (lacks []string, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.storeFailure != nil:
		problem = "the agent cannot write to its store: " + describe(s.storeFailure)
	case s.refused:
		problem = describeLacks(s.lacks)
	}
	return s.lacks, problem
}

func describeLacks(lacks []string) string {
	return "the agent must be upgraded, since it lacks " + strings.Join(lacks, ", ")
}
