package admission

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkEventSource(c *fields.Checker, spec *api.EventSourceSpec) {
	checkResourceSelectors(c, field.NewPath("spec", "resourceSelectors"), spec.ResourceSelectors)
	checkLua(c, field.NewPath("spec", "aggregatedSelection"), spec.AggregatedSelection)
	for i, criteria := range spec.MessagingMatchCriteria {
		at := field.NewPath("spec", "messagingMatchCriteria").Index(i)
		c.Regexp(at.Child("subject"), criteria.Subject)
		c.Regexp(at.Child("cloudEventSource"), criteria.CloudEventSource)
		c.Regexp(at.Child("cloudEventType"), criteria.CloudEventType)
		c.Regexp(at.Child("cloudEventSubject"), criteria.CloudEventSubject)
	}
}

func (p profileRules) checkTrigger(c *fields.Checker, spec *api.EventTriggerSpec) {
	at := field.NewPath("spec")
	c.Selector(at.Child("sourceClusterSelector"), spec.SourceClusterSelector)
	checkSetRefs(c, at.Child("clusterSetRefs"), spec.ClusterSetRefs)
	c.Required(at.Child("eventSourceName"), spec.EventSourceName)
	c.Name(at.Child("eventSourceName"), fields.Literal(spec.EventSourceName))
	fields.OneOf(c, at.Child("cloudEventAction"), fields.Literal(spec.CloudEventAction), "Create", "Delete")
	c.Name(at.Child("profileNameFormat"), fields.Literal(spec.ProfileNameFormat))
	checkDestination(c, at, spec)
	checkGenerators(c, at.Child("configMapGenerator"), spec.ConfigMapGenerator)
	checkGenerators(c, at.Child("secretGenerator"), spec.SecretGenerator)

	profile := spec.ProfileSpec
	if profile.ClusterSelector != nil {
		c.Refuse(at.Child("clusterSelector"), "is a profile's field; a trigger has sourceClusterSelector and destinationClusterSelector")
	}
	if len(profile.ClusterRefs) > 0 {
		c.Refuse(at.Child("clusterRefs"), "is a profile's field; a trigger has destinationCluster")
	}
	if len(profile.SetRefs) > 0 {
		c.Refuse(at.Child("setRefs"), "is a profile's field; a trigger has clusterSetRefs, for its source clusters")
	}
	profile.ClusterSelector, profile.ClusterRefs, profile.SetRefs = nil, nil, nil
	// Unlike a profile's, a trigger's targetNamespace is rendered. The result is checked with the generated profile.
	profile.KustomizationRefs = slices.Clone(profile.KustomizationRefs)
	for i, ref := range profile.KustomizationRefs {
		if fields.IsTemplate(ref.TargetNamespace) {
			profile.KustomizationRefs[i].TargetNamespace = fmt.Sprint("rendered-", i)
		}
	}
	p.checkProfile(c, &profile)
}

func checkDestination(c *fields.Checker, spec *field.Path, trigger *api.EventTriggerSpec) {
	c.Selector(spec.Child("destinationClusterSelector"), trigger.DestinationClusterSelector)
	at, ref := spec.Child("destinationCluster"), trigger.DestinationCluster
	if ref != nil {
		fields.OneOf(c, at.Child("kind"), api.Kind(fields.Literal(ref.Kind)), api.KindCluster, api.KindCAPICluster)
		c.ObjectName(at, ref.Namespace, ref.Name)
	}
	if trigger.SourceClusterSelector != nil || len(trigger.ClusterSetRefs) > 0 {
		return
	}
	const why = "is required, since without a sourceClusterSelector there is no source cluster to stand in"
	if ref == nil && trigger.DestinationClusterSelector == nil {
		c.Refuse(at, "or destinationClusterSelector %s", why)
	} else if ref != nil && ref.Namespace == "" {
		c.Refuse(at.Child("namespace"), why)
	}
	if fields.IsTemplate(trigger.EventSourceName) {
		c.Refuse(spec.Child("eventSourceName"), "can be a template only with a sourceClusterSelector")
	}
}

func checkGenerators(c *fields.Checker, list *field.Path, generators []api.Generator) {
	for i, generator := range generators {
		at := list.Index(i)
		c.ObjectName(at, generator.Namespace, generator.Name)
		c.Required(at.Child("nameFormat"), generator.NameFormat)
		c.Name(at.Child("nameFormat"), fields.Literal(generator.NameFormat))
	}
	fields.Distinct(c, list, generators, "nameFormat", func(generator api.Generator) string { return generator.NameFormat })
}
