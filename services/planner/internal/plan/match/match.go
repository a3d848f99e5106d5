// Package match says which profiles a cluster gets, and what is paused.
package match

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Profiles has the stored profiles and pauses, parsed.
type Profiles struct {
	stored *catalog.Catalog
	byKey  map[api.Key]*catalog.Profile
	// thawed has the profiles that go by their selectors and references. Keeping has those that lose no cluster: the
	// frozen ones, and those that name a set which does not exist.
	thawed  index
	keeping map[api.Key]*catalog.Profile
	// pauses gives each paused scope the reason that status shows.
	pauses map[api.Scope]string
	// pausedBy has the tenant of each pause that is not the platform's.
	pausedBy map[api.Scope]api.Tenant
	// shares has those that were asked for since a RoleRequest last changed.
	shares map[api.Tenant]tenancy.Share
	// refused has the notes of the bridge's profiles that could not be stored.
	refused     []wire.Note
	classifiers []*catalog.Classifier
}

// New reads the catalog. The caller passes each later change on to the Update methods.
func New(stored *catalog.Catalog) *Profiles {
	m := &Profiles{stored: stored, byKey: map[api.Key]*catalog.Profile{}, thawed: newIndex(), keeping: map[api.Key]*catalog.Profile{}}
	m.shares = map[api.Tenant]tenancy.Share{}
	for key := range stored.All(api.KindClusterProfile, api.KindProfile) {
		m.read(key)
	}
	m.UpdatePauses()
	m.UpdateRefused()
	m.UpdateClassifiers()
	return m
}

// UpdateClassifiers reads the classifiers again.
func (m *Profiles) UpdateClassifiers() { m.classifiers = catalog.Classifiers(m.stored) }

// Get returns nil for a profile that is not stored.
func (m *Profiles) Get(key api.Key) *catalog.Profile { return m.byKey[key] }

// read returns nil for a profile that is deleted.
func (m *Profiles) read(key api.Key) *catalog.Profile {
	delete(m.byKey, key)
	delete(m.keeping, key)
	m.thawed.remove(key)
	entry := m.stored.Get(key)
	if entry == nil {
		return nil
	}
	p := catalog.NewProfile(entry).WithSets(m.stored)
	m.byKey[key] = p
	if p.Frozen || len(p.Sets.Missing) > 0 {
		m.keeping[key] = p
	}
	if !p.Frozen {
		m.thawed.add(p)
	}
	return p
}

// Update reads some profiles again, each named once, and returns the clusters that any of them matches now.
func (m *Profiles) Update(keys ...api.Key) (clusters []api.Key) {
	edited, selects := newIndex(), false
	for _, key := range keys {
		if p := m.read(key); p != nil {
			edited.add(p)
			_, hasSelector := p.Selector.Requirements()
			selects = selects || hasSelector
		}
	}
	test := func(cluster api.Key, entry *catalog.Entry) {
		edited.matching(cluster, entry.Object, func(*catalog.Profile) bool {
			clusters = append(clusters, cluster)
			return false
		})
	}
	if selects {
		for cluster, entry := range m.stored.Clusters() {
			test(cluster, entry)
		}
		return clusters
	}
	for named := range edited.byHook {
		if catalog.Lookup[*api.Cluster](m.stored, named.cluster) != nil {
			test(named.cluster, m.stored.Get(named.cluster))
		}
	}
	return clusters
}

// For yields the profiles that a cluster gets in their own right, each with whether that is only as a DryRun, and some
// of them twice. A frozen profile keeps the clusters that it had, whatever their labels, and gains none. A profile
// with a missing set keeps them too, and may gain more. So does a profile whose selector reads a label on which a
// classifier has yet to decide.
func (m *Profiles) For(cluster *api.Cluster, last []wire.Job) iter.Seq2[*catalog.Profile, bool] {
	return func(yield func(*catalog.Profile, bool) bool) {
		key := api.KeyOf(cluster)
		entry := m.stored.Get(key)
		unjudged := catalog.Unjudged(m.classifiers, entry)
		for i := range last {
			job := &last[i]
			p := m.keeping[job.Profile]
			if unjudged != nil && m.awaitsVerdict(job.Profile, entry, unjudged) {
				p = m.byKey[job.Profile]
			}
			// A DryRun that does not match was only pulled in by another profile's DryRun.
			if p != nil && !job.IsLeaving() && !yield(p, job.DryRun && !p.Matches(key, cluster)) {
				return
			}
		}
		m.thawed.matching(key, cluster, func(p *catalog.Profile) bool { return !m.mayHave(p, cluster, last) || yield(p, false) })
	}
}

func (m *Profiles) awaitsVerdict(profile api.Key, cluster *catalog.Entry, unjudged []*catalog.Classifier) bool {
	p := m.byKey[profile]
	return p != nil && p.AwaitsVerdict(cluster, unjudged)
}

// UpdateRefused reads the bridge's refused profiles again, and reports whether they have changed.
func (m *Profiles) UpdateRefused() bool {
	before := m.refused
	m.refused = nil
	for _, note := range m.stored.Notes() {
		if note.Refused && note.Key.Kind.IsProfile() {
			m.refused = append(m.refused, wire.Note{Key: note.Key, Releases: note.Releases})
		}
	}
	return !reflect.DeepEqual(before, m.refused)
}

// Refused lists the bridge's refused profiles that could have matched a cluster.
func (m *Profiles) Refused(cluster api.Key) (refused []wire.Note) {
	for _, note := range m.refused {
		if note.Key.Namespace == "" || note.Key.Namespace == cluster.Namespace {
			refused = append(refused, note)
		}
	}
	return refused
}

// UpdatePauses reads the pauses again, and returns the scopes in which a pause has begun, ended or changed its reason.
func (m *Profiles) UpdatePauses() (changed []api.Scope) {
	before := m.pauses
	m.pauses, m.pausedBy = map[api.Scope]string{}, map[api.Scope]api.Tenant{}
	for _, entry := range m.stored.All(api.KindPause) {
		spec := entry.Object.(*api.Pause).Spec
		reason := spec.String() + " is paused by " + spec.By
		if spec.Reason != "" {
			reason += ": " + spec.Reason
		}
		m.pauses[spec.Scope], m.pausedBy[spec.Scope] = reason, api.TenantOf(entry.Object)
		if before[spec.Scope] != reason {
			changed = append(changed, spec.Scope)
		}
		delete(before, spec.Scope)
	}
	return slices.AppendSeq(changed, maps.Keys(before))
}

// ClusterPause is the reason why a cluster takes no work, or "".
func (m *Profiles) ClusterPause(cluster *api.Cluster, windowOpen bool) string {
	if _, annotated := cluster.Annotations[api.AnnotationPaused]; cluster.Spec.Paused || annotated {
		return "Cluster is paused"
	}
	reason := cmp.Or(m.pauses[api.Scope{}], m.pauses[api.Scope{Cluster: api.KeyOf(cluster)}])
	if reason == "" && !windowOpen {
		return "Cluster is paused until its active window opens"
	}
	return reason
}

// JobPause is the reason why a profile does nothing on a cluster, or "".
func (m *Profiles) JobPause(profile api.Key, owner api.Tenant, cluster api.Key) string {
	if p := m.byKey[profile]; p != nil && p.Paused {
		return string(profile.Kind) + " is paused"
	}
	reason := cmp.Or(m.pauseFor(owner, api.Scope{Profile: profile}), m.pauseFor(owner, api.Scope{Profile: profile, Cluster: cluster}))
	if reason != "" || m.stored.Count(api.KindClusterSummary) == 0 {
		return reason
	}
	if summary := m.stored.Get(catalog.SummaryKey(profile, cluster)); summary != nil {
		if _, paused := summary.Object.GetAnnotations()[api.AnnotationPaused]; paused {
			return "ClusterSummary is paused"
		}
	}
	return ""
}

// pauseFor passes over a tenant's pause that has outlived its profile, whose name another owner has taken since.
func (m *Profiles) pauseFor(owner api.Tenant, scope api.Scope) string {
	reason := m.pauses[scope]
	if reason == "" || m.pausedBy[scope].IsZero() || m.pausedBy[scope] == owner {
		return reason
	}
	return ""
}
