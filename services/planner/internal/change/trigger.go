package change

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/trigger"
)

// Trigger takes an event of another system's type, which was sent to a NATS subject. One trigger's fault holds up no other.
func (d *Draft) Trigger(natsSubject string, e *event.Event) {
	d.partial = true
	sources := map[string]bool{}
	for key, entry := range d.stored.All(api.KindEventSource) {
		if trigger.Matches(entry.Object.(*api.EventSource), natsSubject, e) {
			sources[key.Name] = true
		}
	}
	if len(sources) == 0 {
		return
	}
	kept, err := trigger.Keep(e)
	if err != nil {
		d.Refuse(api.Key{}, "data", "%v", err)
		return
	}
	g := d.generation()
	for _, key := range slices.SortedFunc(maps.Keys(maps.Collect(d.stored.All(api.KindEventTrigger))), api.Key.Compare) {
		t := catalog.Lookup[*api.EventTrigger](d.stored, key)
		if sources[t.Spec.EventSourceName] || template.Has(t.Spec.EventSourceName) {
			if err := g.record(t, d.hearers(t, sources, kept), kept); err != nil {
				d.Refuse(key, "", "%v", err)
			}
		}
	}
}

// hearers lists the clusters for which an event counts. The zero key stands for none.
func (d *Draft) hearers(t *api.EventTrigger, sources map[string]bool, e api.RecordedEvent) (clusters []api.Key) {
	if isSource := catalog.SourceClusters(t); isSource(nil) {
		clusters = append(clusters, api.Key{})
	} else {
		for key, entry := range d.stored.Clusters() {
			if isSource(entry.Object.(*api.Cluster)) {
				clusters = append(clusters, key)
			}
		}
	}
	// A dormant record is kept up to date, or it would wake with an event that has been superseded.
	for _, key := range d.stored.Linked(dormant(t, e)) {
		clusters = append(clusters, catalog.Lookup[*api.EventRecord](d.stored, key).Spec.Cluster)
	}
	// A name that cannot be rendered shows in the trigger's status, and is no fault of this sender's.
	return slices.DeleteFunc(clusters, func(key api.Key) bool {
		name, err := catalog.EventSourceName(t, catalog.Lookup[*api.Cluster](d.stored, key))
		return err != nil || !sources[name]
	})
}

// dormant is what the dormant records that an event belongs in link to. No object has such a key.
func dormant(t *api.EventTrigger, e api.RecordedEvent) api.Key {
	key := trigger.RecordKey(t, api.Key{}, e)
	key.Namespace = "dormant"
	return key
}

// bounds limit what events can make one trigger keep.
type bounds struct{ records, bytes, recordBytes int }

var triggerLimits = bounds{records: limits.TriggerRecords, bytes: limits.TriggerBytes, recordBytes: limits.RecordBytes}

// record stores an event for all of a trigger's clusters, or for none.
func (g *generation) record(t *api.EventTrigger, clusters []api.Key, e api.RecordedEvent) error {
	next := make(map[api.Key]*api.EventRecord, len(clusters))
	added, grown := 0, 0
	for _, cluster := range clusters {
		if g.overspent() {
			return nil
		}
		key := trigger.RecordKey(t, cluster, e)
		old := catalog.Lookup[*api.EventRecord](g.stored, key)
		// An action that cannot be rendered fails the record in its turn.
		forget, _ := trigger.Forgets(t, catalog.Lookup[*api.Cluster](g.stored, cluster), e)
		record := trigger.Record(t, cluster, old, e, forget)
		if record == nil && old == nil {
			continue
		}
		if old == nil {
			added++
		}
		if trigger.Size(record) > triggerLimits.recordBytes {
			return fmt.Errorf("the events of its one profile would exceed %d KiB; forget some with a Delete action, or use oneForEvent", triggerLimits.recordBytes>>10)
		}
		next[key], grown = record, grown+trigger.Size(record)-trigger.Size(old)
	}
	if err := g.checkRoom(t, added, grown, len(e.CloudEvent)); err != nil {
		return err
	}
	for key, record := range next {
		g.heard[key], g.due[key] = true, true
		g.staged[key] = nil
		if record != nil {
			g.staged[key] = &catalog.Entry{Object: record}
		}
	}
	return nil
}

func (g *generation) checkRoom(t *api.EventTrigger, added, grown, eventSize int) error {
	const remedy = "send events whose action is Delete, or delete EventRecords"
	key := api.KeyOf(t)
	if added > 0 && g.stored.CountLinked(key)+added > triggerLimits.records {
		return fmt.Errorf("would keep more than %d identities, which is the limit; %s", triggerLimits.records, remedy)
	}
	// Small events need no count, since the limit of records bounds them.
	if grown <= 0 || t.Spec.OneForEvent && eventSize <= triggerLimits.bytes/triggerLimits.records {
		return nil
	}
	for _, record := range g.stored.Linked(key) {
		grown += trigger.Size(catalog.Lookup[*api.EventRecord](g.stored, record))
	}
	if grown > triggerLimits.bytes {
		return fmt.Errorf("would keep more than %d MiB of events, which is the limit; %s", triggerLimits.bytes>>20, remedy)
	}
	return nil
}

// mayReplace refuses an edit of a trigger that would orphan its records.
func (d *Draft) mayReplace(object api.Object) bool {
	key := api.KeyOf(object)
	old := catalog.Lookup[*api.EventTrigger](d.stored, key)
	if old != nil && old.Spec.OneForEvent != object.(*api.EventTrigger).Spec.OneForEvent {
		d.Refuse(key, "spec.oneForEvent", "cannot be changed; make a new trigger")
		return false
	}
	return true
}

// refuseGenerated keeps hands off what the next event would only set back.
func (d *Draft) refuseGenerated(key api.Key) bool {
	entry := d.stored.Get(key)
	if entry == nil || entry.Generated == nil {
		return false
	}
	d.Refuse(key, "", "is generated by EventTrigger %s; edit that, or forget the event with: tender delete eventrecord %s",
		entry.Generated.Trigger, entry.Generated.Record)
	return true
}
