// Package offline renders a cluster's plan with no cluster, for `tender render`. Each unit goes through the code of a
// worker's attempt, whose client talks to a model of an empty API server.
package offline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Unit is what one unit gives a cluster. It holds no secret.
type Unit struct {
	Profile api.Key
	ID      api.UnitID
	Objects []Object
	// Failure is empty for a unit that would be deployed.
	Failure string
	// Notes say what the unit leaves out, and where a real cluster may give another result.
	Notes []string
}

// Object is one object as it would be written, with its secret and varying values masked.
type Object struct {
	Content map[string]any
	// Hook says that a release has it only while the hook runs, and FolderCRD that it is from a chart's crds folder.
	Hook, FolderCRD bool
}

// Renderer shares its caches and child processes between clusters. It is safe for concurrent use.
type Renderer struct {
	content *run.Content
	extra   apis
}

// NewRenderer takes the APIs that the clusters serve beside Kubernetes's own and those that their profiles bring.
func NewRenderer(blobs blob.Source, apiVersions []string) (*Renderer, error) {
	r := &Renderer{content: run.NewContent(blobs), extra: apis{}}
	for _, text := range apiVersions {
		kind, err := parseAPI(text)
		if err != nil {
			return nil, err
		}
		r.extra.add(kind)
	}
	return r, nil
}

// Render returns the units of a plan, prerequisites first. A unit's failure is in the unit.
func (r *Renderer) Render(ctx context.Context, plan *wire.Plan, kubeVersion string) ([]Unit, error) {
	v, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return nil, err
	}
	resolved, err := r.content.Resolve(ctx, plan, schedule.Plan{})
	if err != nil {
		return nil, err
	}
	c := &cluster{content: r.content, key: plan.Cluster, version: kubeVersion, builtIn: builtInAPIs(v), extra: r.extra}
	c.list(resolved)
	// A unit may need the CRDs of one that comes after it in the plan, so the second pass has those of the first.
	for range 2 {
		for _, u := range c.units {
			c.render(ctx, u)
		}
	}
	settleConflicts(c.units)
	units := make([]Unit, len(c.units))
	for i, u := range c.units {
		units[i] = c.describe(u)
	}
	return units, ctx.Err()
}

// cluster is the rendering of one plan.
type cluster struct {
	content        *run.Content
	key            api.Key
	version        string
	builtIn, extra apis
	units          []*unit
}

type unit struct {
	schedule.Target
	// place is the unit's index among those of its cluster, and prerequisites has all that its profile waits for.
	place         int
	prerequisites map[api.Key]bool

	// given has the kinds that other units had defined when the unit was rendered. It is nil before that.
	given   apis
	defines apis
	shown   run.Shown
	failure string
	notes   []string
}

func (u *unit) note(format string, args ...any) {
	u.notes = append(u.notes, fmt.Sprintf(format, args...))
}

// follows reports whether a worker begins the unit only when another is done.
func (u *unit) follows(other *unit) bool {
	sameList := u.Profile == other.Profile && u.Unit.Feature == other.Unit.Feature
	return u.prerequisites[other.Profile] || sameList && other.place < u.place
}

func (u *unit) sharesClusterWith(other *unit) bool {
	return u.Unit.DeploymentType() == other.Unit.DeploymentType()
}

// list passes over checks and DryRuns, which leave nothing on a cluster.
func (c *cluster) list(plan schedule.Plan) {
	prerequisitesOf := map[api.Key]map[api.Key]bool{}
	for _, job := range plan.Jobs {
		prerequisites := map[api.Key]bool{}
		for _, key := range job.DependsOn {
			prerequisites[key] = true
			maps.Copy(prerequisites, prerequisitesOf[key])
		}
		prerequisitesOf[job.Profile] = prerequisites
		if job.DryRun {
			continue
		}
		revision := plan.Revision(job.Revision)
		for i := range revision.Units {
			spec := &revision.Units[i]
			if spec.Checks != nil && spec.Hold == nil {
				continue
			}
			target := schedule.Target{Key: ledger.Key{Profile: job.Profile, Unit: spec.ID}, Revision: revision, Spec: spec, View: job.View}
			c.units = append(c.units, &unit{Target: target, place: len(c.units), prerequisites: prerequisites})
		}
	}
}

// render gives a unit the CRDs of all the others, but for those that a worker writes only after it.
func (c *cluster) render(ctx context.Context, u *unit) {
	if u.Spec.Hold != nil || !u.Spec.Deploys() {
		return
	}
	given := apis{}
	for _, other := range c.units {
		if other != u && !other.follows(u) && other.sharesClusterWith(u) {
			maps.Copy(given, other.defines)
		}
	}
	if u.given != nil && maps.Equal(given, u.given) {
		return
	}
	var err error
	u.shown, err = c.content.Show(ctx, c.key, u.Target, func(ctx context.Context, crds []*kube.Object) (*kube.Client, error) {
		return kube.NewModel(ctx, emptyServer{c.version, merged(c.extra, c.builtIn, given, definedBy(crds))})
	})
	u.given, u.failure = given, ""
	if err != nil {
		u.failure = err.Error()
	}
	var objects []*kube.Object
	for _, o := range u.shown.Objects {
		objects = append(objects, o.Whole)
	}
	u.defines = definedBy(objects)
}

func merged(all ...apis) apis {
	served := apis{}
	for _, each := range all {
		maps.Copy(served, each)
	}
	return served
}

func (c *cluster) describe(u *unit) Unit {
	switch hold := u.Spec.Hold; {
	case hold == nil:
	case hold.State == api.StateProvisioned:
		u.note("%s", hold.Message)
	default:
		u.failure = strings.Replace(hold.Message, wire.MessageWithheld, wire.MessageMasked, 1)
	}
	described := Unit{Profile: u.Profile, ID: u.Unit, Failure: u.failure}
	if release := u.Spec.Release; release != nil && release.Uninstall {
		u.note("uninstalls the release")
	}
	for _, o := range u.shown.Objects {
		described.Objects = append(described.Objects, Object{Content: o.Masked.Object, Hook: o.Part == run.Hook, FolderCRD: o.Part == run.FolderCRD})
	}
	if asked := lookedUp(u.shown.Lookups); len(asked) > 0 {
		u.note("the chart's lookup found nothing here, and a cluster may have %s", strings.Join(asked, ", "))
	}
	if u.shown.DecoysRefused {
		u.note("all its values are masked, since it does not render with decoys in place of the Secrets' values")
	}
	for _, kind := range c.unservedKinds(u) {
		u.note("neither Kubernetes %s nor a profile defines %s in %s; the cluster must serve it, or the unit fails there", c.version, kind.Kind, kind.GroupVersion())
	}
	described.Notes = u.notes
	return described
}

// lookedUp leaves out a look at a group's kinds, unless the lookup has got no further.
func lookedUp(paths []string) (asked []string) {
	for _, path := range paths {
		if !slices.ContainsFunc(paths, func(other string) bool { return strings.HasPrefix(other, path+"/") && isDiscovery(path) }) {
			asked = append(asked, path)
		}
	}
	slices.Sort(asked)
	return slices.Compact(asked)
}

func isDiscovery(path string) bool {
	_, rest := splitPath(path)
	return len(rest) == 0
}

func (c *cluster) unservedKinds(u *unit) (kinds []schema.GroupVersionKind) {
	served := merged(c.extra, c.builtIn, u.given, u.defines)
	for _, o := range u.shown.Objects {
		kind := o.Masked.GroupVersionKind()
		_, known := served[kind]
		_, groupKnown := served[kind.GroupVersion().WithKind("")]
		if !known && !groupKnown {
			kinds = append(kinds, kind)
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(kinds)
}
