package change

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Facts gives what the engines have found on their clusters.
type Facts interface {
	// Known is nil unless the cluster's present answer to the query is known.
	Known(cluster, observer api.Key, query api.Digest) *wire.Fact
}

// Observed names one observer on one cluster.
type Observed struct{ Cluster, Observer api.Key }

// Learn notes that a fact has changed, or has become known again. That changes nothing itself, and is an input of the derivations.
func (d *Draft) Learn(fact Observed) {
	d.learned = append(d.learned, fact)
	d.partial = true
}

// Learned lists the facts that are news to the draft.
func (d *Draft) Learned() []Observed { return d.learned }
