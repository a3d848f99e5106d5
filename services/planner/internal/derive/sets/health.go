package sets

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// look says how a cluster stands by its last report. Its entry may be nil.
func (s *Sets) look(key api.Key, entry *catalog.Entry) candidate {
	c := candidate{key: key, health: unregistered}
	if entry == nil {
		return c
	}
	cluster, report := entry.Object.(*api.Cluster), s.fleet.Report(key)
	if report == nil || report.Incarnation != cluster.UID {
		c.health = unprobed
		if cluster.Status.Ready {
			c.health = unread
		}
		return c
	}
	plan, connection := s.fleet.Plans[key], report.Connection
	isDown := connection.Failures >= catalog.FailureThreshold(cluster)
	c.paused, c.failingSince = plan.Paused != "", connection.FailingSince
	switch {
	case !cluster.Status.Ready && isDown:
		c.health = neverReached
	case !cluster.Status.Ready:
		c.health = unprobed
	case !s.fleet.IsServed(plan.Shard):
		c.health = unserved
	case isDown:
		c.health = down
	case connection.Failures > 0 || !connection.Reachable:
		c.health = failing
	default:
		c.health = answering
	}
	return c
}
