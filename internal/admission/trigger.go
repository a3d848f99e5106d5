package admission

import (
	"fmt"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// AdmitGenerated is Admit for an object that a trigger made. A trigger of the bridge's may ask what the bridge's profiles may.
func AdmitGenerated(object api.Object, bridged bool) (api.Object, error) {
	var content map[string]any
	if err := kjson.Unmarshal(wire.Canonical(object), &content); err != nil {
		return nil, err
	}
	r := review{mirrored: bridged}
	object = r.admit(document.Document{Content: content}, "")
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	return object, nil
}

func (r *review) checkEventSource(spec *api.EventSourceSpec) {
	for i, criteria := range spec.MessagingMatchCriteria {
		at := field.NewPath("spec", "messagingMatchCriteria").Index(i)
		r.checkRegexp(at.Child("subject"), criteria.Subject)
		r.checkRegexp(at.Child("cloudEventSource"), criteria.CloudEventSource)
		r.checkRegexp(at.Child("cloudEventType"), criteria.CloudEventType)
		r.checkRegexp(at.Child("cloudEventSubject"), criteria.CloudEventSubject)
	}
}

func (r *review) checkTrigger(spec *api.EventTriggerSpec) {
	at := field.NewPath("spec")
	r.checkSelector(at.Child("sourceClusterSelector"), spec.SourceClusterSelector)
	r.required(at.Child("eventSourceName"), spec.EventSourceName)
	r.checkName(at.Child("eventSourceName"), literal(spec.EventSourceName))
	oneOf(r, at.Child("cloudEventAction"), literal(spec.CloudEventAction), "Create", "Delete")
	r.checkName(at.Child("profileNameFormat"), literal(spec.ProfileNameFormat))
	r.checkDestination(at, spec)
	r.checkGenerators(at.Child("configMapGenerator"), spec.ConfigMapGenerator)
	r.checkGenerators(at.Child("secretGenerator"), spec.SecretGenerator)

	profile := spec.ProfileSpec
	if profile.ClusterSelector != nil {
		r.refuse(at.Child("clusterSelector"), "is a profile's field; a trigger has sourceClusterSelector and destinationClusterSelector")
	}
	if len(profile.ClusterRefs) > 0 {
		r.refuse(at.Child("clusterRefs"), "is a profile's field; a trigger has destinationCluster")
	}
	profile.ClusterSelector, profile.ClusterRefs = nil, nil
	// Unlike a profile's, a trigger's targetNamespace is rendered. What it gives is checked then.
	profile.KustomizationRefs = slices.Clone(profile.KustomizationRefs)
	for i, ref := range profile.KustomizationRefs {
		if isTemplate(ref.TargetNamespace) {
			profile.KustomizationRefs[i].TargetNamespace = fmt.Sprint("rendered-", i)
		}
	}
	r.checkProfile(&profile)
}

func (r *review) checkDestination(spec *field.Path, trigger *api.EventTriggerSpec) {
	r.checkSelector(spec.Child("destinationClusterSelector"), trigger.DestinationClusterSelector)
	at, ref := spec.Child("destinationCluster"), trigger.DestinationCluster
	if ref != nil {
		oneOf(r, at.Child("kind"), api.Kind(literal(ref.Kind)), api.KindCluster, api.KindCAPICluster)
		r.checkObjectName(at, ref.Namespace, ref.Name)
	}
	if trigger.SourceClusterSelector != nil {
		return
	}
	const why = "is required, since without a sourceClusterSelector there is no source cluster to stand in"
	if ref == nil && trigger.DestinationClusterSelector == nil {
		r.refuse(at, "or destinationClusterSelector %s", why)
	} else if ref != nil && ref.Namespace == "" {
		r.refuse(at.Child("namespace"), why)
	}
	if isTemplate(trigger.EventSourceName) {
		r.refuse(spec.Child("eventSourceName"), "can be a template only with a sourceClusterSelector")
	}
}

func (r *review) checkGenerators(list *field.Path, generators []api.Generator) {
	for i, generator := range generators {
		at := list.Index(i)
		r.checkObjectName(at, generator.Namespace, generator.Name)
		r.required(at.Child("nameFormat"), generator.NameFormat)
		r.checkName(at.Child("nameFormat"), literal(generator.NameFormat))
	}
	distinct(r, list, generators, "nameFormat", func(generator api.Generator) string { return generator.NameFormat })
}

// IsName reports whether an object could have the key's name and namespace.
func IsName(key api.Key) bool {
	r := review{key: key}
	r.checkKey()
	return len(r.problems) == 0
}
