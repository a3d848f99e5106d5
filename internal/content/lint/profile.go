package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/pkg/api"
)

// owner is a profile, a promotion or a trigger under review.
type owner struct {
	*linter
	admission.Admitted
	isTrigger bool
}

func item(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

func (o owner) checkTrigger(spec *api.EventTriggerSpec) {
	o.checkTemplate("spec.eventSourceName", spec.EventSourceName)
	o.checkTemplate("spec.cloudEventAction", spec.CloudEventAction)
	o.checkTemplate("spec.profileNameFormat", spec.ProfileNameFormat)
	if to := spec.DestinationCluster; to != nil {
		o.checkNames("spec.destinationCluster", to.Namespace, to.Name)
	}
	o.checkGenerators("spec.configMapGenerator", api.KindConfigMap, spec.ConfigMapGenerator)
	o.checkGenerators("spec.secretGenerator", api.KindSecret, spec.SecretGenerator)
	o.checkProfile("spec", &spec.ProfileSpec)
}

func (o owner) checkGenerators(list string, kind api.Kind, generators []api.Generator) {
	for i, generator := range generators {
		o.checkNames(item(list, i), generator.Namespace, generator.Name)
		o.checkTemplate(item(list, i)+".nameFormat", generator.NameFormat)
		o.follow(kind, generator.Namespace, generator.Name, asGenerator)
	}
}

func (o owner) checkPromotion(spec *api.ClusterPromotionSpec) {
	o.checkProfile("spec.profileSpec", &spec.ProfileSpec)
	for i, stage := range spec.Stages {
		at := item("spec.stages", i) + ".trigger.auto"
		if stage.Trigger != nil && stage.Trigger.Manual != nil {
			at = item("spec.stages", i) + ".trigger.manual"
		}
		soak := stage.Soak()
		for j, ref := range soak.PreHealthCheckDeployment {
			o.checkReference(item(at+".preHealthCheckDeployment", j), ref.Reference, asManifests)
		}
		o.checkChecks(at+".postDelayHealthChecks", soak.PostDelayHealthChecks)
	}
}

func (o owner) checkProfile(at string, spec *api.ProfileSpec) {
	for i, chart := range spec.HelmCharts {
		o.checkChart(item(at+".helmCharts", i), chart)
	}
	for i, ref := range spec.PolicyRefs {
		o.checkReference(item(at+".policyRefs", i), ref.Reference, asManifests)
	}
	for i, ref := range spec.KustomizationRefs {
		o.checkKustomization(item(at+".kustomizationRefs", i), ref)
	}
	for i, ref := range spec.TemplateResourceRefs {
		o.checkNames(item(at+".templateResourceRefs", i)+".resource", ref.Resource.Namespace, ref.Resource.Name)
	}
	for i, inline := range spec.Patches {
		at := item(at+".patches", i) + ".patch"
		if template.Has(inline.Patch) {
			o.checkTemplate(at, inline.Patch)
		} else if !isEncryptedFile([]byte(inline.Patch)) {
			o.report(o.Admitted, at, patchFault(patch.Named{Source: "patch", Patch: inline}))
		}
	}
	o.checkValuesFrom(at+".patchesFrom", spec.PatchesFrom, asPatch)
	o.checkChecks(at+".preDeployChecks", spec.PreDeployChecks)
	o.checkChecks(at+".validateHealths", spec.ValidateHealths)
	o.checkChecks(at+".preDeleteChecks", spec.PreDeleteChecks)
	o.checkChecks(at+".postDeleteChecks", spec.PostDeleteChecks)
}

func (o owner) checkChart(at string, chart api.HelmChart) {
	for _, fault := range template.CheckChart(chart) {
		o.report(o.Admitted, at+"."+fault.Name, describe(fault))
	}
	// A release that is to be removed reads no values.
	if chart.HelmChartAction == api.HelmUninstall {
		return
	}
	if template.Has(chart.Values) {
		o.checkTemplate(at+".values", chart.Values)
	} else if !isEncryptedFile([]byte(chart.Values)) {
		o.report(o.Admitted, at+".values", valuesFault(chart.Values))
	}
	for i, from := range chart.ValuesFrom {
		o.checkTemplate(item(at+".valuesFrom", i)+".path", from.Path)
		o.follow(from.Kind, from.Namespace, from.Name, asValues)
	}
}

func (o owner) checkKustomization(at string, ref api.KustomizationRef) {
	o.checkReference(at, ref.Reference, asTree)
	for i, component := range ref.Components {
		o.checkTemplate(item(at+".components", i), component)
	}
	for _, name := range slices.Sorted(maps.Keys(ref.Values)) {
		o.checkTemplate(at+".values["+name+"]", ref.Values[name])
	}
	o.checkValuesFrom(at+".valuesFrom", ref.ValuesFrom, asVariables)
}

func (o owner) checkReference(at string, ref api.Reference, as use) {
	o.checkTemplate(at+".path", ref.Path)
	if ref.RemoteURL == nil {
		o.checkNames(at, ref.Namespace, ref.Name)
		o.follow(ref.Kind, ref.Namespace, ref.Name, as)
	}
}

func (o owner) checkValuesFrom(list string, refs []api.ValueFrom, as use) {
	for i, from := range refs {
		o.checkNames(item(list, i), from.Namespace, from.Name)
		o.checkTemplate(item(list, i)+".path", from.Path)
		o.follow(from.Kind, from.Namespace, from.Name, as)
	}
}

func (o owner) checkChecks(list string, checks []api.Check) {
	for i, check := range checks {
		o.report(o.Admitted, item(list, i)+".script", luaFault(check.Script))
		if job := check.JobCheck; job != nil {
			o.checkNames(item(list, i)+".jobCheck.jobRef", job.JobRef.Namespace, job.JobRef.Name)
			o.follow(job.JobRef.Kind, job.JobRef.Namespace, job.JobRef.Name, asJob)
		}
		for j, rule := range check.EvaluateCEL {
			_, err := script.CompileCEL(rule)
			o.report(o.Admitted, item(item(list, i)+".evaluateCEL", j)+".rule", err)
		}
	}
}

func (o owner) checkNames(at, namespace, name string) {
	o.checkTemplate(at+".name", name)
	// A Profile reads only its own namespace, whatever is written.
	if o.Object.GetNamespace() == "" {
		o.checkTemplate(at+".namespace", namespace)
	}
}

func (o owner) checkTemplate(at, text string) {
	o.report(o.Admitted, at, describe(template.Check("", text)))
}
