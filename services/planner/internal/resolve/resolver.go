// Package resolve turns a profile into a revision: its references looked up, and its content pinned by digest.
// It does no I/O. What it needs fetched or stored, it lists for its caller.
package resolve

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Result is a profile as one cluster gets it.
type Result struct {
	Revision api.Digest
	// Templated says that some unit is rendered with the cluster's view.
	Templated bool
	// Complete says that no unit is on hold.
	Complete bool
	// Local says that some unit is for the management cluster.
	Local bool
}

// Pins gives what has been fetched.
type Pins interface {
	// Want gives the last fetch of a source, or nil if there has been none, and so learns which sources are wanted.
	Want(Want) *wire.Source
	// Tree gives the files of a fetch.
	Tree(api.Digest) (archive.Tree, error)
}

// Resolver remembers each result with what it was made from, so that a change costs only what it touches. A result
// that did not look at its cluster serves the whole fleet.
type Resolver struct {
	// Decryption must be set before the first result. Without it, what is encrypted stays so, and the workers refuse it.
	Decryption *Decryption

	stored *catalog.Catalog
	pins   Pins
	// review is nil unless the results are for a reviewer's plan.
	review *Review

	results map[scope]*memo
	readers map[api.Key]map[*memo]bool
	usages  map[api.Key]*Usage
	// unswept has the usages that were begun since the last Sweep, and idle the results that may have lost their last cluster.
	unswept []*Usage
	idle    []*memo
	content map[api.Key]api.Digest
	blobs   map[api.Digest][]byte
	// labels has one for each SourceKey in readers.
	labels map[api.Key]wire.SourceLabel
	// needs counts the results that read each object of the management cluster.
	needs        map[api.Key]int
	needsChanged bool
	// templates has the needs of each EventTrigger and EventRecord.
	templates map[api.Key]*memo
	// firstReads has the content that each revision of a promotion is to gain.
	firstReads map[api.Key]*wire.Pins
	sopsKeys   sopsKeys
	// shares has those of the tenants that were asked about since a RoleRequest last changed.
	shares map[api.Tenant]tenancy.Share
}

// scope is the clusters that a result holds for: all, those of a namespace, or one. It may also hold in only one mode.
type scope struct {
	profile   api.Key
	namespace string
	cluster   api.Key
	mode      mode
}

// mode is how a cluster is served.
type mode uint8

const (
	anyMode mode = iota
	pushMode
	pullMode
)

func modeOf(cluster *api.Cluster) mode {
	if cluster.Spec.PullMode {
		return pullMode
	}
	return pushMode
}

func (m mode) covers(cluster *api.Cluster) bool { return m == anyMode || m == modeOf(cluster) }

type memo struct {
	Result
	scope scope
	reads []api.Key
	needs []api.Key
	files []fileRead
	// users counts how often each usage lists the memo.
	users     map[*Usage]int
	forgotten bool
	// promoted says that the result is a promotion's. One that no cluster gets has a survey in place of users.
	promoted bool
	survey   *Survey
}

// New returns a resolver over a catalog. The caller tells it of each change with Invalidate.
func New(stored *catalog.Catalog, pins Pins) *Resolver {
	r := &Resolver{
		stored: stored, pins: pins, templates: map[api.Key]*memo{}, firstReads: map[api.Key]*wire.Pins{},
		results: map[scope]*memo{}, readers: map[api.Key]map[*memo]bool{}, usages: map[api.Key]*Usage{},
		content: map[api.Key]api.Digest{}, blobs: map[api.Digest][]byte{}, needs: map[api.Key]int{}, needsChanged: true,
		labels: map[api.Key]wire.SourceLabel{}, shares: map[api.Tenant]tenancy.Share{},
	}
	for key := range stored.All(api.KindEventTrigger, api.KindEventRecord) {
		r.followTemplates(key)
	}
	return r
}

func (r *Resolver) memoOf(profile api.Key, spec *api.ProfileSpec, cluster *api.Cluster) *memo {
	m := r.lookUp(profile, cluster)
	if m == nil {
		m = newResolution(r, profile, spec, cluster).run()
		r.remember(m)
	}
	return m
}

func (r *Resolver) remember(m *memo) {
	r.results[m.scope] = m
	r.countNeeds(m, 1)
	for _, key := range m.reads {
		if r.readers[key] == nil {
			r.readers[key] = map[*memo]bool{}
		}
		r.readers[key][m] = true
	}
}

func (r *Resolver) lookUp(profile api.Key, cluster *api.Cluster) *memo {
	for _, s := range [...]scope{{}, {namespace: cluster.Namespace}, {namespace: cluster.Namespace, cluster: api.KeyOf(cluster)}} {
		for _, s.mode = range [...]mode{anyMode, modeOf(cluster)} {
			s.profile = profile
			if m := r.results[s]; m != nil {
				return m
			}
		}
	}
	return nil
}

// Invalidate forgets what was made from an object or a SourceKey, and adds the clusters that used it to dirty.
func (r *Resolver) Invalidate(key api.Key, dirty map[api.Key]bool) {
	delete(r.content, key)
	r.invalidateAccess(key, dirty)
	r.followTemplates(key)
	for m := range r.readers[key] {
		m.addClusters(dirty)
		r.forget(m)
	}
	if r.sopsKeys.changeWith(r.stored, key) {
		r.Invalidate(anySOPSKey, dirty)
	}
}

// InUse reports whether any result was made from an object or a SourceKey.
func (r *Resolver) InUse(key api.Key) bool { return len(r.readers[key]) > 0 }

func (r *Resolver) forget(m *memo) {
	m.forgotten, m.users = true, nil
	if m.survey != nil {
		m.survey.forget(m)
	}
	if r.results[m.scope] == m {
		delete(r.results, m.scope)
		r.countNeeds(m, -1)
	}
	for _, key := range m.reads {
		delete(r.readers[key], m)
		if len(r.readers[key]) == 0 {
			delete(r.readers, key)
			delete(r.labels, key)
		}
	}
}

// TakeBlobs returns the content that results have named since the last call. It must be stored before they are used.
func (r *Resolver) TakeBlobs() map[api.Digest][]byte {
	taken := r.blobs
	r.blobs = map[api.Digest][]byte{}
	return taken
}

// Remembered lists the content and the revisions that later results may name without handing them over again.
func (r *Resolver) Remembered() (content, revisions []api.Digest) {
	for _, m := range r.results {
		revisions = append(revisions, m.Revision)
	}
	return slices.Collect(maps.Values(r.content)), revisions
}

func (r *Resolver) blob(data []byte) api.Digest {
	digest := wire.Sum(data)
	r.blobs[digest] = data
	return digest
}
