package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	mostProfiles = 8
	mostBundles  = 3
	edgeShard    = "edge"
)

// unusedDocument is there because an apply needs a document, also when it only prunes.
const unusedDocument = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: unused}}"

var groups = []string{"red", "green", "blue"}

// edit is one change, as a run of the CLI that may be repeated.
type edit struct {
	about, stdin string
	args         []string
}

// editor changes a world at random.
type editor struct {
	*world
	random *rand.Rand
	// flagDice draws maxUpdate, and the moments of the scripts' steps.
	flagDice *rand.Rand
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// firstEdit adds a few profiles at once.
func (e editor) firstEdit() edit {
	for range mostProfiles / 2 {
		e.addProfile()
	}
	return e.applying(edit{about: "the first profiles"}, nil)
}

// edit tries kinds of edits until one fits the world. A kind that does not fit changes nothing and returns no words.
func (e editor) edit() edit {
	kinds := []func() edit{
		e.addProfile, e.addProfile, e.removeProfile, e.renameProfile, e.regroup, e.rewire, e.addBundle, e.removeBundle, e.moveBundle,
		e.addObject, e.removeObject, e.moveObject, e.moveObject, e.revise, e.revise, e.revise, e.relabel, e.relabel, e.reshard,
	}
	for before := e.documents(); ; {
		if made := pick(e.random, kinds)(); made.about != "" {
			return e.applying(made, before)
		}
	}
}

// applying sends only the documents that have changed, so that no later edit makes up for one that was lost.
func (e editor) applying(made edit, before []string) edit {
	if made.args == nil {
		made.args = []string{"apply", "-f", "-"}
	}
	changed := slices.DeleteFunc(e.documents(), func(document string) bool { return slices.Contains(before, document) })
	made.stdin = strings.Join(append(changed, unusedDocument), "\n---\n")
	return made
}

func did(format string, args ...any) edit { return edit{about: fmt.Sprintf(format, args...)} }

func (made edit) pruning(p *profile) edit {
	return pruning(made.about, fmt.Sprint("id=", p.id))
}

func (e editor) someProfile() *profile { return pick(e.random, e.profiles) }

func (e editor) someBundle() *bundle { return pick(e.random, e.someProfile().bundles) }

func (e editor) someObject(b *bundle) string {
	return pick(e.random, slices.Sorted(maps.Keys(b.objects)))
}

func (e editor) newBundle() *bundle {
	b := &bundle{name: fmt.Sprint("source-", e.next()), objects: map[string]int{}}
	b.release = e.random.IntN(2) == 0
	if b.release {
		b.name = fmt.Sprint("release-", e.serial)
	}
	for range 1 + e.random.IntN(3) {
		b.objects[fmt.Sprint("object-", e.next())] = e.serial
	}
	return b
}

func (e editor) chooseGroup(p *profile) { p.group = pick(e.random, append([]string{""}, groups...)) }

func (e editor) chooseNeeds(p *profile) (names []string) {
	p.needs = nil
	for _, earlier := range e.profiles[:slices.Index(e.profiles, p)] {
		if e.random.IntN(5) < 2 {
			p.needs, names = append(p.needs, earlier), append(names, earlier.name)
		}
	}
	return names
}

func (e editor) addProfile() edit {
	if len(e.profiles) == mostProfiles {
		return edit{}
	}
	id := e.next()
	p := &profile{id: id, name: fmt.Sprint("profile-", id), bundles: []*bundle{e.newBundle()}, paced: e.flagDice.IntN(3) == 0}
	e.profiles = append(e.profiles, p)
	e.chooseGroup(p)
	return did("add %s for %q, after %v, with %v, paced: %t", p.name, p.group, e.chooseNeeds(p), *p.bundles[0], p.paced)
}

func (e editor) removeProfile() edit {
	if len(e.profiles) <= mostProfiles/2 {
		return edit{}
	}
	gone := e.someProfile()
	isGone := func(p *profile) bool { return p == gone }
	e.profiles = slices.DeleteFunc(e.profiles, isGone)
	for _, p := range e.profiles {
		p.needs = slices.DeleteFunc(p.needs, isGone)
	}
	return did("remove %s", gone.name).pruning(gone)
}

func (e editor) renameProfile() edit {
	p := e.someProfile()
	old := p.name
	p.name = fmt.Sprint("profile-", e.next())
	return did("rename %s to %s", old, p.name).pruning(p)
}

func (e editor) regroup() edit {
	p := e.someProfile()
	e.chooseGroup(p)
	return did("have %s select %q", p.name, p.group)
}

func (e editor) rewire() edit {
	p := e.someProfile()
	return did("have %s depend on %v", p.name, e.chooseNeeds(p))
}

func (e editor) addBundle() edit {
	p := e.someProfile()
	if len(p.bundles) == mostBundles {
		return edit{}
	}
	b := e.newBundle()
	p.bundles = append(p.bundles, b)
	return did("add %v to %s", *b, p.name)
}

// takeBundle returns nil in place of a profile's only one.
func (e editor) takeBundle(p *profile) *bundle {
	if len(p.bundles) == 1 {
		return nil
	}
	taken := pick(e.random, p.bundles)
	p.bundles = slices.DeleteFunc(p.bundles, func(b *bundle) bool { return b == taken })
	return taken
}

func (e editor) removeBundle() edit {
	p := e.someProfile()
	if b := e.takeBundle(p); b != nil {
		return did("remove %s from %s", b.name, p.name)
	}
	return edit{}
}

func (e editor) moveBundle() edit {
	from, to := e.someProfile(), e.someProfile()
	if len(to.bundles) == mostBundles {
		return edit{}
	}
	if b := e.takeBundle(from); b != nil {
		to.bundles = append(to.bundles, b)
		return did("move %s from %s to %s", b.name, from.name, to.name)
	}
	return edit{}
}

func (e editor) addObject() edit {
	b, name := e.someBundle(), fmt.Sprint("object-", e.next())
	b.objects[name] = e.serial
	return did("add %s to %s", name, b.name)
}

func (e editor) removeObject() edit {
	b := e.someBundle()
	if len(b.objects) == 0 {
		return edit{}
	}
	name := e.someObject(b)
	delete(b.objects, name)
	return did("remove %s from %s", name, b.name)
}

func (e editor) moveObject() edit {
	from, to := e.someBundle(), e.someBundle()
	if from == to || len(from.objects) == 0 {
		return edit{}
	}
	name := e.someObject(from)
	to.objects[name] = from.objects[name]
	delete(from.objects, name)
	return did("move %s from %s to %s", name, from.name, to.name)
}

// revise changes a profile together with its prerequisites, so that the order of the writes matters.
func (e editor) revise() edit {
	value, top := e.next(), e.someProfile()
	for _, p := range append([]*profile{top}, top.needs...) {
		for _, b := range p.bundles {
			for name := range b.objects {
				b.objects[name] = value
			}
		}
	}
	return did("set %s and its prerequisites to %d", top.name, value)
}

func (e editor) relabel() edit {
	c, group := pick(e.random, e.clusters), pick(e.random, groups)
	change := group + "-"
	c.groups[group] = !c.groups[group]
	if c.groups[group] {
		change = group + "=member"
	}
	return editingCluster("label", c, change)
}

func (e editor) reshard() edit {
	c := pick(e.random, e.clusters)
	if c.shard == edgeShard {
		c.shard = ""
		return editingCluster("annotate", c, api.AnnotationShardKey+"-")
	}
	c.shard = edgeShard
	return editingCluster("annotate", c, api.AnnotationShardKey+"="+edgeShard)
}

func editingCluster(verb string, c *cluster, change string) edit {
	return edit{about: verb + " " + c.name + " " + change, args: []string{verb, "sveltoscluster", c.name, change, "--overwrite"}}
}
