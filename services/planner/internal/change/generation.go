package change

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// generation brings what triggers have made in line with a draft, as part of the same change.
type generation struct {
	*Draft
	// staged lies over the draft until commit. A nil entry is a deletion.
	staged map[api.Key]*catalog.Entry
	// due has the records to render, and heard those that the draft's own event is for.
	due, heard map[api.Key]bool
	// failed has the records whose rendering in this change failed.
	failed map[api.Key]bool
	// moved has the generated objects that came or went in this round.
	moved map[api.Key]bool
	// bytes is the size of what has been rendered.
	bytes int
}

func (d *Draft) generation() *generation {
	if d.generating == nil {
		d.generating = &generation{
			Draft: d, staged: map[api.Key]*catalog.Entry{},
			due: map[api.Key]bool{}, heard: map[api.Key]bool{}, failed: map[api.Key]bool{}, moved: map[api.Key]bool{},
		}
	}
	return d.generating
}

// regenerate renders the records that the draft bears on. With no records it does nothing.
func (d *Draft) regenerate() {
	if d.generating == nil && d.stored.Count(api.KindEventRecord) == 0 {
		return
	}
	g := d.generation()
	for key, entry := range d.put {
		if d.stored.AnyLinked(key) && bearsOnRendering(entry, d.stored.Get(key)) {
			g.wake(key)
		}
	}
	for _, note := range d.change.Notes {
		g.wake(note.Key)
	}
	for _, key := range d.change.Delete {
		g.wake(key)
		if key.Kind == api.KindEventRecord {
			g.due[key] = true
		}
	}
	// One record may want a name that another gives up, or refer to what another generates.
	const rounds = 4
	for round := 0; round < rounds && len(g.due) > 0; round++ {
		for _, key := range slices.SortedFunc(maps.Keys(g.due), api.Key.Compare) {
			if g.overspent() {
				return
			}
			g.render(key)
		}
		clear(g.due)
		for key := range g.moved {
			g.wake(key)
		}
		if len(g.moved) > 0 {
			maps.Copy(g.due, g.failed)
		}
		clear(g.moved)
	}
	g.commit()
}

// overspent refuses another system's event whole once it has cost too much, since all other events wait for it.
func (g *generation) overspent() bool {
	if g.Overdue == nil || !g.partial {
		return g.Overdue != nil
	}
	switch {
	case g.Overdue():
		g.Refuse(api.Key{}, "", "the triggers take too long to render the event; give them fewer source clusters, or simpler templates")
	case g.bytes > triggerLimits.bytes:
		g.Refuse(api.Key{}, "", "the triggers make more than %d MiB of the event, which is the limit", triggerLimits.bytes>>20)
	default:
		return false
	}
	g.partial = false
	return true
}

// bearsOnRendering passes over a pause of a cluster, and what a bridge has sent again as it was.
func bearsOnRendering(entry, old *catalog.Entry) bool {
	if old == nil {
		return true
	}
	if cluster, ok := entry.Object.(*api.Cluster); ok {
		return !bytes.Equal(catalog.View(cluster), catalog.View(old.Object.(*api.Cluster)))
	}
	return entry.Object.GetResourceVersion() != old.Object.GetResourceVersion()
}

func (g *generation) wake(changed api.Key) {
	for _, record := range g.stored.Linked(changed) {
		g.due[record] = true
	}
}

// current returns an object as the change would leave it, or nil.
func (g *generation) current(key api.Key) *catalog.Entry {
	if entry, isStaged := g.staged[key]; isStaged {
		return entry
	}
	if entry := g.put[key]; entry != nil || g.deleted[key] {
		return entry
	}
	if slices.ContainsFunc(g.change.Notes, func(note wire.Note) bool { return note.Key == key }) {
		return nil
	}
	return g.stored.Get(key)
}

func currentAs[T api.Object](g *generation, key api.Key) (object T) {
	if entry := g.current(key); entry != nil {
		object, _ = entry.Object.(T)
	}
	return object
}

// commit puts what was staged in the change. The verdict names the profiles, by which a sender waits for its rollout.
func (g *generation) commit() {
	effects, touched := map[api.Key]contract.Effect{}, map[string]bool{}
	keys := slices.SortedFunc(maps.Keys(g.staged), api.Key.Compare)
	for _, key := range keys {
		entry := g.staged[key]
		switch {
		case entry != nil:
			effects[key] = g.store(entry)
			if effects[key] != contract.Unchanged && key.Kind != api.KindEventRecord {
				touched[entry.Generated.Record] = true
			}
		case g.stored.Get(key) != nil && !g.deleted[key]:
			g.deleted[key], g.change.Delete, effects[key] = true, append(g.change.Delete, key), contract.Deleted
		}
	}
	for _, key := range keys {
		entry, effect := g.staged[key], effects[key]
		switch {
		case g.failed[key]:
			g.tellFailure(entry.Object.(*api.EventRecord))
		case !key.Kind.IsProfile(), effect == "":
		case effect != contract.Unchanged:
			g.report(key, effect)
		case touched[entry.Generated.Record]:
			g.report(key, contract.Configured)
		case g.heard[api.Key{Kind: api.KindEventRecord, Name: entry.Generated.Record}]:
			g.report(key, effect)
		}
	}
}

// tellFailure makes a problem of what the sender's own event ran into, and a warning of what an edit has broken.
func (g *generation) tellFailure(record *api.EventRecord) {
	const most = 10
	list := &g.verdict.Warnings
	if g.heard[api.KeyOf(record)] {
		list = &g.verdict.Problems
	}
	failure := contract.Problem{Object: triggerKey(record.Spec.Trigger), Message: record.Status.FailureMessage}
	if len(*list) < most && !slices.Contains(*list, failure) {
		*list = append(*list, failure)
	}
}

func triggerKey(name string) api.Key { return api.Key{Kind: api.KindEventTrigger, Name: name} }
