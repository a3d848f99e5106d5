package simulation

import (
	"math/rand/v2"

	"github.com/tenderfleet/tender/pkg/api"
)

// dice draws the details of one action.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// editor changes a world. It draws all its choices whatever the world is like, so that an edit keeps its meaning when
// shrinking drops the edits before it.
type editor struct {
	*world
	dice
	// value has never been in any source.
	value int
}

// create draws the first world.
func (e editor) create() {
	for i := range e.clusters {
		e.clusters[i] = cluster{exists: i < 2 || e.oneIn(3), groups: [groupCount]bool{i != managementCluster && !e.oneIn(5), e.oneIn(3)}}
	}
	for i := range e.sources {
		e.sources[i].missing = false
	}
	for object := range pool {
		e.sources[e.IntN(sourceCount-1)].content[object] = e.value
	}
	for slot := range profileCount - 1 {
		e.addProfile(slot)
	}
}

func (e editor) addProfile(slot int) {
	p := profile{exists: true, group: pick(e.dice, 0, 0, 0, 1, groupCount), tier: 100, mode: api.SyncContinuous}
	if e.oneIn(4) {
		p.mode = pick(e.dice, api.SyncOneTime, api.SyncDryRun)
	}
	p.leaves, p.paced, p.continuesOnConflict = e.oneIn(6), e.oneIn(4), e.oneIn(4)
	p.entries[slot] = e.target()
	for other := range slot {
		p.needs[other] = e.oneIn(3) && e.profiles[other].exists
	}
	e.profiles[slot] = p
}

func (e editor) target() api.DeploymentType {
	if e.oneIn(3) && e.clusters[managementCluster].exists {
		return api.DeploymentLocal
	}
	return api.DeploymentRemote
}

// edit makes one edit, or two in one event, and says what it has done.
func (e editor) edit() string {
	slot, index := e.IntN(profileCount), e.IntN(sourceCount)
	switch e.IntN(24) {
	case 0, 1:
		if e.profiles[slot].exists {
			e.profiles[slot].exists = false
			return "delete a profile"
		}
		e.addProfile(slot)
		return "add a profile"
	case 2:
		e.sources[index].missing = !e.sources[index].missing
		return "delete a source, or bring it back"
	case 3, 4:
		e.profiles[slot].renamed = !e.profiles[slot].renamed
		return "rename a profile"
	case 5, 6, 7, 8:
		return e.change() + ", and " + e.change()
	}
	return e.change()
}

// change deletes no stored object.
func (e editor) change() string {
	slot, index, object := e.IntN(profileCount), e.IntN(sourceCount), e.IntN(len(pool))
	p, s := &e.profiles[slot], &e.sources[index]
	switch e.IntN(22) {
	case 0, 1, 2:
		c, group := &e.clusters[e.IntN(len(e.clusters))], e.IntN(groupCount)
		c.groups[group] = !c.groups[group]
		return "label a cluster"
	case 3, 4:
		p.group = e.IntN(groupCount + 1)
		return "change a selector"
	case 5:
		other := e.IntN(profileCount)
		p.needs[other] = other < slot && !p.needs[other]
		return "change a dependsOn"
	case 6:
		p.mode = pick(e.dice, api.SyncContinuous, api.SyncContinuous, api.SyncOneTime, api.SyncDryRun)
		return "change a syncMode"
	case 7:
		flag := pick(e.dice, &p.leaves, &p.paced)
		*flag = !*flag
		return "change LeavePolicies or maxUpdate"
	case 8:
		p.tier = pick(e.dice, 50, 100, 150)
		return "change a tier"
	case 9:
		p.entries[index] = e.target()
		return "add an entry"
	case 10:
		p.entries[pick(e.dice, slot, index)] = ""
		return "drop an entry"
	case 11:
		for other := range e.profiles {
			e.profiles[other].entries[index] = ""
		}
		p.entries[index] = e.target()
		return "move an entry"
	case 12:
		s.broken = !s.broken
		return "break a source, or mend it"
	case 13:
		s.content[object] = e.value
		return "add an object"
	case 14, 15, 16:
		for other := range e.sources {
			e.sources[other].content[object] = 0
		}
		if e.oneIn(2) {
			return "drop an object"
		}
		s.content[object] = e.value
		return "move an object"
	case 17, 18, 19:
		var cut content
		cut[object] = s.content[object]
		s.content = cut
		return "cut a source down"
	}
	for object, value := range s.content {
		if value != 0 {
			s.content[object] = e.value
		}
	}
	return "revise a source"
}

// remedies take away, one after another, all that may rightly keep a fleet from being done.
var remedies = []func(*world){
	func(w *world) { // Sources that cannot be had, and prerequisites that do not exist.
		for i := range w.sources {
			w.sources[i].broken, w.sources[i].missing = false, false
		}
		for slot := range w.profiles {
			for other := range slot {
				w.profiles[slot].needs[other] = w.profiles[slot].needs[other] && w.profiles[other].exists
			}
		}
	},
	func(w *world) { // Conflicts.
		var listed [sourceCount]bool
		var held content
		for slot := range w.profiles {
			for index, target := range w.profiles[slot].entries {
				if listed[index] {
					w.profiles[slot].entries[index] = ""
				}
				listed[index] = listed[index] || target != "" && w.profiles[slot].exists
			}
		}
		for i := range w.sources {
			for object, value := range w.sources[i].content {
				if held[object] != 0 {
					w.sources[i].content[object] = 0
				}
				held[object] += value
			}
		}
	},
	func(w *world) { // Prerequisites in DryRun, and old content that DryRun or OneTime keeps.
		for slot := range w.profiles {
			w.profiles[slot].mode = api.SyncContinuous
		}
	},
	func(w *world) { // Under maxUpdate, two profiles or two twins may each wait for the other's turn.
		paced := 0
		for _, p := range w.profiles {
			if p.exists && p.paced {
				paced++
			}
		}
		for slot := range w.profiles {
			w.profiles[slot].paced = w.profiles[slot].paced && paced == 1 && !w.clusters[twinCluster].exists
		}
	},
}
