package fleet

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// eventObject adds the status to a trigger or sink, and takes the data out of a record. It returns any other object as it is.
func (f *Fleet) eventObject(stored api.Object) api.Object {
	switch stored := stored.(type) {
	case *api.EventTrigger:
		t := *stored
		t.Status = f.triggerStatus(stored)
		return &t
	case *api.WebhookSink:
		sink := *stored
		sink.Status = f.sinkStatus(stored)
		return &sink
	case *api.EventRecord:
		record := *stored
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
	return stored
}

func (f *Fleet) triggerStatus(t *api.EventTrigger) api.EventTriggerStatus {
	key := api.KeyOf(t)
	status := api.EventTriggerStatus{ObservedGeneration: f.observedGeneration(key, t.Generation)}
	deaf := f.addTriggerClusters(t, &status)
	var firstFailed *api.EventRecord
	for _, each := range f.catalog.Linked(key) {
		record := catalog.Lookup[*api.EventRecord](&f.catalog, each)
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
	case deaf != nil:
		reason, message = "NoEventSource", deaf.Error()
	case t.Spec.SourceClusterSelector != nil && len(status.MatchingClusters) == 0:
		reason, message = "NoSourceCluster", "no cluster matches sourceClusterSelector; leave it out if the events concern no particular cluster"
	default:
		ready, reason = metav1.ConditionTrue, "Listening"
	}
	status.Conditions = readyCondition(ready, reason, message, status.ObservedGeneration, t.CreationTimestamp)
	return status
}

// addTriggerClusters returns the first reason for which events cannot count.
func (f *Fleet) addTriggerClusters(t *api.EventTrigger, status *api.EventTriggerStatus) (deaf error) {
	isSource := catalog.SourceClusters(t)
	if isSource(nil) {
		_, deaf = f.eventSourceOf(t, nil)
	}
	destinations, err := metav1.LabelSelectorAsSelector(t.Spec.DestinationClusterSelector)
	if err != nil || destinations.Empty() {
		destinations = labels.Nothing()
	}
	var keys []api.Key
	for key, entry := range f.catalog.Clusters() {
		if cluster := entry.Object.(*api.Cluster); isSource(cluster) || destinations.Matches(labels.Set(cluster.Labels)) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	for _, key := range keys {
		cluster := catalog.Lookup[*api.Cluster](&f.catalog, key)
		ref := corev1.ObjectReference{APIVersion: key.Kind.APIVersion(), Kind: string(key.Kind), Namespace: key.Namespace, Name: key.Name}
		if destinations.Matches(labels.Set(cluster.Labels)) {
			status.DestinationMatchingClusterRefs = append(status.DestinationMatchingClusterRefs, ref)
		}
		if !isSource(cluster) {
			continue
		}
		info := api.SourceClusterInfo{Cluster: ref, Hash: []byte{}, Status: api.StateProvisioned}
		if source, err := f.eventSourceOf(t, cluster); err != nil {
			info.Status, info.FailureMessage = api.StateFailed, err.Error()
			if deaf == nil {
				deaf = err
			}
		} else {
			info.Hash = wire.DigestOf(source.Spec).Bytes()
		}
		status.MatchingClusters, status.ClusterInfo = append(status.MatchingClusters, ref), append(status.ClusterInfo, info)
	}
	return deaf
}

func (f *Fleet) eventSourceOf(t *api.EventTrigger, cluster *api.Cluster) (*api.EventSource, error) {
	name, err := catalog.EventSourceName(t, cluster)
	if err != nil {
		return nil, err
	}
	key := api.Key{Kind: api.KindEventSource, Name: name}
	source := catalog.Lookup[*api.EventSource](&f.catalog, key)
	if source == nil {
		return nil, fmt.Errorf("%s does not exist", key)
	}
	return source, nil
}
