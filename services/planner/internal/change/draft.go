// Package change decides what an event does to the stored objects. It does no I/O.
package change

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Draft is a change in the making. It leaves its catalog as it is.
type Draft struct {
	// Force lets an apply or delete take objects from the bridge, and an apply from a FleetSync.
	Force bool
	// WithObjects has a FleetSync that is deleted take its objects along.
	WithObjects bool
	// Preview says that the change will not be stored.
	Preview bool
	// Grant bounds what a prune may delete. Nil allows all.
	Grant *Grant
	// Review is set for a reviewer's plan.
	Review *Review
	// Deployed, if set, says whose jobs a profile has on the clusters, if it has any.
	Deployed func(profile api.Key) (owner api.Tenant, deployed bool)
	// Verdict is the answer so far.
	Verdict contract.Verdict

	stored  *catalog.Catalog
	tenant  api.Tenant
	change  wire.Change
	put     map[api.Key]*catalog.Entry
	deleted map[api.Key]bool
	foreign *ForeignEvent
	learned []Observed
	managed []wire.ManagedLabels
	// fromReports says that the draft is no user's, and takes in the workers' reports.
	fromReports bool
	// partial says that a refusal concerns only its own object.
	partial bool
}

// New starts the change that would follow the catalog's last.
func New(stored *catalog.Catalog, now time.Time) *Draft {
	return &Draft{
		stored: stored, change: wire.Change{Number: stored.Number() + 1, Time: now.UTC()},
		put: map[api.Key]*catalog.Entry{}, deleted: map[api.Key]bool{},
	}
}

// Finish checks the draft against the stored objects, and runs the derivations. The change is nil if it is refused or
// would change nothing.
func (d *Draft) Finish(derivations ...Derivation) (*wire.Change, contract.Verdict) {
	if !d.partial {
		d.releaseSynced()
		d.refuseCycle()
	}
	if d.partial || len(d.Verdict.Problems) == 0 {
		d.warnOfNoRoles()
		ownResults := len(d.Verdict.Results)
		for _, derive := range derivations {
			derive(d)
		}
		d.hideOthers(ownResults)
	}
	switch {
	case len(d.Verdict.Problems) > 0 && !d.partial:
		return nil, contract.Verdict{Refusal: d.Verdict.Refusal, Problems: d.Verdict.Problems}
	case len(d.change.Put)+len(d.change.Delete)+len(d.change.Notes) == 0 && !d.change.Steering.Acts():
		d.Verdict.Change = d.stored.Number()
		return nil, d.Verdict
	}
	d.Verdict.Change = d.change.Number
	return &d.change, d.Verdict
}

// Refuse adds a problem to the verdict. That refuses the whole change, unless it is the bridge's or a foreign event's.
func (d *Draft) Refuse(object api.Key, field, format string, args ...any) {
	d.Verdict.Problems = append(d.Verdict.Problems, contract.Problem{Object: object, Field: field, Message: fmt.Sprintf(format, args...)})
}

// RefuseWhole refuses the whole change, whatever its kind.
func (d *Draft) RefuseWhole(format string, args ...any) {
	d.Refuse(api.Key{}, "", format, args...)
	d.partial = false
}

func (d *Draft) refuseCycle() {
	var changed []api.Key
	for _, result := range d.Verdict.Results {
		if entry := d.put[result.Object]; entry != nil {
			changed = append(changed, result.Object)
		}
	}
	if cycle := d.findCycle(changed); cycle != nil {
		problem := admission.CycleProblem(cycle)
		d.Refuse(problem.Object, problem.Field, "%s", problem.Message)
	}
}

func (d *Draft) findCycle(from []api.Key) []api.Key {
	return admission.FindProfileCycle(from, func(key api.Key) *api.Profile {
		entry := d.put[key]
		if entry == nil && !d.deleted[key] {
			entry = d.stored.Get(key)
		}
		if entry == nil {
			return nil
		}
		profile, _ := entry.Object.(*api.Profile)
		return profile
	})
}

// Put gives a new entry the fields that Tender keeps, and puts it in the change unless it equals the stored one.
func (d *Draft) Put(entry *catalog.Entry) contract.Effect {
	entry = d.reviewed(entry)
	object, key := entry.Object, api.KeyOf(entry.Object)
	old, effect := d.stored.Get(key), contract.Created
	if api.IsMasked(object) && d.passesOverMask(key) {
		return contract.Unchanged
	}
	freeze(entry, old)
	keepJoin(entry, old)
	if old == nil {
		object.SetUID(uuid.NewUUID())
		object.SetCreationTimestamp(metav1.NewTime(d.change.Time))
		object.SetGeneration(1)
	} else {
		inherit(object, old.Object)
		if bytes.Equal(wire.Canonical(object), wire.Canonical(old.Object)) && bytes.Equal(wire.Canonical(entry.Memory), wire.Canonical(old.Memory)) {
			return contract.Unchanged
		}
		effect = contract.Configured
		if !bytes.Equal(withoutMetadata(object), withoutMetadata(old.Object)) {
			object.SetGeneration(object.GetGeneration() + 1)
		}
	}
	object.SetResourceVersion(strconv.FormatUint(uint64(d.change.Number), 10))
	d.put[key] = entry
	d.change.Put = append(d.change.Put, entry.Record())
	return effect
}

func inherit(object, old api.Object) {
	object.SetUID(old.GetUID())
	object.SetCreationTimestamp(old.GetCreationTimestamp())
	object.SetGeneration(old.GetGeneration())
	object.SetResourceVersion(old.GetResourceVersion())
}

// withdraw returns an object as the change would leave it, and takes it out of the change, so that it can be put again.
func (d *Draft) withdraw(key api.Key) *catalog.Entry {
	current := d.Current(key)
	d.withdrawAll(key)
	return current
}

// withdrawAll takes objects out of the change in one pass over it, however many they are.
func (d *Draft) withdrawAll(keys ...api.Key) {
	earlier := map[string]bool{}
	for _, key := range keys {
		if entry := d.put[key]; entry != nil {
			earlier[string(wire.Canonical(entry.Object))] = true
			delete(d.put, key)
		}
	}
	if len(earlier) > 0 {
		d.change.Put = slices.DeleteFunc(d.change.Put, func(record wire.Record) bool { return earlier[string(record.Object)] })
	}
}

// Report adds an object's result to the verdict.
func (d *Draft) Report(key api.Key, effect contract.Effect) {
	d.Verdict.Results = append(d.Verdict.Results, contract.Result{Object: key, Effect: effect})
}

// freeze keeps, for as long as a profile is paused, the spec that it had before.
func freeze(entry, old *catalog.Entry) {
	profile, ok := entry.Object.(*api.Profile)
	if !ok {
		return
	}
	_, paused := profile.Annotations[api.AnnotationProfilePaused]
	switch {
	case !paused:
		entry.Frozen = nil
	case old == nil:
		entry.Frozen = &profile.Spec
	case old.Frozen != nil:
		entry.Frozen = old.Frozen
	default:
		entry.Frozen = &old.Object.(*api.Profile).Spec
	}
}

// withoutMetadata is an object without its labels, annotations and status: what its generation counts.
func withoutMetadata(object api.Object) []byte {
	if cluster, ok := object.(*api.Cluster); ok {
		bare := *cluster
		bare.Labels, bare.Annotations, bare.Status = nil, nil, api.ClusterStatus{}
		return wire.Canonical(&bare)
	}
	bare := clone(&catalog.Entry{Object: object}).Object
	bare.SetLabels(nil)
	bare.SetAnnotations(nil)
	switch bare := bare.(type) {
	case *api.Set:
		bare.Status = api.SetStatus{}
	case *api.FleetSync:
		bare.Status = api.FleetSyncStatus{}
	}
	return wire.Canonical(bare)
}

func clone(entry *catalog.Entry) *catalog.Entry {
	object, err := api.Decode(wire.Canonical(entry.Object))
	if err != nil {
		panic(fmt.Sprintf("%s cannot be read back: %v", api.KeyOf(entry.Object), err))
	}
	return &catalog.Entry{Object: object, Memory: entry.Memory}
}
