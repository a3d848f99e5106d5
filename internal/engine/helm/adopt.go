package helm

import (
	"context"
	"reflect"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// Matches reports whether the release is deployed just as wanted, so that Deploy would make no revision.
func (r *Release) Matches(ctx context.Context) (bool, error) {
	s, err := r.open(ctx)
	if err != nil {
		return false, err
	}
	loaded, err := s.load()
	if err != nil {
		return false, err
	}
	next, err := s.decide(loaded)
	return next == stepNone || next == stepAdopt, err
}

// decide returns the step that the release needs, for its chart, values, patches and options.
func (s *session) decide(loaded *outline) (step, error) {
	next, err := s.decideByInputs(loaded)
	if err != nil || next != stepNone && next != stepAdopt {
		return next, err
	}
	if trusted, err := s.trusts(s.records.last()); !trusted {
		return stepUpgrade, err
	}
	due, err := s.optionsAskForUpgrade(loaded)
	if due {
		return stepUpgrade, err
	}
	return next, err
}

// decideByInputs is nextStep, but it also adopts somebody else's release that already has the profile's patches.
func (s *session) decideByInputs(loaded *outline) (step, error) {
	next := s.nextStep(s.records.history, loaded.Chart.Metadata)
	unaltered := *s.Release
	unaltered.Alters = false
	if next != stepUpgrade || unaltered.nextStep(s.records.history, loaded.Chart.Metadata) != stepAdopt {
		return next, nil
	}
	if altered, err := s.alreadyAltered(s.records.last()); err != nil || !altered {
		return next, err
	}
	return stepAdopt, nil
}

// alreadyAltered reports whether a revision's objects have the profile's patches, labels and annotations.
func (s *session) alreadyAltered(rel *release.Release) (bool, error) {
	placed := func(alter func([]*kube.Object) ([]*kube.Object, error)) ([]*kube.Object, error) {
		objects, err := read("the deployed manifest", rel.Manifest)
		if err == nil {
			objects, err = alter(objects)
		}
		if err == nil {
			objects, err = apply.Place(s.ctx, s.Cluster, objects, s.Namespace)
		}
		for _, o := range objects {
			apply.MarkForRelease(o, s.Namespace, s.Name)
		}
		return objects, err
	}
	// Sveltos puts extra labels and annotations on the live objects, and not in the manifest.
	stored, err := placed(func(objects []*kube.Object) ([]*kube.Object, error) { s.Stamp(objects); return objects, nil })
	if err != nil {
		return false, err
	}
	// Patching twice may differ from patching once, and a chart may render at random, so either proof will do.
	if again, err := placed(s.Finish); err != nil || !reflect.DeepEqual(again, stored) {
		if rendered, err := s.render(); err != nil || !reflect.DeepEqual(rendered, stored) {
			return false, err
		}
	}
	items, err := apply.Observe(s.ctx, s.Cluster, stored)
	for _, item := range items {
		if err != nil || item.Live == nil {
			return false, err
		}
		stamped := item.Live.DeepCopy()
		s.Stamp([]*kube.Object{stamped})
		if !reflect.DeepEqual(stamped, item.Live) {
			return false, nil
		}
	}
	return true, nil
}
