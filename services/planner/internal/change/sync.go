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

// bridgeSync takes one message of a bridge into a draft.
type bridgeSync struct {
	draft *Draft
	news  wire.Sync
	// admitted has the objects that are valid by themselves, and gone the deleted objects, in the order of the message.
	admitted, gone []api.Key
}

// Sync takes in a bridge's news. An object that is refused keeps its stored version, and holds up no other.
func (d *Draft) Sync(news wire.Sync) {
	d.partial = true
	d.managed = news.Managed
	s := bridgeSync{draft: d, news: news}
	for _, key := range news.Delete {
		if _, noted := d.stored.Note(key); noted {
			d.Remove(key)
		} else if d.isBridged(key) && d.Forget(key) {
			s.gone = append(s.gone, key)
		}
	}
	for _, key := range news.Absent {
		if key.Kind.ImportedOnDemand() && (d.stored.Get(key) == nil || d.isBridged(key)) {
			s.note(wire.Note{Key: key})
		}
	}
	for _, key := range news.Paused {
		if key.Kind == api.KindClusterSummary {
			d.Annotate(contract.MetadataEdit{Object: key, Set: map[string]string{api.AnnotationPaused: "true"}, Overwrite: true}, func(api.Key) bool { return true })
		}
	}
	for _, m := range news.Put {
		if entry := s.admit(m); entry != nil && d.put[m.Key] == nil {
			d.put[m.Key] = entry
			s.admitted = append(s.admitted, m.Key)
		}
	}
	// A profile that stays for its successor's sake may close a cycle, and one that is refused for a cycle may be a successor.
	s.refuseEachCycle()
	for s.keepRenamed() {
		s.refuseEachCycle()
	}
	for _, key := range s.gone {
		d.Report(key, contract.Deleted)
	}
	for _, key := range s.admitted {
		if entry := d.put[key]; entry != nil {
			d.Report(key, d.Put(entry))
		}
	}
	s.noteRefusals()
}

// refuseEachCycle takes profiles out of the draft until it has no cycle. Only a changed dependsOn can have closed one.
func (s *bridgeSync) refuseEachCycle() {
	d := s.draft
	for cycle := d.findCycle(s.admitted); cycle != nil; cycle = d.findCycle(s.admitted) {
		at := slices.IndexFunc(cycle, func(key api.Key) bool { return d.put[key] != nil && s.hasNewDependsOn(key) })
		if at < 0 {
			break
		}
		problem := admission.CycleProblem(slices.Concat(cycle[at:], cycle[1:at+1]))
		d.Refuse(problem.Object, problem.Field, "%s", problem.Message)
		delete(d.put, problem.Object)
	}
}

func (s *bridgeSync) admit(m wire.Mirrored) *catalog.Entry {
	d := s.draft
	old := d.stored.Get(m.Key)
	if d.isTakenOver(m) || d.refuseGenerated(m.Key) {
		return nil
	}
	if old != nil && old.Synced != nil {
		d.Refuse(m.Key, "", "belongs to %s, so the bridge leaves it alone; rename one of the two, or remove that one from %s", old.Synced.By, old.Synced.File)
		return nil
	}
	if old != nil && old.Origin == nil {
		d.Refuse(m.Key, "", "was applied with the tender command or an event, so the bridge leaves it alone; rename one of the two, or delete that one")
		return nil
	}
	object, err := admission.AdmitMirrored(m)
	if err != nil {
		d.refuseFor(m.Key, err)
		return nil
	}
	if !d.mayReplace(object) {
		return nil
	}
	inherited := takeOffInherited(object, old)
	entry := merge(object, old)
	entry.InheritedLabels = inherited
	entry.Origin, entry.FoundAt = &m.Origin, foundAt(m, old)
	inheritChoice(entry, old, m)
	return entry
}

func (s *bridgeSync) hasNewDependsOn(key api.Key) bool {
	d := s.draft
	old := catalog.Lookup[*api.Profile](d.stored, key)
	return old == nil || !slices.Equal(old.Spec.DependsOn, d.put[key].Object.(*api.Profile).Spec.DependsOn)
}

// noteRefusals records the refused objects that have no stored version. A unit that needs one can then say why it
// lacks it, and no other profile adopts what such a profile has deployed.
func (s *bridgeSync) noteRefusals() {
	d := s.draft
	for _, m := range s.news.Put {
		at := slices.IndexFunc(d.Verdict.Problems, func(p contract.Problem) bool { return p.Object == m.Key })
		if at < 0 || d.stored.Get(m.Key) != nil {
			continue
		}
		problem := d.Verdict.Problems[at]
		note := s.noteOf(m.Key, m.Object)
		note.Refused = true
		note.Reason = strings.TrimPrefix(problem.Field+": "+problem.Message, ": ")
		s.note(note)
	}
}

func (s *bridgeSync) note(note wire.Note) {
	d := s.draft
	if old, noted := d.stored.Note(note.Key); !noted || d.deleted[note.Key] || !reflect.DeepEqual(old, note) {
		d.change.Notes = append(d.change.Notes, note)
	}
}
