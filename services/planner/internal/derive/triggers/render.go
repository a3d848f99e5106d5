package triggers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// render stages what one record should have now. A failure leaves what it had.
func (g *derivation) render(key api.Key) {
	delete(g.failed, key)
	last := currentAs[*api.EventRecord](g, key)
	if last == nil {
		if old := catalog.Lookup[*api.EventRecord](g.stored, key); old != nil {
			g.withdraw(old, old.Status.Generated)
		}
		return
	}
	source, owner := last.Spec.Cluster, g.current(triggerKey(last.Spec.Trigger))
	cluster := currentAs[*api.Cluster](g, source)
	if owner == nil || cluster == nil && source != (api.Key{}) {
		g.forget(last)
		return
	}
	if review := g.draft.Review; review != nil {
		review.Skip(api.KeyOf(owner.Object), "its events are not rendered again, since a reviewer may not read their data")
		return
	}
	t, record := owner.Object.(*api.EventTrigger), *last
	entry := &catalog.Entry{Object: &record}
	entry.Generated = &wire.Generated{Trigger: t.Name, Record: key.Name, Bridged: owner.Origin != nil}
	entry.Links = g.place(t, cluster, &record)
	if isEmpty(&record.Spec) {
		g.forget(last)
		return
	}
	g.staged[key] = entry
	var err error
	switch asked, _ := catalog.EventSourceName(t, cluster); {
	case record.Spec.Unconfirmed:
	case len(record.Spec.Resources) > 0 && (record.Spec.Query != g.queryOf(asked) || g.isOthersSource(t, asked)):
		// The templates may have been edited for the new query, and would make nonsense of the old one's matches.
		// And what was read for a former owner is not for the new one.
		entry.Links = append(entry.Links, sourceKey(asked))
	default:
		err = g.generate(t, cluster, entry)
	}
	entry.Links = sortedOnce(entry.Links)
	if err == nil && record.Spec.LeftOut > 0 {
		err = fmt.Errorf("a trigger keeps at most %d records and %d MiB, which leaves out %d of the matches on %s; select fewer objects, or do without collectResources",
			triggerLimits.records, triggerLimits.bytes>>20, record.Spec.LeftOut, source)
	}
	if err != nil {
		record.Status.FailureMessage = fmt.Sprintf("%.1000s", err)
		g.failed[key] = true
	}
}

// place settles whether a record's cluster is still a source, and returns the record's links. On a cluster that is not,
// the record's events are dormant and its matches are dropped, since nobody watches those any more.
func (g *derivation) place(t *api.EventTrigger, cluster *api.Cluster, record *api.EventRecord) (links []api.Key) {
	spec, sets := &record.Spec, catalog.ChoiceFor(t, g.current)
	isSource := catalog.SourceClusters(t, sets)(cluster)
	// A set that does not exist may yet choose the cluster, so the record stays as it was.
	isDormant := !isSource && (len(sets.Missing) == 0 || record.Status.Dormant || cluster == nil)
	lingers := isDormant && hasMatches(spec) && g.awaitsSuccessor(t)
	record.Status = api.EventRecordStatus{Generated: record.Status.Generated, Dormant: isDormant && !lingers}
	if record.Status.Dormant {
		spec.Resources, spec.Query, spec.LeftOut, spec.Unconfirmed = nil, "", 0, false
	}
	links = append(api.SetsOf(t), api.KeyOf(t))
	if cluster != nil {
		links = append(links, spec.Cluster)
	}
	if !isSource && len(spec.Events) > 0 {
		links = append(links, dormant(t, spec.Events[0]))
	}
	if hasMatches(spec) {
		links = append(links, catalog.MatchesLink(t.Name, spec.Cluster))
	}
	if spec.Unconfirmed {
		links = append(links, unconfirmedLink())
	}
	if lingers || spec.LeftOut > 0 {
		links = append(links, waitingLink(t))
	}
	return links
}

// generate stages a record's objects in the place of those that it had, unless it returns an error.
func (g *derivation) generate(t *api.EventTrigger, cluster *api.Cluster, entry *catalog.Entry) (err error) {
	record := entry.Object.(*api.EventRecord)
	var objects []api.Object
	if !record.Status.Dormant {
		objects, err = renderObjects(t, cluster, record, func(key api.Key) (*catalog.Entry, error) { return g.read(g.shareOf(t), entry, key) })
	}
	for _, object := range objects {
		tenancy.Stamp(object, api.TenantOf(t))
	}
	if err == nil {
		err = g.admit(entry, objects)
	}
	if err != nil {
		return err
	}
	var keys []api.Key
	for _, object := range objects {
		made := api.KeyOf(object)
		if g.overdue != nil {
			g.bytes += len(wire.Canonical(object))
		}
		if other := g.current(made); other == nil || other.Generated == nil {
			g.moved[made] = true
		}
		g.staged[made] = &catalog.Entry{Object: object, Memory: wire.Memory{Generated: entry.Generated}}
		keys = append(keys, made)
	}
	g.withdraw(record, slices.DeleteFunc(slices.Clone(record.Status.Generated), func(made api.Key) bool { return slices.Contains(keys, made) }))
	record.Status.Generated = keys
	if record.Spec.SveltosProfile == "" && slices.ContainsFunc(keys, g.isWithdrawn) {
		record.Spec.SveltosProfile = keys[0].Name
	}
	return nil
}

// forget deletes a record with all that it has generated.
func (g *derivation) forget(record *api.EventRecord) {
	g.staged[api.KeyOf(record)] = nil
	g.withdraw(record, record.Status.Generated)
}

// withdraw deletes each of the objects that the record has generated.
func (g *derivation) withdraw(record *api.EventRecord, objects []api.Key) {
	for _, key := range objects {
		if entry := g.current(key); entry != nil && entry.Generated != nil && entry.Generated.Record == record.Name {
			g.staged[key] = nil
			g.moved[key] = true
			if hasOriginal(record, entry.Object) {
				g.withdrawn[key] = true
			}
		}
	}
}

// read looks a template up for a record, which is rendered again whenever that template changes.
func (g *derivation) read(share tenancy.Share, record *catalog.Entry, key api.Key) (*catalog.Entry, error) {
	if !admission.IsName(key) {
		return nil, fmt.Errorf("%.300q is not the name of a %s", key.Path(), key.Kind)
	}
	record.Links = append(record.Links, key)
	if !share.Tenant.IsZero() {
		record.Links = append(record.Links, roleRequestsLink())
	}
	entry := g.current(key)
	generatedForIt := entry != nil && entry.Generated != nil && api.TenantOf(entry.Object) == share.Tenant
	switch {
	case !generatedForIt && !share.MayRead(key):
		return nil, errors.New(share.Denial(key))
	case entry != nil && share.Tenant.IsZero() && !api.TenantOf(entry.Object).IsZero():
		return nil, nil // The platform deploys nothing that a tenant can change.
	case entry != nil:
		return entry, nil
	}
	note, noted := g.draft.CurrentNote(key)
	switch {
	case noted && note.Refused:
		return nil, fmt.Errorf("%s of the management cluster is refused: %s", key, note.Reason)
	case record.Generated.Bridged && !noted:
		// To take it for absent would remove what an optional one has supplied.
		return nil, fmt.Errorf("%s %s from the management cluster", catalog.WaitsForBridge, key)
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
		other, owner := g.current(key), api.TenantOf(admitted)
		reserved := !owner.IsZero() && g.stored.IsKubeconfig(key) || g.draft.IsReserved(key, owner)
		if reserved || !owner.IsZero() && other != nil && api.TenantOf(other.Object) != owner && !isGeneratedFor(record, other) {
			record.Links = append(record.Links, key)
			return fmt.Errorf("%s does not belong to tenant %s, and its name is taken", key, owner)
		}
		if record.Generated.Bridged && replacesLeftover(record.Object.(*api.EventRecord), other) {
			continue
		}
		if other != nil && !isGeneratedFor(record, other) {
			record.Links = append(record.Links, key)
			if other.Generated == nil {
				return fmt.Errorf("%s exists and is not generated, so it is left alone", key)
			}
			return fmt.Errorf("%s is generated for EventRecord %s already; give each object, subject and source cluster a name of its own", key, other.Generated.Record)
		}
	}
	if len(objects) == 0 {
		return nil
	}
	return g.checkOrder(record, objects[0].(*api.Profile))
}

func isGeneratedFor(record, object *catalog.Entry) bool {
	return object.Generated != nil && object.Generated.Record == record.Generated.Record
}

func (g *derivation) checkOrder(record *catalog.Entry, profile *api.Profile) error {
	own := api.KeyOf(profile)
	cycle := admission.FindProfileCycle([]api.Key{own}, func(key api.Key) *api.Profile {
		if key == own {
			return profile
		}
		return currentAs[*api.Profile](g, key)
	})
	if cycle == nil {
		return nil
	}
	record.Links = append(record.Links, cycle...)
	return errors.New("dependsOn " + admission.CycleProblem(cycle).Message)
}
