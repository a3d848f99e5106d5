// Package classifiers puts the labels of Classifiers and ManagementClusterClassifiers on clusters. It does no I/O, and
// time is an input.
//
// Each cluster stores its verdicts and the owners of its labels. A draft has the clusters that it bears on judged again
// (derive.go, judge.go). A verdict follows the cluster's answer unless it flaps (flap.go), and the verdicts decide who
// owns each label (owners.go).
package classifiers

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Classifiers knows which verdicts wait for a time: the end of a stop, or of a hand-over.
type Classifiers struct {
	stored *catalog.Catalog
	fleet  *state.Fleet
	// ends has when the first wait of each cluster ends, and next is no later than any of them.
	ends map[api.Key]time.Time
	next time.Time
}

// New reads the stored clusters. The caller passes each later change on to Touch.
func New(stored *catalog.Catalog, fleet *state.Fleet) *Classifiers {
	c := &Classifiers{stored: stored, fleet: fleet, ends: map[api.Key]time.Time{}}
	for key := range stored.Clusters() {
		c.Touch(key)
	}
	return c
}

// Touch notes that stored objects have changed.
func (c *Classifiers) Touch(keys ...api.Key) {
	for _, key := range keys {
		if key.Kind.IsCluster() {
			c.track(key, time.Time{})
		}
	}
}

// track notes the first wait of a cluster that ends after a time.
func (c *Classifiers) track(cluster api.Key, after time.Time) {
	delete(c.ends, cluster)
	entry := c.stored.Get(cluster)
	if entry == nil {
		return
	}
	for _, verdict := range entry.Classified.Verdicts {
		if until := endOf(verdict); until.After(after) {
			c.ends[cluster], c.next = clock.Sooner(c.ends[cluster], until), clock.Sooner(c.next, until)
		}
	}
}

func endOf(verdict wire.Classification) time.Time {
	return clock.Sooner(verdict.Flap.Until, verdict.HandsOver)
}

// NextDeadline is when Review is due. It may be zero.
func (c *Classifiers) NextDeadline() time.Time { return c.next }

// Review has the draft look again at each wait whose time is over. If the answer is not known now, that wait ends when it is.
func (c *Classifiers) Review(d *change.Draft) {
	now := d.Time()
	if c.next.IsZero() || now.Before(c.next) {
		return
	}
	c.next = time.Time{}
	for _, cluster := range state.Sorted(c.ends) {
		for classifier, verdict := range c.stored.Get(cluster).Classified.Verdicts {
			if isOver(endOf(verdict), now) {
				d.Learn(change.Observed{Cluster: cluster, Observer: classifier})
			}
		}
		c.track(cluster, now)
	}
}

// Retry has the classifiers follow their answers again that are stopped or orphaned on a cluster of the scope. A scope
// with a profile covers those whose labels the profile selects on.
func Retry(d *change.Draft, scope api.Scope) {
	covered := map[api.Key]bool{}
	profile := d.Stored().Get(scope.Profile)
	for _, classifier := range catalog.Classifiers(d.Stored()) {
		covered[classifier.Key] = scope.Profile == api.Key{} || profile != nil && scope.Profile.Kind.IsProfile() && classifier.Reads(catalog.NewProfile(profile).Selector)
	}
	started := map[api.Key]bool{}
	var clusters []*catalog.Entry
	for key, entry := range d.Stored().Clusters() {
		var next *catalog.Entry
		for classifier, verdict := range entry.Classified.Verdicts {
			if !verdict.Flap.IsStopped() && !verdict.Orphaned || !covered[classifier] || !scope.Covers(scope.Profile, key) {
				continue
			}
			if next == nil {
				next = editable(entry)
				clusters = append(clusters, next)
			}
			verdict.Flap, verdict.NamedIn, verdict.Orphaned = wire.Flap{}, "", false
			next.Classified.Verdicts[classifier], started[classifier] = verdict, true
		}
	}
	slices.SortFunc(clusters, func(a, b *catalog.Entry) int { return api.KeyOf(a.Object).Compare(api.KeyOf(b.Object)) })
	d.PutClusters(clusters)
	for _, classifier := range state.Sorted(started) {
		d.Report(classifier, contract.Retried)
	}
}

// editable copies a cluster's entry so far that its verdicts and labels may be edited.
func editable(entry *catalog.Entry) *catalog.Entry {
	cluster := *entry.Object.(*api.Cluster)
	cluster.Labels = copyOf(cluster.Labels)
	next := &catalog.Entry{Object: &cluster, Memory: entry.Memory}
	next.Classified = wire.Classified{Verdicts: copyOf(entry.Classified.Verdicts), Owners: maps.Clone(entry.Classified.Owners)}
	return next
}

// copyOf never returns nil.
func copyOf[K comparable, V any](original map[K]V) map[K]V {
	copied := make(map[K]V, len(original))
	maps.Copy(copied, original)
	return copied
}
