package schedule

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/pkg/api"
)

// attempts are those that are under way on one cluster. A unit has one at most.
type attempts struct {
	byProfile map[api.Key][]*Attempt
	// cancelled are those that the caller has yet to stop.
	cancelled []*Attempt
}

func (s *attempts) of(key ledger.Key) *Attempt {
	for _, a := range s.byProfile[key.Profile] {
		if a.Key == key {
			return a
		}
	}
	return nil
}

func (s *attempts) all() (all []*Attempt) {
	for _, profile := range slices.SortedFunc(maps.Keys(s.byProfile), api.Key.Compare) {
		all = append(all, s.byProfile[profile]...)
	}
	return all
}

func (s *attempts) add(a *Attempt) {
	if s.byProfile == nil {
		s.byProfile = map[api.Key][]*Attempt{}
	}
	s.byProfile[a.Profile] = append(s.byProfile[a.Profile], a)
}

func (s *attempts) remove(a *Attempt) {
	s.byProfile[a.Profile] = slices.DeleteFunc(s.byProfile[a.Profile], func(other *Attempt) bool { return other == a })
	if len(s.byProfile[a.Profile]) == 0 {
		delete(s.byProfile, a.Profile)
	}
}

func (s *attempts) busy() bool {
	for _, running := range s.byProfile {
		if slices.ContainsFunc(running, func(a *Attempt) bool { return !a.waiting }) {
			return true
		}
	}
	return false
}

func (s *attempts) cancel(a *Attempt) {
	if !a.Cancelled {
		a.Cancelled = true
		s.cancelled = append(s.cancelled, a)
	}
}

func (s *attempts) cancelAll() []*Attempt {
	all := s.all()
	for _, a := range all {
		s.cancel(a)
	}
	return all
}
