package fold

import (
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// NotAnsweredYet is the Unknown of a query that is new or edited, on a cluster with nothing wrong.
const NotAnsweredYet = "the cluster has not answered yet"

// Answer is what a cluster says to an observer's query.
type Answer struct {
	// Finding is the last that was known, or nil. Unless the answer is Known, it may be of an earlier query.
	Finding *wire.Finding
	// Since is when the finding came.
	Since time.Time
	// Unknown says why the present answer is not known. It is free of Secrets.
	Unknown string
}

// Known reports whether Finding is the present answer to the present query.
func (a Answer) Known() bool { return a.Unknown == "" }

// Answer returns what a cluster says to the query that an observer has now.
func (f *Fleet) Answer(c *Cluster, observer api.Key) Answer {
	var fact wire.Fact
	if c.Report != nil {
		fact = c.Report.Facts[observer]
	}
	answer := Answer{Finding: fact.Finding, Since: fact.Since, Unknown: c.Unobserved()}
	switch query := f.Desired.queries[observer]; {
	case query == "":
		answer.Unknown = observer.String() + " does not exist"
	case answer.Unknown != "", c.Report.Known(observer, query) != nil:
	case fact.Query == query && fact.Unknown != "":
		answer.Unknown = fact.Unknown
	case c.Plan.Paused != "":
		answer.Unknown = c.Plan.Paused
	default:
		answer.Unknown = NotAnsweredYet
	}
	return answer
}

// Unobserved says why nothing is known of what the cluster holds now, or is empty. The last report outlives its worker.
func (c *Cluster) Unobserved() string {
	switch connection := c.Connection(); {
	case c.Plan == nil:
		return NotAnsweredYet
	case c.Plan.Access.Problem != "":
		return c.Plan.Access.Problem
	case c.Unserved:
		return progress.NoWorker(c.Plan.Shard)
	case connection.Reachable:
		return ""
	case connection.CheckFailed:
		return "the cluster is not ready: " + connection.Message
	case connection.Message != "":
		return "the cluster is unreachable: " + connection.Message
	case c.Plan.Paused != "":
		return c.Plan.Paused
	}
	return NotAnsweredYet
}
