package catalog

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// QueryOf returns what an observer asks of clusters. That is nil if it selects no resources, or is no observer.
func QueryOf(observer api.Object) *wire.Query {
	var query wire.Query
	switch observer := observer.(type) {
	case *api.EventSource:
		spec := &observer.Spec
		query = wire.Query{Selectors: spec.ResourceSelectors, Script: spec.AggregatedSelection, Collect: spec.CollectResources}
	case *api.Classifier:
		if constraint := observer.Spec.DeployedResourceConstraint; constraint != nil {
			query = wire.Query{Selectors: constraint.ResourceSelectors, Script: constraint.AggregatedClassification}
		}
	case *api.ManagementClassifier:
		query = wire.Query{Selectors: observer.Spec.MatchResources, Script: observer.Spec.ClassificationLua}
	case *api.HealthCheck:
		spec := &observer.Spec
		inBatches := spec.EvaluateIndependently == nil || *spec.EvaluateIndependently
		query = wire.Query{Selectors: spec.ResourceSelectors, Script: spec.EvaluateHealth, Collect: spec.CollectResources, InBatches: inBatches}
	}
	if len(query.Selectors) == 0 {
		return nil
	}
	query.Observer, query.Tenant = api.KeyOf(observer), api.TenantOf(observer)
	return &query
}

// QueryDigest is the digest by which plans and facts name an observer's query, or "" if it has none.
func QueryDigest(observer api.Object) api.Digest {
	if query := QueryOf(observer); query != nil {
		return query.Digest()
	}
	return ""
}

// HealthChecksOf lists the HealthChecks that a ClusterHealthCheck names, each once.
func HealthChecksOf(check *api.ClusterHealthCheck) (named []api.Key) {
	for _, liveness := range check.Spec.LivenessChecks {
		if liveness.Type != api.LivenessHealthCheck || liveness.LivenessSourceRef == nil {
			continue
		}
		if key := (api.Key{Kind: api.KindHealthCheck, Name: liveness.LivenessSourceRef.Name}); !slices.Contains(named, key) {
			named = append(named, key)
		}
	}
	return named
}
