package documents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// withoutData leaves out the events' data and the collected objects, which may be secret.
func withoutData(record api.EventRecord) *api.EventRecord {
	record.Spec.Resources = slices.Clone(record.Spec.Resources)
	for i := range record.Spec.Resources {
		record.Spec.Resources[i].Object = nil
	}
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

// triggerPart is one fold's part of a trigger's status.
type triggerPart struct {
	// Object has the status that follows from the stored objects. Only the first fold has it.
	Object *api.EventTrigger
	Lags   []Lag
}

func partOfTrigger(f fold.View, stored *api.EventTrigger) *triggerPart {
	part := &triggerPart{Lags: slices.Collect(Lags(f, stored, f.Clusters.Sorted()))}
	if f.First() {
		part.Object = new(*stored)
		part.Object.Status = triggerStatus(&f.Desired, stored)
	}
	return part
}

// mergeTrigger adds to a trigger's status the source clusters whose matches it does not have.
func mergeTrigger(parts []*item) (t *api.EventTrigger) {
	lags := map[corev1.ObjectReference]Lag{}
	for _, it := range parts {
		t = cmp.Or(t, it.Trigger.Object)
		for _, lag := range it.Trigger.Lags {
			lags[referenceTo(lag.Cluster)] = lag
		}
	}
	var unknown, catchingUp []Lag
	for i := range t.Status.ClusterInfo {
		info := &t.Status.ClusterInfo[i]
		switch lag := lags[info.Cluster]; lag.Cause {
		case CatchingUp, Adopting:
			info.Status, catchingUp = api.StateProvisioning, append(catchingUp, lag)
		case Unheard, Faulty:
			info.Status, info.FailureMessage, unknown = api.StateFailed, lag.Message, append(unknown, lag)
		}
	}
	ready := &t.Status.Conditions[0]
	switch sources := len(t.Status.ClusterInfo); {
	case ready.Status != metav1.ConditionTrue:
	case len(unknown) > 0:
		ready.Status, ready.Reason = metav1.ConditionFalse, api.ReasonMatchesUnknown
		ready.Message = fmt.Sprintf("the profiles of %d of %d source clusters stay as they are; %s: %s", len(unknown), sources, unknown[0].Cluster, unknown[0].Message)
	case len(catchingUp) > 0:
		ready.Status, ready.Reason = metav1.ConditionFalse, api.ReasonCatchingUp
		ready.Message = fmt.Sprintf("waits for %d of %d source clusters; %s: %s", len(catchingUp), sources, catchingUp[0].Cluster, catchingUp[0].Message)
	}
	return t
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
	case hasNoClusterToWatch(&d.Catalog, t, sets):
		reason, message = "NoSourceCluster", catalog.NoClusterToWatch(t)
	default:
		ready, reason = metav1.ConditionTrue, "Listening"
	}
	status.Conditions = readyCondition(ready, reason, message, status.ObservedGeneration, t.CreationTimestamp)
	return status
}

func hasNoClusterToWatch(stored *catalog.Catalog, t *api.EventTrigger, sets catalog.Choice) bool {
	if !catalog.SourceClusters(t, sets)(nil) {
		return false
	}
	source, err := eventSourceOf(stored, t, nil)
	return err == nil && len(source.Spec.ResourceSelectors) > 0
}

// addTriggerClusters returns the first error in finding the trigger's EventSource.
func addTriggerClusters(stored *catalog.Catalog, t *api.EventTrigger, sets catalog.Choice, status *api.EventTriggerStatus) (noSource error) {
	isSource := catalog.SourceClusters(t, sets)
	if isSource(nil) {
		_, noSource = eventSourceOf(stored, t, nil)
	}
	destinations := catalog.ClusterSelector(t.Spec.DestinationClusterSelector)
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
		// An API server refuses an empty hash, so a missing EventSource has that of an empty one.
		info := api.SourceClusterInfo{Cluster: ref, Hash: wire.DigestOf(api.EventSourceSpec{}).Bytes(), Status: api.StateProvisioned}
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
