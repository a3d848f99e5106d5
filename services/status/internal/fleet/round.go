package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Round is some notices, and the record of having told them.
type Round struct {
	// Letters have no ID yet.
	Letters []wire.Letter
	// Told has the partitions that have changed. Nobody edits them.
	Told map[int]wire.Told
}

// draft is a round in the making. One that covers the fleet takes too long to keep queries waiting.
type draft struct {
	topics  []topic
	stories map[topic]*story
	// clusters are those that are yet to be heard, in order.
	clusters []*member
	told     map[int]wire.Told
}

// Tell works on the notices that are due, until it has looked at about so many pairs. Once it is done it returns
// them, and counts them as told. The fleet must be assessed before each call.
func (f *Fleet) Tell(pairs int, now time.Time) (round Round, done bool) {
	h := f.herald
	if h.draft == nil {
		h.draft = f.newDraft(now)
	}
	d := h.draft
	for ; len(d.clusters) > 0; d.clusters = d.clusters[1:] {
		if pairs <= 0 {
			return round, false
		}
		f.hear(d, d.clusters[0])
		pairs -= len(d.clusters[0].cells) + 1
	}
	h.draft, round.Told = nil, d.told
	for _, t := range d.topics {
		if s := d.stories[t]; s.affected.ClusterCount > 0 {
			round.Letters = append(round.Letters, s.letter(t, now))
			if t.kind == contract.TypeProfileReady {
				h.rolling[t.profile] = true
			}
		}
	}
	round.Letters = append(round.Letters, f.completions(now)...)
	if len(round.Told) > 0 {
		f.record(round.Told)
	}
	return round, true
}

func (f *Fleet) newDraft(now time.Time) *draft {
	d := &draft{topics: f.dueTopics(now), stories: map[topic]*story{}, told: map[int]wire.Told{}}
	clusters := set{}
	for _, t := range d.topics {
		maps.Copy(clusters, f.herald.batches[t].clusters)
		delete(f.herald.batches, t)
		d.stories[t] = newStory()
	}
	d.clusters = slices.SortedFunc(maps.Keys(clusters), byName)
	return d
}

func (f *Fleet) hear(d *draft, m *member) {
	items := slices.DeleteFunc(f.news(m), func(it item) bool { return d.stories[it.topic] == nil })
	if len(items) == 0 {
		return
	}
	for _, it := range items {
		d.stories[it.topic].add(m, it)
	}
	f.herald.told[m.key] = f.afterTelling(m, items)
	d.told[wire.Partition(m.key)] = wire.Told{Clusters: map[api.Key]*wire.ToldCluster{}}
}

// completions tells of the rolling profiles that have come to their end.
func (f *Fleet) completions(now time.Time) (letters []wire.Letter) {
	h := f.herald
	// Until a change is planned, some clusters may have its plan while the others still look ready without.
	if f.planned < f.Stored() {
		return nil
	}
	for _, key := range f.Rolling() {
		r := f.reachOrNone(key)
		ready := r.tally.counts(pairsIn).Provisioned
		if h.batches[topic{kind: contract.TypeProfileReady, profile: key}] != nil || ready < r.tally.get(wantedPairs) {
			continue
		}
		delete(h.rolling, key)
		if ready > 0 {
			letters = append(letters, f.completion(r, ready).letter(topic{kind: contract.TypeProfileCompleted, profile: key}, now))
		}
	}
	return letters
}

func (f *Fleet) completion(r *reach, ready int) *story {
	s := newStory()
	for _, m := range first(f, contract.MostNamed+len(r.positions)-ready, r.positions) {
		if c := &m.cells[r.positions[m]]; c.state == api.StateProvisioned {
			s.add(m, item{job: c.job})
		}
	}
	s.affected.ClusterCount = ready
	newest := slices.Max(slices.Collect(maps.Keys(r.changes)))
	for m, at := range r.positions {
		if s.newest.Change == newest {
			break
		}
		if job := m.cells[at].job; job.Change == newest {
			s.newest = job
		}
	}
	return s
}

// record fills the changed partitions, and leaves out the clusters that are gone.
func (f *Fleet) record(partitions map[int]wire.Told) {
	for key, told := range f.herald.told {
		if m := f.clusters[key]; m == nil || m.object == nil {
			delete(f.herald.told, key)
		} else if partition, changed := partitions[wire.Partition(key)]; changed {
			partition.Clusters[key] = told
		}
	}
}
