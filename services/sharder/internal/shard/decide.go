// Package shard decides which worker Deployments there should be. It does no I/O.
package shard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/pkg/api"
)

// World is all that a decision depends on.
type World struct {
	Workers Workers
	Sizes   Sizes
	// Patches is the data of the ConfigMap.
	Patches map[string]string
	// Deployments and Autoscalers are all those of the namespace.
	Deployments []appsv1.Deployment
	Autoscalers []autoscalingv2.HorizontalPodAutoscaler
}

// Decision says which Deployments to apply and to delete. A Deployment that it does not name stays as it is.
type Decision struct {
	// Wanted is empty while any patch is bad.
	Wanted   []Wanted
	Unused   []*appsv1.Deployment
	Problems []Problem
}

// Wanted is the Deployment of one shard.
type Wanted struct {
	// Live is nil if there is none yet.
	Live *appsv1.Deployment
	// Drafts has the Deployment without patches, and then after each patch that addresses it.
	Drafts []Draft
}

// Draft is a Deployment on its way through the patches.
type Draft struct {
	// Source names the last patch that went into it.
	Source string
	Object *unstructured.Unstructured
}

// Object is the Deployment to apply.
func (w Wanted) Object() *unstructured.Unstructured { return w.Drafts[len(w.Drafts)-1].Object }

// Reason is the kind of a problem, as in a Kubernetes Event.
type Reason string

// The reasons.
const (
	ReasonBadPatch       Reason = "BadPatch"
	ReasonUnmatchedPatch Reason = "UnmatchedPatch"
	ReasonNameTaken      Reason = "NameTaken"
	ReasonNoConfigMap    Reason = "NoConfigMap"
)

// Problem is something that only a user can put right.
type Problem struct {
	Reason  Reason
	Message string
}

// BadPatch is the problem for an error that names a patch.
func BadPatch(err error) Problem {
	return Problem{ReasonBadPatch, err.Error() + "; no Deployment is made or changed until this is fixed"}
}

// Decide fails only if the unpatched Deployment cannot be built.
func Decide(world World) (Decision, error) {
	patches, problems := parsePatches(world.Patches)
	decision := Decision{Problems: problems}
	live := map[string]*appsv1.Deployment{}
	for i := range world.Deployments {
		d := &world.Deployments[i]
		live[d.Name] = d
		key, marked := keyOf(d)
		if marked && world.Sizes[key] == 0 && d.DeletionTimestamp == nil {
			decision.Unused = append(decision.Unused, d)
		}
	}
	matched := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(world.Sizes)) {
		plain, err := world.Workers.deployment(key, world.Sizes[key])
		if err != nil {
			return Decision{}, err
		}
		drafts, err := draft(plain, key, patches, matched)
		if err != nil {
			decision.Problems = append(decision.Problems, BadPatch(err))
			continue
		}
		if err := decision.want(world, key, Wanted{Live: live[Name(key)], Drafts: drafts}); err != nil {
			return Decision{}, err
		}
	}
	if slices.ContainsFunc(decision.Problems, func(p Problem) bool { return p.Reason == ReasonBadPatch }) {
		decision.Wanted = nil
		return decision, nil
	}
	unmatched, err := unmatchedPatches(world.Workers, patches, matched)
	decision.Problems = append(decision.Problems, unmatched...)
	return decision, err
}

// draft applies the patches that address the shard, one after another, and notes them in matched.
func draft(plain *unstructured.Unstructured, key api.Shard, patches []patch.Named, matched map[string]bool) ([]Draft, error) {
	drafts := []Draft{{Object: plain}}
	for _, named := range patches {
		last := drafts[len(drafts)-1].Object
		if !addresses(named.Target, key, last) {
			continue
		}
		matched[named.Source] = true
		patched, err := applyPatch(named, key, last)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, Draft{Source: named.Source, Object: patched})
	}
	return drafts, nil
}

func (d *Decision) want(world World, key api.Shard, wanted Wanted) error {
	if live := wanted.Live; live != nil {
		if _, marked := keyOf(live); !marked {
			d.Problems = append(d.Problems, Problem{ReasonNameTaken, fmt.Sprintf(
				"the Deployment %s is not the sharder's, so it is left alone; delete it to have one made for the shard %q", live.Name, key)})
			return nil
		}
		if live.DeletionTimestamp != nil {
			return nil
		}
		if autoscaled(live, world.Autoscalers) {
			if err := wanted.keepReplicas(); err != nil {
				return err
			}
		}
	}
	d.Wanted = append(d.Wanted, wanted)
	return nil
}

func autoscaled(d *appsv1.Deployment, autoscalers []autoscalingv2.HorizontalPodAutoscaler) bool {
	return d.Spec.Replicas != nil && slices.ContainsFunc(autoscalers, func(a autoscalingv2.HorizontalPodAutoscaler) bool {
		target := a.Spec.ScaleTargetRef
		return target.Kind == "Deployment" && target.Name == d.Name && strings.HasPrefix(target.APIVersion, "apps/")
	})
}

// keepReplicas repeats the live number, since leaving it out would reset it to 1 until the autoscaler first writes it.
// The resource version makes the apply fail if the autoscaler has acted meanwhile.
func (w Wanted) keepReplicas() error {
	for _, d := range w.Drafts {
		d.Object.SetResourceVersion(w.Live.ResourceVersion)
		if err := unstructured.SetNestedField(d.Object.Object, int64(*w.Live.Spec.Replicas), "spec", "replicas"); err != nil {
			return err
		}
	}
	return nil
}

// unmatchedPatches does not report a patch that is for every shard: that matches nothing only while there is no shard.
func unmatchedPatches(workers Workers, patches []patch.Named, matched map[string]bool) (problems []Problem, err error) {
	const anyKey = "any-key-at-all"
	sample, err := workers.deployment(anyKey, 1)
	if err != nil {
		return nil, err
	}
	for _, named := range patches {
		if !matched[named.Source] && !addresses(named.Target, anyKey, sample) {
			problems = append(problems, Problem{ReasonUnmatchedPatch, fmt.Sprintf(
				"%s matches nothing: its target must match the whole of %s<key> or %s<key>, for a shard key in use", named.Source, namePrefix, sveltosPrefix)})
		}
	}
	return problems, nil
}
