package wire

// HelloSubject is where each status replica tells the others that it runs, and what it holds. Nothing is stored.
const HelloSubject = "tender.status.hello"

// PartSubject is where one status replica gives the others its part of something.
func PartSubject(replica, name string) string { return "tender.status." + token(replica) + "." + name }

// PlansOfAllShards filters the plans.
func (s *PartitionSet) PlansOfAllShards() []string { return s.filters("tender.plan.*.%s.*") }

// Notified filters the record of what notices have said.
func (s *PartitionSet) Notified() []string { return s.filters("tender.told.%s") }
