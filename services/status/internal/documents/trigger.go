package documents

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// withoutEventData leaves out the events' data, which is the sender's own.
func withoutEventData(record api.EventRecord) *api.EventRecord {
	record.Spec.Events = slices.Clone(record.Spec.Events)
	for i, e := range record.Spec.Events {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(e.CloudEvent, &fields) // The planner wrote it.
		delete(fields, "data")
		delete(fields, "data_base64")
		record.Spec.Events[i].CloudEvent = wire.Canonical(fields)
	}
	return &record
}

func triggerStatus(d *fold.Desired, t *api.EventTrigger) api.EventTriggerStatus {
	key := api.KeyOf(t)
	status := api.EventTriggerStatus{ObservedGeneration: observedGeneration(d, key, t.Generation)}
	sets := catalog.ChoiceFor(t, d.Catalog.Get)
	noSource := addTriggerClusters(&d.Catalog, t, sets, &status)
	var firstFailed *api.EventRecord
	for _, each := range d.Catalog.Linked(key) {
		record := catalog.Lookup[*api.EventRecord](&d.Catalog, each)
		status.Records++
		if len(record.Status.Generated) > 0 {
			status.Profiles++
		}
		if record.Status.FailureMessage != "" {
			status.Failed++
			if firstFailed == nil {
				firstFailed = record
			}
		}
	}
	var reason, message string
	ready := metav1.ConditionFalse
	switch {
	case firstFailed != nil:
		reason = api.ReasonRenderFailed
		message = fmt.Sprintf("%d of %d cannot be rendered; EventRecord %s: %s", status.Failed, status.Records, firstFailed.Name, firstFailed.Status.FailureMessage)
	case noSource != nil:
		reason, message = "NoEventSource", noSource.Error()
	case len(sets.Missing) > 0:
		reason, message = api.ReasonSetMissing, sets.Warning()
	case len(t.Spec.ClusterSetRefs) > 0 && len(status.MatchingClusters) == 0:
		reason, message = "NoSourceCluster", "its ClusterSets have chosen no cluster"
	case t.Spec.SourceClusterSelector != nil && len(status.MatchingClusters) == 0:
		reason, message = "NoSourceCluster", "no cluster matches sourceClusterSelector; leave it out if the events concern no particular cluster"
	default:
		ready, reason = metav1.ConditionTrue, "Listening"
	}
	status.Conditions = readyCondition(ready, reason, message, status.ObservedGeneration, t.CreationTimestamp)
	return status
}

// addTriggerClusters returns the first error in finding the trigger's EventSource.
func addTriggerClusters(stored *catalog.Catalog, t *api.EventTrigger, sets catalog.Choice, status *api.EventTriggerStatus) (noSource error) {
	isSource := catalog.SourceClusters(t, sets)
	if isSource(nil) {
		_, noSource = eventSourceOf(stored, t, nil)
	}
	destinations, err := metav1.LabelSelectorAsSelector(t.Spec.DestinationClusterSelector)
	if err != nil || destinations.Empty() {
		destinations = labels.Nothing()
	}
	var keys []api.Key
	for key, entry := range stored.Clusters() {
		if cluster := entry.Object.(*api.Cluster); isSource(cluster) || destinations.Matches(labels.Set(cluster.Labels)) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	for _, key := range keys {
		cluster := catalog.Lookup[*api.Cluster](stored, key)
		ref := referenceTo(key)
		if destinations.Matches(labels.Set(cluster.Labels)) {
			status.DestinationMatchingClusterRefs = append(status.DestinationMatchingClusterRefs, ref)
		}
		if !isSource(cluster) {
			continue
		}
		info := api.SourceClusterInfo{Cluster: ref, Hash: []byte{}, Status: api.StateProvisioned}
		if source, err := eventSourceOf(stored, t, cluster); err != nil {
			info.Status, info.FailureMessage = api.StateFailed, err.Error()
			if noSource == nil {
				noSource = err
			}
		} else {
			info.Hash = wire.DigestOf(source.Spec).Bytes()
		}
		status.MatchingClusters, status.ClusterInfo = append(status.MatchingClusters, ref), append(status.ClusterInfo, info)
	}
	return noSource
}

func eventSourceOf(stored *catalog.Catalog, t *api.EventTrigger, cluster *api.Cluster) (*api.EventSource, error) {
	name, err := catalog.EventSourceName(t, cluster)
	if err != nil {
		return nil, err
	}
	key := api.Key{Kind: api.KindEventSource, Name: name}
	source := catalog.Lookup[*api.EventSource](stored, key)
	if source == nil {
		return nil, fmt.Errorf("%s does not exist", key)
	}
	return source, nil
}
