package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Varying stands for a value that comes from a random or clock function.
const Varying = "(varies)"

// Part says how an object belongs to its unit.
type Part int

// The parts. Only a release has other than owned objects.
const (
	Owned Part = iota
	// FolderCRD is from a crds folder of the chart.
	FolderCRD
	Hook
)

// Model returns a client of a cluster that is empty, but for some more CRDs.
type Model func(ctx context.Context, crds []*kube.Object) (*kube.Client, error)

// Shown is a unit's first deployment, as anybody may see it.
type Shown struct {
	Objects []ShownObject
	// Lookups are the paths that the chart has asked the cluster for.
	Lookups []string
	// DecoysRefused says that the unit does not render with decoys for its Secrets, so that all its values are masked.
	DecoysRefused bool
}

// ShownObject is one object of a unit.
type ShownObject struct {
	Part Part
	// Masked lacks Tender's marks, the values of Secrets, what is made from those, and what varies.
	Masked *kube.Object
	// Whole may hold secrets.
	Whole *kube.Object
}

// Show renders a unit for a cluster that has nothing of it yet. Equal inputs give an equal result. Its error holds no secret.
func (c *Content) Show(ctx context.Context, cluster api.Key, t schedule.Target, model Model) (shown Shown, err error) {
	u := &unit{Target: t, cluster: cluster, content: c, before: &wire.Outcome{}, draw: template.FirstDraw}
	s := newScreen(u, nil)
	err = s.guard(ctx, func(ctx context.Context) error {
		first := u.sample(ctx, model)
		public := first
		if u.secrets.MayBeQuoted() {
			public = u.resample(ctx, model, template.FirstDraw, true)
			s.decoy = public.asDecoy(u)
		}
		if first.err != nil {
			shown.Lookups = public.lookups
			return first.err
		}
		shown = Shown{Objects: first.objects, Lookups: public.lookups, DecoysRefused: public.err != nil}
		if first.varies || u.Spec.Templated || u.Spec.Manifests != nil && u.Spec.Manifests.Kustomization != nil {
			maskBy(shown.Objects, u.resample(ctx, model, template.SecondDraw, false), Varying)
		}
		if u.secrets.MayBeQuoted() {
			maskBy(shown.Objects, public, redact.Hidden)
		}
		for _, o := range shown.Objects {
			maskSecret(o)
		}
		return nil
	})
	if err != nil {
		// Nothing is stored that an admin could ask for.
		err = errors.New(strings.Replace(err.Error(), wire.MessageWithheld, wire.MessageMasked, 1))
	}
	return shown, err
}

// sample is one rendering of a unit.
type sample struct {
	objects []ShownObject
	values  map[string]any
	lookups []string
	varies  bool
	err     error
}

func (u *unit) resample(ctx context.Context, model Model, draw template.Draw, decoys bool) *sample {
	again := *u
	again.draw, again.secrets = draw, render.Secrets{Decoys: decoys}
	return again.sample(ctx, model)
}

func (u *unit) sample(ctx context.Context, model Model) *sample {
	s := &sample{}
	s.err = fault.Guard(func() (err error) {
		if u.client, err = model(ctx, nil); err != nil {
			return err
		}
		if u.isHelm() {
			return s.addRelease(ctx, u, model)
		}
		objects, err := u.manifests(ctx)
		s.add(Owned, objects)
		return err
	})
	return s
}

func (s *sample) addRelease(ctx context.Context, u *unit, model Model) error {
	release, err := u.wantedRelease(ctx, nil)
	if err != nil {
		return err
	}
	s.values = release.Values
	release.OnLookup = func(path string) { s.lookups = append(s.lookups, path) }
	crds, err := release.CRDs(ctx)
	if err != nil {
		return err
	}
	if release.Cluster, err = model(ctx, crds); err != nil {
		return err
	}
	out, err := release.Output(ctx)
	if err != nil {
		return err
	}
	s.varies = out.Varies
	s.add(FolderCRD, crds)
	s.add(Owned, out.Objects)
	s.add(Hook, out.Hooks)
	return nil
}

func (s *sample) add(part Part, objects []*kube.Object) {
	for _, o := range objects {
		s.objects = append(s.objects, ShownObject{Part: part, Whole: o, Masked: apply.WithoutMarks(o)})
	}
}

// asDecoy tells the screen what a sample with decoys has found.
func (s *sample) asDecoy(u *unit) *decoy {
	d := &decoy{values: s.values, objects: map[api.ObjectID]*kube.Object{}, err: s.err}
	for _, o := range s.objects {
		d.add(o.Whole)
	}
	d.learn(nil)
	d.known.Objects[u.releaseObject().ObjectID] = true
	return d
}

// maskBy masks all that another sample does not have too.
func maskBy(objects []ShownObject, other *sample, placeholder string) {
	ids := map[api.ObjectID]bool{}
	for _, o := range objects {
		ids[kube.IDOf(o.Whole)] = true
	}
	taken := make([]bool, len(other.objects))
	for i, o := range objects {
		id, counterpart := kube.IDOf(o.Whole), map[string]any{
			"apiVersion": o.Whole.GetAPIVersion(), "kind": o.Whole.GetKind(), "metadata": map[string]any{"name": nil},
		}
		for at, candidate := range other.objects {
			otherID := kube.IDOf(candidate.Whole)
			// An object whose very name differs is paired with the next such object of its kind.
			renamed := !ids[otherID] && otherID.Kind == id.Kind
			if !taken[at] && (otherID == id || renamed && !other.has(id)) {
				taken[at], counterpart = true, candidate.Masked.Object
				break
			}
		}
		objects[i].Masked = &kube.Object{Object: redact.Mask(o.Masked.Object, counterpart, placeholder)}
	}
}

func (s *sample) has(id api.ObjectID) bool {
	return slices.ContainsFunc(s.objects, func(o ShownObject) bool { return kube.IDOf(o.Whole) == id })
}

// maskSecret leaves a Secret only its keys. No digest stands for a value, since guesses could be tried against it.
func maskSecret(o ShownObject) {
	if !apply.IsSecret(o.Whole) {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		values, isMap := o.Masked.Object[field].(map[string]any)
		for key := range values {
			values[key] = redact.Hidden
		}
		if !isMap && o.Masked.Object[field] != nil {
			o.Masked.Object[field] = redact.Hidden
		}
	}
}
