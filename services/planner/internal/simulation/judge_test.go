package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// wish is what the user has asked of each cluster at one time.
type wish struct {
	// remote and local have the objects that a cluster wants on its own server, and on the management cluster's.
	remote, local [len(registrations)]content
	// spared has, for each cluster, the profiles that may delete nothing there. Dry has those that may write nothing.
	spared [len(registrations)][]api.Key
	dry    []api.Key
	// approves says that the user has just consented to mass removals, and volumes to the deletion of volumes.
	approves, volumes bool
	// edited is false from a restore until the user's next event.
	edited bool
}

// wants reports whether a cluster's unit must leave an object alone. What a Local unit wants binds only its own cluster's
// Local units. For all others it counts once it is deployed, which the object's shares tell.
func (w *wish) wants(cluster int, local bool, at place) bool {
	for other, r := range registrations {
		if r.server == at.server && w.remote[other][at.object] != 0 {
			return true
		}
	}
	return local && at.server == managementServer && w.local[cluster][at.object] != 0
}

// judge holds all that happens against the promises.
type judge struct {
	*history
	wishes []wish
	// next has what the next wish says of the user's last event.
	next wish
	// lastSpec has each profile as it last was, the deleted ones too.
	lastSpec map[api.Key]profile
	// left has the objects that Tender has let go of for a reason, or that a restore has made it forget.
	left map[place]bool
	// overtaken has the leaving jobs whose prerequisite has begun to leave.
	overtaken map[leavingJob]api.Key
	// predicted is nil unless a preview is being checked.
	predicted map[place]bool
}

type leavingJob struct {
	cluster    int
	profile    api.Key
	generation wire.PlanVersion
}

// planned notes the present wish, and holds the plans against it.
func (j *judge) planned(fleet *state.Fleet, updates []plan.Update) {
	now := j.next
	j.next = wish{edited: now.edited}
	for slot, p := range j.world.profiles {
		if p.exists {
			j.lastSpec[j.world.profileKey(slot)] = p
		}
	}
	for key, p := range j.lastSpec {
		if p.mode == api.SyncDryRun {
			now.dry = append(now.dry, key)
		}
	}
	for _, w := range j.workers {
		var wanted [profileCount]bool
		for slot := range j.world.profiles {
			if j.world.selects(slot, w.index) || j.set.gives(fleet, slot, w.key) {
				j.want(&now, fleet, w, j.world.profileKey(slot), &wanted)
			}
		}
		for key, p := range j.lastSpec {
			// What depends on a profile can keep it on the cluster, and it then prunes as usual.
			if job := fleet.Job(key, w.key); p.leaves && job != nil && job.IsLeaving() {
				now.spared[w.index] = append(now.spared[w.index], key)
			}
		}
	}
	j.wishes = append(j.wishes, now)
	j.set.judgeChoice(updates)
	for _, update := range updates {
		j.checkUpdate(fleet, update)
	}
}

// want adds a profile and its prerequisites to a cluster's wish. Only for OneTime does it take the content from the plan.
func (j *judge) want(now *wish, fleet *state.Fleet, w *worker, key api.Key, wanted *[profileCount]bool) {
	slot := j.world.slotOf(key)
	if slot < 0 || wanted[slot] || j.world.profiles[slot].mode == api.SyncDryRun {
		return
	}
	wanted[slot] = true
	p, job := j.world.profiles[slot], fleet.Job(key, w.key)
	if job == nil || job.IsLeaving() || job.DryRun && !job.AwaitsSlot() {
		j.fail("%s is wanted on %s, and has no job that deploys it", key, w.key.Name)
	}
	var asked, planned [2]content
	for i := range j.blobs.revision(state.Target(job)).Units {
		unit := &j.blobs.revision(state.Target(job)).Units[i]
		rendered, _ := j.blobs.render(unit)
		addContent(&planned, isLocal(unit.ID), rendered)
	}
	prerequisites := slices.Concat(job.DependsOn, job.Unordered)
	if p.mode == api.SyncOneTime && job.Pinned {
		asked = planned
	} else {
		asked, prerequisites = j.askedOf(p, planned, job)
	}
	for object := range pool {
		now.remote[w.index][object] += asked[0][object]
		now.local[w.index][object] += asked[1][object]
	}
	for _, prerequisite := range prerequisites {
		j.want(now, fleet, w, prerequisite, wanted)
	}
}

// askedOf returns a profile's remote and Local content and its prerequisites, and fails unless its job has them.
func (j *judge) askedOf(p profile, planned [2]content, job *wire.Job) (asked [2]content, prerequisites []api.Key) {
	var readable [2]content
	for index, target := range p.entries {
		if s := j.world.sources[index]; target != "" {
			addContent(&asked, target == api.DeploymentLocal, s.content)
			if !s.broken && !s.missing {
				addContent(&readable, target == api.DeploymentLocal, s.content)
			}
		}
	}
	if readable != planned {
		j.fail("the job of %s is on its way to %v, and not to %v", job.Profile, planned, readable)
	}
	for other, needed := range p.needs {
		key := j.world.profileKey(other)
		if !needed {
			continue
		}
		prerequisites = append(prerequisites, key)
		if !slices.Contains(job.DependsOn, key) {
			j.fail("the job of %s does not wait for %s", job.Profile, key)
		}
	}
	return asked, prerequisites
}

// addContent sums the values up, into the second content if they are Local.
func addContent(to *[2]content, local bool, c content) {
	sum := &to[0]
	if local {
		sum = &to[1]
	}
	for object, value := range c {
		sum[object] += value
	}
}

// checkUpdate holds a new plan against maxUpdate and OneTime.
func (j *judge) checkUpdate(fleet *state.Fleet, update plan.Update) {
	for i := range update.Plan.Jobs {
		job, old := &update.Plan.Jobs[i], jobIn(update.Previous, update.Plan.Jobs[i].Profile)
		j.reachIf(len(job.MassRemovals) > 0, massRemovalSeenByWorkers)
		j.reachIf(job.AwaitsSlot(), awaitedSlot)
		j.reachIf(job.Phase == wire.Parked, parked)
		p := j.lastSpec[job.Profile]
		if job.IsLeaving() || job.DryRun {
			continue
		}
		if p.paced && (fleet.Spreads[job.Profile].Slots > 1 || job.Revision != old.Revision && job.Phase != wire.HasSlot) {
			j.fail("%s updates on %s against maxUpdate", job.Profile, update.Plan.Cluster.Name)
		}
		// A job that has never had its slot is not deployed yet.
		if p.mode == api.SyncOneTime && old.Pinned && old.Phase == wire.Active {
			j.reach(pinned)
			if job.Revision != old.Revision {
				j.fail("an edit reaches %s on %s against OneTime", job.Profile, update.Plan.Cluster.Name)
			}
		}
	}
}

// jobIn returns the zero job if there is none.
func jobIn(p *wire.Plan, profile api.Key) *wire.Job {
	if p != nil {
		if at := slices.IndexFunc(p.Jobs, func(job wire.Job) bool { return job.Profile == profile }); at >= 0 {
			return &p.Jobs[at]
		}
	}
	return &wire.Job{}
}

// always reports whether a test holds for every wish that a task may have acted on.
func (j *judge) always(t *task, test func(*wish) bool) bool {
	for i := t.wish; i < len(j.wishes); i++ {
		if !test(&j.wishes[i]) {
			return false
		}
	}
	return true
}

// consented reports whether the user has consented since the object was last wanted.
func (j *judge) consented(t *task, at place, consents func(*wish) bool) bool {
	for i := len(j.wishes) - 1; i >= 0; i-- {
		switch w := &j.wishes[i]; {
		case consents(w):
			return true
		case i < t.wish && w.remote[t.index][at.object] != 0 && !isLocal(t.Unit), i < t.wish && w.local[t.index][at.object] != 0 && isLocal(t.Unit):
			return false
		}
	}
	return false
}

// begins holds that the cluster has a profile's prerequisites, as the plan wants them, when the profile begins to write.
func (j *judge) begins(t *task) {
	for _, key := range jobIn(t.adopted.plan, t.Profile).DependsOn {
		j.reach(orderedWrite)
		job := jobIn(t.adopted.plan, key)
		if job.Revision == "" || job.IsLeaving() || job.DryRun || job.AwaitsSlot() {
			j.fail("%s begins on %s without its prerequisite %s", t.Key, t.key.Name, key)
		}
		// A twin that already acts on a later wish may have taken the prerequisite away.
		overtaken := j.isShared(serverOf(t.index, t.Unit)) && t.wish < len(j.wishes)-1
		if lack := j.lackOf(t.index, job); lack != "" && !overtaken {
			j.fail("%s begins on %s before its prerequisite: %s", t.Key, t.key.Name, lack)
		}
	}
}

// lackOf says how a cluster differs from a job's revision, or "". Where several clusters write to one server, any of
// their values may be the last.
func (j *judge) lackOf(cluster int, job *wire.Job) string {
	units := j.blobs.revision(job.Revision).Units
	for i := range units {
		wanted, err := j.blobs.render(&units[i])
		if err != nil {
			return fmt.Sprintf("%s of %s cannot be rendered", units[i].ID, job.Profile)
		}
		server := serverOf(cluster, units[i].ID)
		for index, live := range j.servers[server].objects {
			switch at := (place{server, index}); {
			case wanted[index] == 0:
			case live == nil:
				return fmt.Sprintf("%s of %s is missing", at, job.Profile)
			case live.value != wanted[index] && !j.isShared(server):
				return fmt.Sprintf("%s of %s is %d, and not %d", at, job.Profile, live.value, wanted[index])
			}
		}
	}
	return ""
}

func (j *judge) isShared(server int) bool {
	return server == managementServer || server == registrations[twinCluster].server && j.world.clusters[twinCluster].exists
}

func (j *judge) writes(t *task, at place, value int) {
	if live := j.servers[at.server].objects[at.object]; live == nil || live.value != value && !j.isShared(at.server) {
		j.progress++
	}
	j.reachIf(isLocal(t.Unit), localWrite)
	delete(j.left, at)
	if j.always(t, func(w *wish) bool { return slices.Contains(w.dry, t.Profile) }) {
		j.fail("%s writes %s in DryRun", t.Key, at)
	}
}

// withdraws notes the leaving dependents of a profile that begins to leave. They must have nothing left to delete.
func (j *judge) withdraws(t *task) {
	for _, job := range t.adopted.plan.Jobs {
		if t.Withdrawal && job.IsLeaving() && slices.Contains(job.DependsOn, t.Profile) {
			j.overtaken[leavingJob{t.index, job.Profile, job.Generation}] = t.Profile
		}
	}
}

// decides holds that, with a removal limit of 0, a unit loses most of its objects at once only with consent.
func (j *judge) decides(t *task, decision ledger.Decision) {
	for _, request := range decision.Requests {
		j.reachIf(request.Reason == contract.HoldVolume, volumeHeld)
	}
	had := ledger.WantsOf(t.Before.Objects).Objects
	var going []api.ObjectID
	for _, step := range decision.Steps {
		// Local objects become a unit's own to delete one by one, as other clusters give up their shares.
		judgedEarlier := isLocal(t.Unit) && step.Permitted
		if step.Goes() && !step.NeedsPermit && !judgedEarlier && had[step.ObjectID] {
			going = append(going, step.ObjectID)
		}
	}
	if j.limit != 0 || len(going) < 2 || 2*len(going) <= ledger.Size(t.Before.Objects) {
		return
	}
	j.reach(massRemovalApproved)
	if !slices.ContainsFunc(going, func(id api.ObjectID) bool {
		return j.consented(t, t.place(id), func(w *wish) bool { return w.approves })
	}) {
		j.fail("%s removes %v from %s with no approval", t.Key, going, t.key.Name)
	}
}

func (j *judge) deletes(t *task, at place) {
	j.progress++
	server := &j.servers[at.server]
	live, job := server.objects[at.object], jobIn(t.adopted.plan, t.Profile)
	others := live.shares
	others[t.index] = others[t.index] && !isLocal(t.Unit)
	prerequisite, overtaken := j.overtaken[leavingJob{t.index, t.Profile, job.Generation}]
	var why string
	switch {
	case j.always(t, func(w *wish) bool { return w.wants(t.index, isLocal(t.Unit), at) }):
		why = "it is wanted"
	case slices.Contains(others[:], true):
		why = "another cluster's Local unit has it"
	case live.owner == "" && !live.shares[t.index], at.object == namespaceObject && live.found:
		why = "it is somebody else's"
	case at.object == keptObject:
		why = "it is marked to be kept"
	case at.object == namespaceObject && len(server.members()) > 0:
		why = fmt.Sprint("it holds ", server.members()[0].ID)
	case j.always(t, func(w *wish) bool {
		return slices.Contains(w.dry, t.Profile) || slices.Contains(w.spared[t.index], t.Profile)
	}):
		why = "the profile has DryRun or LeavePolicies"
	case at.object == volumeObject && !j.consented(t, at, func(w *wish) bool { return w.volumes }):
		why = "nobody has consented"
	case !j.wishes[len(j.wishes)-1].edited:
		why = "nobody has asked for anything since the restore"
	case overtaken && at.object != namespaceObject:
		why = fmt.Sprintf("its prerequisite %s has begun to leave first", prerequisite)
	case j.predicted != nil && !j.predicted[at]:
		why = "the preview has not said so"
	}
	if why != "" {
		j.fail("%s of %s deletes %s, though %s", t.Key, t.key.Name, at, why)
	}
	j.reachIf(j.predicted != nil, deletionPredicted)
	j.reachIf(t.Withdrawal, deletedByWithdrawal)
	j.reachIf(t.Withdrawal && len(job.DependsOn) > 0, orderedDeletion)
	j.reachIf(!t.Withdrawal && t.Inputs.Leaving, deletedWithItsEntry)
	j.reachIf(!t.Inputs.Leaving, deletedByPruning)
	j.reachIf(at.object == volumeObject, volumeDeleted)
	j.reachIf(at.object == namespaceObject, namespaceDeleted)
	j.reachIf(isLocal(t.Unit), localDeleted)
	j.reachIf(t.adopted.plan.Twinned, deletedOnTwin)
	j.reachIf(t.adopted.plan.Restored != 0, deletedAfterRestore)
}

// leaves notes an object that stays though a unit has dropped it.
func (j *judge) leaves(at place, step ledger.Step) {
	j.reachIf(at.object == keptObject && step.Action == ledger.Leave, keptLeft)
	j.reachIf(step.Contents != nil && j.servers[at.server].foreign, namespaceLeftForOthers)
	j.reachIf(strings.Contains(step.Reason, "same API server"), leftForTwin)
	j.reachIf(step.Live.Shared, leftForLocal)
	j.reachIf(j.servers[at.server].objects[at.object].owner == "", foreignLeft)
	if at.object == keptObject || at.object == namespaceObject || j.isShared(at.server) {
		j.left[at] = true
	}
}

// status assesses a cluster from the store, as the status service does, and holds that Provisioned is true.
func (j *judge) status(w *worker) []progress.Pair {
	pairs := progress.Assess(progress.Facts{Plan: j.store.Plans[w.key], Report: j.store.reports[w.key], Outcomes: j.store.outcomes[w.key], Revision: j.blobs.revision})
	for _, pair := range pairs {
		if pair.State != api.StateProvisioned {
			continue
		}
		j.reach(provisioned)
		if untrue := cmp.Or(j.lackOf(w.index, pair.Job), j.excessOf(w, pair)); untrue != "" {
			j.fail("%s is Provisioned on %s, though %s", pair.Job.Profile, w.key.Name, untrue)
		}
	}
	return pairs
}

// excessOf names an object that one of a pair's units has dropped and has yet to prune, or is "".
func (j *judge) excessOf(w *worker, pair progress.Pair) string {
	for _, u := range pair.Units {
		server := serverOf(w.index, u.ID)
		if u.Spec == nil || j.isShared(server) {
			continue
		}
		wanted, owner := must(j.blobs.render(u.Spec)), ledger.OwnerOf(pair.Job.Profile, u.ID)
		for index, live := range j.servers[server].objects {
			at := place{server, index}
			// Another unit's record may have it before that unit has put its own mark on it.
			if live != nil && live.owner == owner && wanted[index] == 0 && !j.left[at] && !j.isOnRecord(at, func(_ *worker, o *wire.Outcome) bool { return o != u.Outcome }) {
				return fmt.Sprintf("it has yet to prune %s", at)
			}
		}
	}
	return ""
}

// undone names what a fleet at rest has yet to do, or returns "". It holds that the lowest tier has won each conflict.
func (j *judge) undone() (first string) {
	for _, w := range j.workers {
		pairs := j.status(w)
		for _, pair := range pairs {
			if !pair.Done || pair.Job.IsLeaving() && !pair.Job.DryRun {
				first = cmp.Or(first, fmt.Sprintf("%s on %s is %s %s", pair.Job.Profile, w.key.Name, pair.State, pair.Message))
			}
			for _, u := range pair.Units {
				if u.Turn && u.Status.State == api.StateConflict && !j.hasRival(pairs, pair, u) {
					j.fail("%s of %s is in conflict on %s, with no rival of its tier or a lower one", u.ID, pair.Job.Profile, w.key.Name)
				}
			}
		}
	}
	return first
}

// hasRival reports whether a unit that outranks another, or equals it, has or wants one of the other's objects.
func (j *judge) hasRival(pairs []progress.Pair, loser progress.Pair, lost progress.Unit) bool {
	wanted := must(j.blobs.render(lost.Spec))
	for _, pair := range pairs {
		if next := j.blobs.revision(pair.Job.Next); next != nil && next.Tier <= loser.Revision.Tier && j.mayWant(next.Units, wanted) {
			return true
		}
		if pair.Revision == nil || pair.Revision.Tier > loser.Revision.Tier {
			continue
		}
		for _, u := range pair.Units {
			if pair.Job == loser.Job && u.ID == lost.ID || isLocal(u.ID) != isLocal(lost.ID) {
				continue
			}
			isWanted := func(o wire.OwnedObject) bool { return wanted[indexOf(o.ObjectID)] != 0 }
			has := u.Outcome != nil && slices.ContainsFunc(u.Outcome.Objects, isWanted)
			// A unit in DryRun keeps all that is marked for its profile.
			if has || u.Inputs.DryRun || u.Spec != nil && j.mayWant([]wire.Unit{*u.Spec}, wanted) {
				return true
			}
		}
	}
	return false
}

// mayWant reports whether any of some units wants one of a content's objects, or cannot be rendered.
func (j *judge) mayWant(units []wire.Unit, objects content) bool {
	return slices.ContainsFunc(units, func(unit wire.Unit) bool {
		rendered, err := j.blobs.render(&unit)
		return err != nil || slices.ContainsFunc(rendered.owned(), func(o wire.OwnedObject) bool { return objects[indexOf(o.ObjectID)] != 0 })
	})
}

// converged holds that a fleet which is done has all that is wanted, and nothing of Tender's beside it.
func (j *judge) converged() {
	j.reach(converged)
	last := &j.wishes[len(j.wishes)-1]
	for server := range j.servers {
		for index, live := range j.servers[server].objects {
			at := place{server, index}
			wanted := slices.ContainsFunc(j.workers, func(w *worker) bool { return last.wants(w.index, true, at) })
			switch {
			case wanted && live == nil:
				j.fail("the fleet is done, and lacks %s", at)
			case !wanted && live != nil && live.owner != "" && !j.left[at] && !j.isOnRecord(at, j.isInDryRun):
				j.fail("the fleet is done, and still has %s of %s", at, live.owner)
			}
		}
	}
}

func (j *judge) isInDryRun(w *worker, o *wire.Outcome) bool {
	return jobIn(j.store.Plans[w.key], o.Profile).DryRun
}

// isOnRecord reports whether an object is in a stored outcome that passes a test.
func (j *judge) isOnRecord(at place, test func(*worker, *wire.Outcome) bool) bool {
	for _, w := range j.workers {
		for _, units := range j.store.outcomes[w.key] {
			for unit, outcome := range units {
				has := slices.ContainsFunc(outcome.Objects, func(o wire.OwnedObject) bool { return o.ObjectID == pool[at.object] })
				if has && serverOf(w.index, unit) == at.server && test(w, outcome) {
					return true
				}
			}
		}
	}
	return false
}
