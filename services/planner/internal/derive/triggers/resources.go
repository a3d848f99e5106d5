package triggers

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// followCluster stages the records that differ from a cluster's answer. Only those are rendered.
func (w *watcher) followCluster(cluster api.Key) {
	switch f := w.foundOn(cluster); {
	case f == nil:
	case w.trigger.Spec.OneForEvent:
		w.recordEach(f)
	default:
		w.recordAll(f)
	}
}

// recordsOn lists the records of the trigger's matches on a cluster.
func (w *watcher) recordsOn(cluster api.Key) (records []*api.EventRecord) {
	link := catalog.MatchesLink(w.trigger.Name, cluster)
	for _, key := range append(w.stored.Linked(link), w.inherited[link]...) {
		if record := currentAs[*api.EventRecord](w.derivation, key); record != nil {
			records = append(records, record)
		}
	}
	return records
}

// recordAll keeps a cluster's matches in one record, beside its events.
func (w *watcher) recordAll(f *found) {
	cluster, matches := f.cluster, f.matches
	record := w.clusterRecord(cluster)
	for _, other := range w.recordsOn(cluster) {
		if other.Name != record.Name {
			w.drop(other)
		}
	}
	spec := record.Spec
	spec.Resources, spec.Query, spec.LeftOut, spec.Unconfirmed = matches, f.query, 0, false
	switch size := sizeOfMatches(matches); {
	case len(matches) == 0 && len(spec.Events) == 0:
		if !isEmpty(&record.Spec) {
			w.drop(record)
		}
		return
	case len(matches) == 0:
		spec.Query = ""
	case !w.take(len(record.Status.Generated)+len(record.Spec.Events)+len(record.Spec.Resources) == 0, size-sizeOfMatches(record.Spec.Resources), size):
		spec = record.Spec
		spec.LeftOut = len(matches)
	}
	w.update(record, spec)
}

// recordEach keeps each match in a record of its own. What has gone makes room for what has come.
func (w *watcher) recordEach(f *found) {
	cluster, matches := f.cluster, f.matches
	wanted := catalog.ByIdentity(matches)
	records, kindless := map[api.ObjectID]*api.EventRecord{}, map[api.ObjectID][]*api.EventRecord{}
	for _, record := range w.recordsOn(cluster) {
		if len(record.Spec.Resources) == 0 {
			continue // It counts what is left out.
		}
		id := catalog.IdentityOf(record.Spec.Resources[0])
		switch _, isWanted := wanted[id]; {
		case isWanted:
			records[id] = record
		case record.Spec.Unconfirmed && id.Kind == "":
			kindless[id] = append(kindless[id], record)
		default:
			w.drop(record)
		}
	}
	leftOut := 0
	for _, match := range matches {
		id := catalog.IdentityOf(match)
		if _, isFirst := wanted[id]; !isFirst {
			continue
		}
		delete(wanted, id)
		// Sveltos's labels do not say the kind of a profile's object.
		record, name := records[id], api.ObjectID{Namespace: id.Namespace, Name: id.Name}
		if inherited := kindless[name]; record == nil && len(inherited) > 0 {
			record, kindless[name] = inherited[0], inherited[1:]
		}
		if record == nil {
			record = resourceRecord(w.trigger, cluster, match)
		}
		if !w.recordOne(record, match, f.query) {
			leftOut++
		}
	}
	for _, unmatched := range kindless {
		for _, record := range unmatched {
			w.drop(record)
		}
	}
	counter := w.clusterRecord(cluster)
	spec := counter.Spec
	spec.LeftOut = leftOut
	w.update(counter, spec)
}

// recordOne reports false if the trigger has no room for the match.
func (w *watcher) recordOne(record *api.EventRecord, match api.RecordedResource, query api.Digest) bool {
	spec := record.Spec
	spec.Resources, spec.Query, spec.Unconfirmed = []api.RecordedResource{match}, query, false
	if size := sizeOfMatches(spec.Resources); !w.take(isEmpty(&record.Spec), size-sizeOf(record), size) {
		return false
	}
	w.update(record, spec)
	return true
}

// clusterRecord returns the record that is about a whole source cluster, or a new and empty one.
func (w *watcher) clusterRecord(cluster api.Key) *api.EventRecord {
	fresh := newRecord(w.trigger, cluster, cluster.Name)
	if record := currentAs[*api.EventRecord](w.derivation, api.KeyOf(fresh)); record != nil {
		return record
	}
	return fresh
}

// update stages a record with another spec, unless the two have the same matches.
func (w *watcher) update(record *api.EventRecord, spec api.EventRecordSpec) {
	old := &record.Spec
	sameState := old.Query == spec.Query && old.LeftOut == spec.LeftOut && old.Unconfirmed == spec.Unconfirmed
	if sameState && slices.EqualFunc(old.Resources, spec.Resources, catalog.SameMatch) {
		return
	}
	next, key := *record, api.KeyOf(record)
	next.Spec = spec
	w.due[key], w.staged[key] = true, nil
	if !isEmpty(&spec) {
		w.staged[key] = &catalog.Entry{Object: &next}
	}
}

// drop ends a record whose matches have gone. If its profile is still Sveltos's, that waits until the workers have adopted
// the add-ons, since they remove only what is on their records.
func (w *watcher) drop(record *api.EventRecord) {
	if w.awaitsAdoption(record) {
		spec := record.Spec
		spec.Unconfirmed = true
		w.update(record, spec)
		return
	}
	w.due[api.KeyOf(record)], w.staged[api.KeyOf(record)] = true, nil
	w.room.records--
	w.room.grown -= sizeOf(record)
}

// room is what a draft has added to one trigger's records.
type room struct {
	records, grown int
	// stored is the size of the records before the draft, once counted is set.
	stored  int
	counted bool
}

// take reports whether the trigger has room for a record, which may be new, to grow to a size.
func (w *watcher) take(isNew bool, grown, size int) bool {
	key, r := api.KeyOf(w.trigger), &w.room
	// A record that only waits must not take the room that it waits for.
	if isNew && w.stored.CountLinked(key)-w.stored.CountLinked(waitingLink(w.trigger))+r.records >= triggerLimits.records {
		return false
	}
	// Small records need no count, since the limit of records bounds them.
	if grown > 0 && size > triggerLimits.bytes/triggerLimits.records {
		if !r.counted {
			r.stored, r.counted = w.storedBytes(key), true
		}
		if r.stored+r.grown+grown > triggerLimits.bytes {
			return false
		}
	}
	if isNew {
		r.records++
	}
	r.grown += grown
	return true
}
