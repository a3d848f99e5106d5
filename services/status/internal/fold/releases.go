package fold

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"unique"

	"github.com/Masterminds/semver/v3"

	"github.com/tenderfleet/tender/internal/chartversion"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// listing is a wire.ChartListing with its versions parsed.
type listing struct {
	*wire.ChartListing
	versions []*semver.Version
}

// ChartListing takes in what a repository has said of a chart.
func (d *Desired) ChartListing(stored *wire.ChartListing) {
	chart, owner := stored.Chart, stored.Chart.Tenant
	chart.Tenant = api.Tenant{}
	if stored.Gone {
		delete(d.listings[chart], owner)
		if len(d.listings[chart]) == 0 {
			delete(d.listings, chart)
		}
		return
	}
	l := listing{ChartListing: stored}
	for _, text := range stored.Versions {
		if version := chartversion.Parse(text); version != nil {
			l.versions = append(l.versions, version)
		}
	}
	if d.listings[chart] == nil {
		d.listings[chart] = map[api.Tenant]listing{}
	}
	d.listings[chart][owner] = l
}

// listingOf gives a tenant only its own. The platform gets its own too, or the first tenant's of a chart that only tenants use.
func (d *Desired) listingOf(chart wire.ChartID) (l listing, listed bool) {
	byOwner := d.listings[chart]
	if l, listed = byOwner[d.asker]; listed || len(byOwner) == 0 || !d.asker.IsZero() {
		return l, listed
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(byOwner)), func(a, b api.Tenant) int { return cmp.Compare(a.String(), b.String()) })
	return byOwner[first], true
}

// Release is a Helm release that has a deployed revision.
type Release struct {
	// Outcome is shared with like clusters, and has nothing that is one cluster's own.
	Outcome *wire.Outcome
	// Wanted is nil if the cluster's plan does not have the release.
	Wanted *wire.Release
}

// Runs reports whether an outcome is that of a release with a deployed revision.
func Runs(o *wire.Outcome) bool {
	return o != nil && o.Release != nil && slices.ContainsFunc(o.Objects, wire.OwnedObject.IsRelease)
}

// ReleaseWalker yields the releases of one cluster after another. It remembers where the last cluster had each, which
// spares like clusters nearly all look-ups. It is good for one question.
type ReleaseWalker struct {
	fleet *Fleet
	last  []walked
}

// walked is a release, with the position and the revision of its job.
type walked struct {
	Release
	at       int
	revision api.Digest
}

// WalkReleases begins a walk.
func (f *Fleet) WalkReleases() *ReleaseWalker { return &ReleaseWalker{fleet: f} }

// On yields the releases of a stored cluster, in the order of profile and unit.
func (w *ReleaseWalker) On(c *Cluster) iter.Seq[Release] {
	return func(yield func(Release) bool) {
		incarnation := unique.Make(c.Object.UID)
		for i := range c.outcomes.packed {
			if i == len(w.last) {
				w.last = append(w.last, walked{})
			}
			o, last := c.outcomes.packed[i].common, &w.last[i]
			if c.outcomes.packed[i].incarnation != incarnation || o != last.Outcome && !Runs(o) {
				continue
			}
			if last.fits(c, o) {
				last.Outcome = o
			} else {
				*last = w.fleet.walk(c, o)
			}
			if !yield(last.Release) {
				return
			}
		}
	}
}

// fits reports whether a cluster's plan wants the same of an outcome's release.
func (w *walked) fits(c *Cluster, o *wire.Outcome) bool {
	if w.Wanted == nil || w.at >= len(c.Cells) || o != w.Outcome && o.Unit != w.Outcome.Unit {
		return false
	}
	job := &c.Plan.Jobs[w.at]
	return job.Revision == w.revision && job.Profile == o.Profile
}

// ReleaseOf finds what the cluster's plan wants of an outcome's release.
func (f *Fleet) ReleaseOf(c *Cluster, o *wire.Outcome) Release { return f.walk(c, o).Release }

func (f *Fleet) walk(c *Cluster, o *wire.Outcome) walked {
	if at, planned := c.Position(o.Profile); planned {
		digest := c.Cells[at].Job.Revision
		if revision := f.Revision(digest); revision != nil {
			for i := range revision.Units {
				if revision.Units[i].ID == o.Unit {
					return walked{Release{o, revision.Units[i].Release}, at, digest}
				}
			}
		}
	}
	return walked{Release: Release{Outcome: o}}
}

// Origin says where the chart that runs came from, and is zero if that is not known. Its version may be another.
func (r Release) Origin() contract.ChartOrigin {
	running := r.Outcome.Release
	// A unit does not run again if only its chart's address changes, so the record may have an earlier address.
	if r.Wanted != nil && running.Chart != "" && running.Chart == r.Wanted.Chart {
		return r.Wanted.Origin
	}
	if running.Origin != nil {
		return *running.Origin
	}
	// Somebody else has deployed the revision, or an earlier release of Tender has.
	if r.Wanted != nil {
		if id := wire.ChartIDOf(r.Wanted.Origin); running.Name == "" || running.Name == id.Name || id.Hidden() || id.InFolder() {
			return r.Wanted.Origin
		}
	}
	return contract.ChartOrigin{}
}

// RunsAs reports whether two releases surely have the same Chart. It is far quicker than that.
func (r Release) RunsAs(other Release) bool {
	if r == other {
		return true
	}
	a, b := r.Outcome.Release, other.Outcome.Release
	sameRecord := a.Chart == b.Chart && a.Origin == b.Origin && a.Name == b.Name && a.Version == b.Version && a.AppVersion == b.AppVersion
	if r.Wanted == other.Wanted || r.Wanted == nil || other.Wanted == nil {
		return sameRecord && r.Wanted == other.Wanted
	}
	return sameRecord && r.Wanted.Chart == other.Wanted.Chart && r.Wanted.Origin == other.Wanted.Origin
}

// Chart is a version of a chart, as viewers may see it.
type Chart struct {
	wire.ChartID
	Version, AppVersion string
}

// Chart is the one that runs.
func (r Release) Chart() Chart {
	running, origin := r.Outcome.Release, r.Origin()
	chart := Chart{ChartID: wire.ChartIDOf(origin), Version: running.Version, AppVersion: running.AppVersion}
	switch {
	case chart.Name != "":
	case chart.Hidden():
		chart.Name = redact.Hidden
	case chart.InFolder():
		chart.Name = cmp.Or(running.Name, path.Base(chart.Repository))
	default:
		chart.Name = running.Name
	}
	if origin.Version == redact.Hidden {
		chart.Version = redact.Hidden
	}
	if chart.Name == redact.Hidden || chart.Version == redact.Hidden {
		chart.AppVersion = "" // It would tell what is hidden.
	}
	return chart
}

// Newest adds to a chart what its repository has said.
func (d *Desired) Newest(chart Chart) contract.RunningChart {
	shown := contract.RunningChart{
		Chart: chart.Name, Repository: chart.Repository, Version: chart.Version, AppVersion: chart.AppVersion, VersionState: contract.VersionUnknown,
	}
	running := chartversion.Parse(chart.Version)
	l, listed := d.listingOf(chart.ChartID)
	switch {
	case chart.Hidden() || chart.Version == redact.Hidden:
		shown.Message = "the chart's name, version or repository comes from a Secret"
	case chart.InFolder():
		shown.Message = "the chart is a folder of a source, and has no list of versions"
	case chart.Repository == "":
		shown.Message = "no profile says where the chart comes from"
	case running == nil:
		shown.Message = "the version is not a semantic one"
	case !listed:
		shown.Message = "the repository has not been checked"
	default:
		l.compare(running, &shown)
	}
	return shown
}

// compare goes on calling a version outdated after a failed check, but calls none up to date.
func (l listing) compare(running *semver.Version, shown *contract.RunningChart) {
	if l.Failure != "" {
		shown.Message = "the last check has failed: " + l.Failure
	} else if len(l.versions) == 0 {
		shown.Message = "the repository lists no semantic version"
	}
	newest, patch := chartversion.Newest(running, l.versions)
	switch {
	case newest != running:
		shown.VersionState = contract.VersionOutdated
	case shown.Message == "":
		shown.VersionState = contract.VersionUpToDate
	default:
		return
	}
	shown.NewestVersion, shown.NewestPatch, shown.CheckedTime = newest.Original(), patch.Original(), l.Listed
}

// release returns a copy that shares its texts with other clusters' copies, and has nothing that only workers read.
func (p *pools) release(state *wire.ReleaseState) *wire.ReleaseState {
	shared := *state
	shared.Options = ""
	shared.Chart, shared.Name, shared.Version = pooled(p, state.Chart), p.text(state.Name), p.text(state.Version)
	shared.AppVersion, shared.Icon = p.text(state.AppVersion), p.text(state.Icon)
	if state.Origin != nil {
		shared.Origin = p.origins[*state.Origin]
		if shared.Origin == nil {
			shared.Origin = p.origins.put(*state.Origin, state.Origin)
		}
	}
	return &shared
}
