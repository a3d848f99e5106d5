package wire

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Query is what an observer wants to know of a cluster. An observer is an EventSource, a classifier or a HealthCheck.
// A query travels as a blob, which all its clusters share.
type Query struct {
	// Observer's kind says how the script is called, and which fields of the Finding are set.
	Observer  api.Key                `json:"observer"`
	Selectors []api.ResourceSelector `json:"selectors"`
	// Tenant is as whom the objects are read.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Script is the Lua that judges all the selected objects, if there is any.
	Script string `json:"script,omitempty"`
	// Collect asks for whole objects.
	Collect bool `json:"collect,omitempty"`
	// InBatches says that the script may get any part of the objects at a time.
	InBatches bool `json:"inBatches,omitempty"`
}

// Digest is that of the query's blob.
func (q *Query) Digest() api.Digest { return Sum(Canonical(q)) }

// Fact is what an engine says of one query.
type Fact struct {
	// Query is the digest of the query that the fact is about.
	Query api.Digest `json:"query"`
	// Unknown says why the present answer is not known. It is free of Secrets.
	Unknown string `json:"unknown,omitempty"`
	// Finding is the last that was known, or nil. It is replaced and never edited, and Digest tells it from others.
	Finding *Finding   `json:"finding,omitempty"`
	Digest  api.Digest `json:"digest,omitempty"`
	// Since is when the finding came.
	Since time.Time `json:"since,omitzero"`
}

// Finding is the answer to a query.
type Finding struct {
	// Objects are an EventSource's matches, a HealthCheck's entries, or a few that make a Classifier match.
	Objects []Found `json:"objects,omitempty"`
	// Matching is a Classifier's verdict.
	Matching bool `json:"matching,omitempty"`
	// Clusters are those that a ManagementClusterClassifier names, in order, and Skipped says what else its script has returned.
	// Objects is then empty, or has for each cluster an object that mentions it, which may be zero.
	Clusters []api.Key `json:"clusters,omitempty"`
	Skipped  string    `json:"skipped,omitempty"`
	// Confidential says that a Secret was among the selected objects. Collected objects, and all that a script has
	// written, may then hold its values.
	Confidential bool `json:"confidential,omitempty"`
}

// Found is one object of a Finding. A script may have made it up.
type Found struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Object is set if the query collects.
	Object json.RawMessage `json:"object,omitempty"`
	// Health and Message are a HealthCheck's verdict.
	Health  api.HealthStatus `json:"health,omitempty"`
	Message string           `json:"message,omitempty"`
}

// Known returns the fact about a query if the cluster's present answer to it is known, and otherwise nil. Nil must
// never be taken for an empty answer. The report may be nil.
func (r *Report) Known(observer api.Key, query api.Digest) *Fact {
	if r == nil || !r.Connection.Reachable {
		return nil
	}
	fact, reported := r.Facts[observer]
	if !reported || fact.Query != query || fact.Unknown != "" || fact.Finding == nil {
		return nil
	}
	return &fact
}
