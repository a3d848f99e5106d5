package triggers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// render stages what one record should have now. A failure leaves what it had.
func (g *derivation) render(key api.Key) {
	delete(g.failed, key)
	last := currentAs[*api.EventRecord](g, key)
	if last == nil {
		if old := catalog.Lookup[*api.EventRecord](g.stored, key); old != nil {
			g.withdraw(key, old.Status.Generated)
		}
		return
	}
	source, owner := last.Spec.Cluster, g.current(triggerKey(last.Spec.Trigger))
	cluster := currentAs[*api.Cluster](g, source)
	if owner == nil || cluster == nil && source != (api.Key{}) {
		g.staged[key] = nil
		g.withdraw(key, last.Status.Generated)
		return
	}
	if review := g.draft.Review; review != nil {
		review.Skip(api.KeyOf(owner.Object), "its events are not rendered again, since a reviewer may not read their data")
		return
	}
	t, record := owner.Object.(*api.EventTrigger), *last
	entry := &catalog.Entry{Object: &record}
	entry.Generated = &wire.Generated{Trigger: t.Name, Record: key.Name, Bridged: owner.Origin != nil}
	entry.Links = append(api.SetsOf(t), api.KeyOf(t))
	if cluster != nil {
		entry.Links = append(entry.Links, source)
	}
	g.staged[key] = entry
	sets := catalog.ChoiceFor(t, g.current)
	isSource := catalog.SourceClusters(t, sets)(cluster)
	// A set that does not exist may yet choose the cluster, so the record stays as it was.
	record.Status = api.EventRecordStatus{Dormant: !isSource && (len(sets.Missing) == 0 || last.Status.Dormant || cluster == nil)}
	var objects []api.Object
	var err error
	if !isSource {
		entry.Links = append(entry.Links, dormant(t, record.Spec.Events[0]))
	}
	if !record.Status.Dormant {
		objects, err = renderObjects(t, cluster, &record, func(key api.Key) (*catalog.Entry, error) { return g.read(entry, key) })
	}
	if err == nil {
		err = g.admit(entry, objects)
	}
	slices.SortFunc(entry.Links, api.Key.Compare)
	entry.Links = slices.Compact(entry.Links)
	if err != nil {
		record.Status.Generated = last.Status.Generated
		record.Status.FailureMessage = fmt.Sprintf("%.1000s", err)
		g.failed[key] = true
		return
	}
	for _, object := range objects {
		made := api.KeyOf(object)
		if g.overdue != nil {
			g.bytes += len(wire.Canonical(object))
		}
		if g.current(made) == nil {
			g.moved[made] = true
		}
		g.staged[made] = &catalog.Entry{Object: object, Memory: wire.Memory{Generated: entry.Generated}}
		record.Status.Generated = append(record.Status.Generated, made)
	}
	g.withdraw(key, slices.DeleteFunc(slices.Clone(last.Status.Generated), func(made api.Key) bool {
		return slices.Contains(record.Status.Generated, made)
	}))
}

// withdraw deletes each of the objects that the record has generated.
func (g *derivation) withdraw(record api.Key, objects []api.Key) {
	for _, key := range objects {
		if entry := g.current(key); entry != nil && entry.Generated != nil && entry.Generated.Record == record.Name {
			g.staged[key] = nil
			g.moved[key] = true
		}
	}
}

// read looks a template up for a record, which is rendered again whenever that template changes.
func (g *derivation) read(record *catalog.Entry, key api.Key) (*catalog.Entry, error) {
	if !admission.IsName(key) {
		return nil, fmt.Errorf("%.300q is not the name of a %s", key.Path(), key.Kind)
	}
	record.Links = append(record.Links, key)
	if entry := g.current(key); entry != nil {
		return entry, nil
	}
	note, noted := g.draft.CurrentNote(key)
	switch {
	case noted && note.Refused:
		return nil, fmt.Errorf("%s of the management cluster is refused: %s", key, note.Reason)
	case record.Generated.Bridged && !noted:
		// To take it for absent would remove what an optional one has supplied.
		return nil, fmt.Errorf("waits for the bridge to read %s from the management cluster", key)
	}
	return nil, nil
}

// admit checks generated objects as it would a user's, and replaces each with its stored form.
func (g *derivation) admit(record *catalog.Entry, objects []api.Object) error {
	for i, object := range objects {
		admitted, err := admission.AdmitGenerated(object, record.Generated.Bridged)
		if problems, ok := errors.AsType[admission.Problems](err); ok {
			return fmt.Errorf("the generated %s is not valid: %s: %s", api.KeyOf(object).Kind, problems[0].Field, problems[0].Message)
		}
		if err != nil {
			return err
		}
		objects[i] = admitted
		key := api.KeyOf(admitted)
		if key == api.ListenerSecret() {
			return fmt.Errorf("%s says where Tender listens, so no event may make it", key)
		}
		if other := g.current(key); other != nil && (other.Generated == nil || other.Generated.Record != record.Generated.Record) {
			record.Links = append(record.Links, key)
			if other.Generated == nil {
				return fmt.Errorf("%s exists and is not generated, so it is left alone", key)
			}
			return fmt.Errorf("%s is generated for EventRecord %s already; give each source, subject and source cluster a name of its own", key, other.Generated.Record)
		}
	}
	if len(objects) == 0 {
		return nil
	}
	return g.checkOrder(record, objects[0].(*api.Profile))
}

func (g *derivation) checkOrder(record *catalog.Entry, profile *api.Profile) error {
	own := api.KeyOf(profile)
	cycle := admission.FindCycle([]api.Key{own}, func(key api.Key) []api.Key {
		if key == own {
			return admission.Prerequisites(profile)
		}
		if other := currentAs[*api.Profile](g, key); other != nil {
			return admission.Prerequisites(other)
		}
		return nil
	})
	if cycle == nil {
		return nil
	}
	record.Links = append(record.Links, cycle...)
	return errors.New("dependsOn " + admission.CycleProblem(cycle).Message)
}
