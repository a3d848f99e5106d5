package triggers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// receive keeps a foreign event for each trigger that it is for. One trigger's fault holds up no other.
// A tenant's events are only for its own EventSources and triggers, and the platform's for the platform's.
func (g *derivation) receive(e *change.ForeignEvent) {
	sources := map[string]bool{}
	for key, entry := range g.stored.All(api.KindEventSource) {
		if api.TenantOf(entry.Object) == g.draft.Tenant() && Matches(entry.Object.(*api.EventSource), e.NATSSubject, e.Event) {
			sources[key.Name] = true
		}
	}
	if len(sources) == 0 {
		return
	}
	kept, err := keep(e.Event)
	if err != nil {
		g.draft.Refuse(api.Key{}, "data", "%v", err)
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(maps.Collect(g.stored.All(api.KindEventTrigger))), api.Key.Compare) {
		t := catalog.Lookup[*api.EventTrigger](g.stored, key)
		if api.TenantOf(t) == g.draft.Tenant() && (sources[t.Spec.EventSourceName] || template.Has(t.Spec.EventSourceName)) {
			if err := g.record(t, g.sourceClusters(t, sources, kept), kept); err != nil {
				g.draft.Refuse(key, "", "%v", err)
			}
		}
	}
}

// sourceClusters lists the clusters for which an event counts. The zero key stands for none.
func (g *derivation) sourceClusters(t *api.EventTrigger, sources map[string]bool, e api.RecordedEvent) (clusters []api.Key) {
	if isSource := catalog.SourceClusters(t, catalog.ChoiceFor(t, g.stored.Get)); isSource(nil) {
		clusters = append(clusters, api.Key{})
	} else {
		for key, entry := range g.stored.Clusters() {
			if isSource(entry.Object.(*api.Cluster)) && g.shareOf(t).Reaches(entry.Object) {
				clusters = append(clusters, key)
			}
		}
	}
	// A dormant record is kept up to date, or it would wake with an event that has been superseded.
	for _, key := range g.stored.Linked(dormant(t, e)) {
		clusters = append(clusters, catalog.Lookup[*api.EventRecord](g.stored, key).Spec.Cluster)
	}
	// A name that cannot be rendered shows in the trigger's status, and is no fault of this sender's.
	return slices.DeleteFunc(clusters, func(key api.Key) bool {
		name, err := catalog.EventSourceName(t, catalog.Lookup[*api.Cluster](g.stored, key))
		return err != nil || !sources[name]
	})
}

// dormant is a key that no object has. A dormant record links to it, so that the next event of its identity finds the record.
func dormant(t *api.EventTrigger, e api.RecordedEvent) api.Key {
	key := recordKey(t, api.Key{}, e)
	key.Namespace = "dormant"
	return key
}

// bounds limit what events can make one trigger keep.
type bounds struct{ records, bytes, recordBytes int }

var triggerLimits = bounds{records: limits.TriggerRecords, bytes: limits.TriggerBytes, recordBytes: limits.RecordBytes}

// record stores an event for all of a trigger's clusters, or for none.
func (g *derivation) record(t *api.EventTrigger, clusters []api.Key, e api.RecordedEvent) error {
	next := make(map[api.Key]*api.EventRecord, len(clusters))
	added, grown := 0, 0
	for _, cluster := range clusters {
		if g.overBudget() {
			return nil
		}
		key := recordKey(t, cluster, e)
		old := catalog.Lookup[*api.EventRecord](g.stored, key)
		// An action that cannot be rendered fails the record in its turn.
		forget, _ := forgets(t, catalog.Lookup[*api.Cluster](g.stored, cluster), e)
		record := nextRecord(t, cluster, old, e, forget)
		if record == nil && old == nil {
			continue
		}
		if old == nil {
			added++
		}
		if record != nil && sizeOfEvents(record.Spec.Events) > triggerLimits.recordBytes {
			return fmt.Errorf("the events of its one profile would exceed %d KiB; forget some with a Delete action, or use oneForEvent", triggerLimits.recordBytes>>10)
		}
		next[key] = record
		grown += sizeOf(record) - sizeOf(old)
	}
	if err := g.checkRoom(t, added, grown, len(e.CloudEvent)); err != nil {
		return err
	}
	for key, record := range next {
		g.received[key], g.due[key] = true, true
		g.staged[key] = nil
		if record != nil {
			g.staged[key] = &catalog.Entry{Object: record}
		}
	}
	return nil
}

func (g *derivation) checkRoom(t *api.EventTrigger, added, grown, eventSize int) error {
	const remedy = "send events whose action is Delete, or delete EventRecords"
	key := api.KeyOf(t)
	if added > 0 && g.stored.CountLinked(key)+added > triggerLimits.records {
		return fmt.Errorf("would keep more than %d identities, which is the limit; %s", triggerLimits.records, remedy)
	}
	// Small events need no count, since the limit of records bounds them.
	if grown <= 0 || t.Spec.OneForEvent && eventSize <= triggerLimits.bytes/triggerLimits.records {
		return nil
	}
	if g.storedBytes(key)+grown > triggerLimits.bytes {
		return fmt.Errorf("would keep more than %d MiB of events, which is the limit; %s", triggerLimits.bytes>>20, remedy)
	}
	return nil
}

// storedBytes is the size of a trigger's records before the draft.
func (g *derivation) storedBytes(trigger api.Key) (size int) {
	for _, record := range g.stored.Linked(trigger) {
		size += sizeOf(catalog.Lookup[*api.EventRecord](g.stored, record))
	}
	return size
}
