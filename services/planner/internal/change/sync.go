package change

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Sync takes in a bridge's news. An object that is refused keeps its stored version, and holds up no other.
func (d *Draft) Sync(news wire.Sync) {
	d.partial = true
	var gone []api.Key
	for _, key := range news.Delete {
		if _, noted := d.stored.Note(key); noted && !d.deleted[key] {
			d.deleted[key], d.change.Delete = true, append(d.change.Delete, key)
		} else if d.isBridged(key) && d.Forget(key) {
			gone = append(gone, key)
		}
	}
	for _, key := range news.Absent {
		if key.Kind.ImportedOnDemand() && (d.stored.Get(key) == nil || d.isBridged(key)) {
			d.note(wire.Note{Key: key})
		}
	}
	for _, key := range news.Paused {
		if key.Kind == api.KindClusterSummary {
			d.Annotate(contract.MetadataEdit{Object: key, Set: map[string]string{api.AnnotationPaused: "true"}, Overwrite: true}, func(api.Key) bool { return true })
		}
	}
	var keys []api.Key
	for _, m := range news.Put {
		if entry := d.admitMirrored(m); entry != nil && d.put[m.Key] == nil {
			d.put[m.Key], keys = entry, append(keys, m.Key)
		}
	}
	// A profile that stays for its heir's sake may close a cycle, and one that is refused for a cycle may be an heir.
	for before := -1; before != len(gone); gone = d.spareForHeirs(gone, news) {
		before = len(gone)
		d.refuseEachCycle(keys)
	}
	for _, key := range gone {
		d.report(key, contract.Deleted)
	}
	for _, key := range keys {
		if entry := d.put[key]; entry != nil {
			d.report(key, d.store(entry))
		}
	}
	d.noteRefusals(news.Put)
}

// refuseEachCycle takes profiles out of the draft. Only what has changed can have closed a cycle, so that opens it again.
func (d *Draft) refuseEachCycle(keys []api.Key) {
	for cycle := d.findCycle(keys); cycle != nil; cycle = d.findCycle(keys) {
		at := slices.IndexFunc(cycle, func(key api.Key) bool { return d.put[key] != nil && d.dependsAnew(key) })
		if at < 0 {
			break
		}
		problem := admission.CycleProblem(slices.Concat(cycle[at:], cycle[1:at+1]))
		d.Refuse(problem.Object, problem.Field, "%s", problem.Message)
		delete(d.put, problem.Object)
	}
}

func (d *Draft) isBridged(key api.Key) bool {
	entry := d.stored.Get(key)
	return entry != nil && entry.Origin != nil
}

// mayEdit keeps the command line off the bridge's objects, which the management cluster would only set back.
func (d *Draft) mayEdit(key api.Key) bool {
	if d.isBridged(key) && !d.Force {
		d.Refuse(key, "", "belongs to the bridge, so change it in the management cluster; if it is gone from there for good, apply or delete it with --force")
		return false
	}
	return !d.refuseGenerated(key)
}

func (d *Draft) admitMirrored(m wire.Mirrored) *catalog.Entry {
	old := d.stored.Get(m.Key)
	if d.refuseGenerated(m.Key) {
		return nil
	}
	if old != nil && old.Origin == nil {
		d.Refuse(m.Key, "", "was applied with the tender command or an event, so the bridge leaves it alone; rename one of the two, or delete that one")
		return nil
	}
	object, err := admission.AdmitMirrored(m)
	if err != nil {
		d.refuseAll(m.Key, err)
		return nil
	}
	if !d.mayReplace(object) {
		return nil
	}
	entry := merge(object, old)
	entry.Origin = &m.Origin
	return entry
}

func (d *Draft) dependsAnew(key api.Key) bool {
	old := catalog.Lookup[*api.Profile](d.stored, key)
	return old == nil || !slices.Equal(old.Spec.DependsOn, d.put[key].Object.(*api.Profile).Spec.DependsOn)
}

// noteRefusals records the refused objects that have no stored version. A unit that needs one can then say why it
// lacks it, and no other profile adopts what such a profile has deployed.
func (d *Draft) noteRefusals(sent []wire.Mirrored) {
	for _, m := range sent {
		at := slices.IndexFunc(d.verdict.Problems, func(p contract.Problem) bool { return p.Object == m.Key })
		if at < 0 || d.stored.Get(m.Key) != nil {
			continue
		}
		problem := d.verdict.Problems[at]
		note := d.claimsOf(m.Key, m.Object)
		note.Refused, note.Reason = true, strings.TrimPrefix(problem.Field+": "+problem.Message, ": ")
		d.note(note)
	}
}

func (d *Draft) note(note wire.Note) {
	if old, noted := d.stored.Note(note.Key); !noted || d.deleted[note.Key] || !reflect.DeepEqual(old, note) {
		d.change.Notes = append(d.change.Notes, note)
	}
}
