package history

import (
	"cmp"
	"maps"
	"strings"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Past is a profile's versions, with the content that it sees now. It shares nothing that changes, so its blobs can be read
// while the planner goes on.
type Past struct {
	versions []wire.Version
	now      content
	// unstored has the objects of now, which need not be blobs.
	unstored map[api.Digest][]byte
}

// content is one version of a profile, and all that it referred to.
type content struct {
	profile api.Digest
	// objects has "" for one that did not exist.
	objects map[api.Key]api.Digest
	sources map[api.Digest]source
}

func newContent() content {
	return content{objects: map[api.Key]api.Digest{}, sources: map[api.Digest]source{}}
}

// source has no Blob if it was not fetched, and no label in a record from before there were any.
type source struct {
	wire.Source
	label *wire.SourceLabel
}

func (s source) name() string {
	switch {
	case s.label != nil:
		return s.label.Name
	case s.Owner != api.Key{}:
		return s.Owner.String()
	case s.Revision != "":
		return "a chart or address"
	}
	return ""
}

func (s source) revision() string {
	switch {
	case s.Blob == "":
		return "nothing fetched"
	case s.label != nil && s.label.Confidential:
		return redact.Hidden
	}
	return cmp.Or(s.Revision, string(s.Blob[:12]))
}

// PastOf has no versions for a profile that Tender does not know.
func (all *Histories) PastOf(profile api.Key) *Past {
	p := &Past{now: newContent(), unstored: map[api.Digest][]byte{}}
	if h := all.byProfile[profile]; h != nil {
		p.versions = h.Versions
	}
	rollback, reading := all.rollbackOf(profile), all.resolver.Readers(profile)[profile]
	for _, key := range reading.Objects {
		p.now.objects[key] = ""
		if seen := all.seen(rollback, key); seen != nil {
			digest := wire.Sum(seen)
			p.now.objects[key], p.unstored[digest] = digest, seen
		}
	}
	for _, id := range reading.Sources {
		pin := cmp.Or(resolve.KeptSource(rollback, id, all.pin(id)), &wire.Source{})
		p.now.sources[id] = source{*pin, new(all.resolver.Label(id))}
	}
	return p
}

func (p *Past) blob(digest api.Digest, blobs Blobs) ([]byte, error) {
	if data := p.unstored[digest]; data != nil {
		return data, nil
	}
	return blobs(digest)
}

// contents works out each version's, by undoing the steps from the last to the first.
func (p *Past) contents(blobs Blobs) ([]content, error) {
	contents := make([]content, len(p.versions))
	last := len(p.versions) - 1
	contents[last] = p.now
	for at := last - 1; at >= 0; at-- {
		var former wire.Former
		if digest := p.versions[at].Former; digest != "" {
			if err := read(blobs, digest, &former); err != nil {
				return nil, err
			}
		}
		contents[at] = contents[at+1].before(p.versions[at+1].Cause, &former)
	}
	for at := range contents {
		contents[at].profile = p.versions[at].Object
	}
	return contents, nil
}

// before undoes the step that has made a version. A change of the profile itself has recorded all that the profile
// referred to, and any other step only what it may have replaced.
func (c content) before(cause string, former *wire.Former) content {
	fetched := strings.HasPrefix(cause, causeFetched)
	edited := strings.HasSuffix(cause, causeEdited) && cause != causeSpec
	earlier := newContent()
	if fetched || edited {
		maps.Copy(earlier.objects, c.objects)
		maps.Copy(earlier.sources, c.sources)
	}
	maps.Copy(earlier.objects, former.Objects)

	recorded := map[api.Digest]source{}
	for id, pin := range former.Sources {
		recorded[id] = source{pin, c.sources[id].label}
	}
	for id, label := range former.Labels {
		recorded[id] = source{former.Sources[id], &label}
	}
	if edited {
		// A new ref or password makes another source, which has taken the place of the one that was recorded.
		replaced := byName(recorded)
		maps.DeleteFunc(earlier.sources, func(_ api.Digest, s source) bool { return replaced[s.name()] != nil })
	}
	maps.Copy(earlier.sources, recorded)
	return earlier
}
