package triggers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// forgets reports whether the trigger's action for an event is Delete. The cluster may be nil.
func forgets(t *api.EventTrigger, cluster *api.Cluster, e api.RecordedEvent) (bool, error) {
	action := cmp.Or(t.Spec.CloudEventAction, "Create")
	if template.Has(action) {
		var err error
		if action, err = catalog.EventScope(cluster).WithEvent(decode(e)).RenderName("cloudEventAction", action); err != nil {
			return false, err
		}
	}
	action = strings.TrimSpace(action)
	if action != "Create" && action != "Delete" {
		return false, fmt.Errorf("cloudEventAction renders as %.40q, and must be Create or Delete", action)
	}
	return action == "Delete", nil
}

// reader returns a ConfigMap or Secret, or nil if it does not exist.
type reader func(api.Key) (*catalog.Entry, error)

// rendering is the making of one record's objects. It keeps the first error of many fields.
type rendering struct {
	record *api.EventRecord
	scope  template.EventScope
	// decoys is nil unless the record holds a Secret's values.
	decoys *template.EventScope
	read   reader
	copies []*instance
	err    error
}

// renderObjects returns a record's profile and then its ConfigMaps and Secrets, or nothing if it has no match and all its
// events say Delete. The objects are yet to be admitted.
func renderObjects(t *api.EventTrigger, cluster *api.Cluster, record *api.EventRecord, read reader) ([]api.Object, error) {
	var events []map[string]any
	for _, e := range record.Spec.Events {
		deletes, err := forgets(t, cluster, e)
		if err != nil {
			return nil, err
		}
		if !deletes {
			events = append(events, decode(e))
		}
	}
	matches := record.Spec.Resources
	if len(events)+len(matches) == 0 {
		return nil, nil
	}
	r := &rendering{record: record, read: read}
	r.scope = scopeOf(t, cluster, events, matches, func(match api.RecordedResource) map[string]any { return catalog.AsMap(match.Object) })
	if slices.ContainsFunc(matches, isConfidential) {
		r.decoys = new(scopeOf(t, cluster, events, matches, decoyOf))
	}
	var spec api.EventTriggerSpec
	if err := json.Unmarshal(wire.Canonical(t.Spec), &spec); err != nil {
		return nil, err
	}
	r.generate("configMapGenerator", api.KindConfigMap, spec.ConfigMapGenerator)
	r.generate("secretGenerator", api.KindSecret, spec.SecretGenerator)
	profile := r.profile(&spec)
	source, err := catalog.EventSourceName(t, cluster)
	if r.err != nil || err != nil {
		return nil, withHint(cmp.Or(r.err, err), matches)
	}
	profile.Labels[labelPrefix+"eventreportname"] = catalog.LabelValue(source)
	profile.Labels[labelPrefix+"eventsourcename"] = catalog.LabelValue(source)
	objects := []api.Object{profile}
	for _, each := range r.copies {
		objects = append(objects, each.object())
	}
	return objects, nil
}

// scopeOf offers the variables of events and of resources alike, so that one template can serve an EventSource with both.
func scopeOf(t *api.EventTrigger, cluster *api.Cluster, events []map[string]any, matches []api.RecordedResource,
	objectOf func(api.RecordedResource) map[string]any,
) template.EventScope {
	var references, objects []map[string]any
	for _, match := range matches {
		references = append(references, referenceTo(match))
		if match.Object != nil {
			objects = append(objects, objectOf(match))
		}
	}
	scope := catalog.EventScope(cluster)
	if !t.Spec.OneForEvent {
		return scope.WithEvents(events).WithResources(references, objects)
	}
	none := map[string]any{}
	return scope.WithEvent(firstOr(events, none)).WithResource(firstOr(references, referenceTo(api.RecordedResource{})), firstOr(objects, none))
}

// referenceTo has the names of the fields of Kubernetes's ObjectReference, which is what Sveltos gives its templates.
func referenceTo(match api.RecordedResource) map[string]any {
	return map[string]any{"APIVersion": match.APIVersion, "Kind": match.Kind, "Namespace": match.Namespace, "Name": match.Name, "UID": ""}
}

func firstOr(list []map[string]any, otherwise map[string]any) map[string]any {
	if len(list) == 0 {
		return otherwise
	}
	return list[0]
}

// withHint names the likely cause when a template finds nothing in .Resource.
func withHint(err error, matches []api.RecordedResource) error {
	failure, ofTemplate := errors.AsType[*template.Error](err)
	if ofTemplate && len(matches) > 0 && matches[0].Object == nil && strings.HasPrefix(failure.Message, ".Resource.") {
		return fmt.Errorf("%w; .Resource is empty unless the EventSource has collectResources", err)
	}
	return err
}

// profile renders the spec in place.
func (r *rendering) profile(spec *api.EventTriggerSpec) *api.Profile {
	name := cmp.Or(spec.ProfileNameFormat, r.record.Spec.SveltosProfile, r.record.Name)
	r.name("profileNameFormat", &name)
	r.destination(spec)
	for i := range spec.HelmCharts {
		r.chart(fmt.Sprintf("helmCharts[%d]", i), &spec.HelmCharts[i])
	}
	for i := range spec.PolicyRefs {
		at, ref := fmt.Sprintf("policyRefs[%d]", i), &spec.PolicyRefs[i].Reference
		r.name(at+".path", &ref.Path)
		if ref.RemoteURL == nil {
			r.refer(at, &ref.Kind, &ref.Namespace, &ref.Name, ref.Optional, parsed)
		}
	}
	for i := range spec.KustomizationRefs {
		r.kustomization(fmt.Sprintf("kustomizationRefs[%d]", i), &spec.KustomizationRefs[i])
	}
	for i := range spec.TemplateResourceRefs {
		at, resource := fmt.Sprintf("templateResourceRefs[%d].resource", i), &spec.TemplateResourceRefs[i].Resource
		r.name(at+".namespace", &resource.Namespace)
		r.name(at+".name", &resource.Name)
	}
	r.valuesFrom("patchesFrom", spec.PatchesFrom, parsed)
	r.jobs("preDeployChecks", spec.PreDeployChecks)
	r.jobs("validateHealths", spec.ValidateHealths)
	r.jobs("preDeleteChecks", spec.PreDeleteChecks)
	r.jobs("postDeleteChecks", spec.PostDeleteChecks)
	return &api.Profile{
		TypeMeta: api.KindClusterProfile.TypeMeta(), ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(r.record.Labels)},
		Spec: spec.ProfileSpec,
	}
}

func (r *rendering) destination(spec *api.EventTriggerSpec) {
	spec.ClusterSelector = spec.DestinationClusterSelector
	source := r.record.Spec.Cluster
	switch ref := spec.DestinationCluster; {
	case ref != nil:
		r.name("destinationCluster.apiVersion", &ref.APIVersion)
		r.name("destinationCluster.kind", &ref.Kind)
		r.name("destinationCluster.name", &ref.Name)
		r.namespace("destinationCluster", &ref.Namespace)
		spec.ClusterRefs = []corev1.ObjectReference{*ref}
	case spec.ClusterSelector == nil:
		spec.ClusterRefs = []corev1.ObjectReference{{Kind: string(source.Kind), Namespace: source.Namespace, Name: source.Name}}
	}
}

func (r *rendering) chart(at string, chart *api.HelmChart) {
	r.name(at+".repositoryURL", &chart.RepositoryURL)
	r.name(at+".repositoryName", &chart.RepositoryName)
	r.name(at+".chartName", &chart.ChartName)
	r.name(at+".chartVersion", &chart.ChartVersion)
	r.name(at+".releaseName", &chart.ReleaseName)
	r.name(at+".releaseNamespace", &chart.ReleaseNamespace)
	written := chart.Values
	chart.Values = r.content(at+".values", written)
	r.valuesFrom(at+".valuesFrom", chart.ValuesFrom, parsed)
	switch {
	case r.showsSecret(template.EventScope.Render, at+".values", written, chart.Values):
		r.hideValues(at+".values", chart)
	case !template.Has(chart.Values):
		chart.Values = seal.Relax(chart.Values)
	}
}

func (r *rendering) kustomization(at string, ref *api.KustomizationRef) {
	r.name(at+".namespace", &ref.Namespace)
	r.name(at+".name", &ref.Name)
	r.name(at+".path", &ref.Path)
	r.name(at+".targetNamespace", &ref.TargetNamespace)
	for i := range ref.Components {
		r.name(fmt.Sprintf("%s.components[%d]", at, i), &ref.Components[i])
	}
	hidden := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(ref.Values)) {
		written := ref.Values[key]
		ref.Values[key] = r.content(at+".values."+key, written)
		if r.showsSecret(template.EventScope.Render, at+".values."+key, written, ref.Values[key]) {
			hidden[key] = []byte(ref.Values[key])
			delete(ref.Values, key)
		}
	}
	r.valuesFrom(at+".valuesFrom", ref.ValuesFrom, templated)
	if len(hidden) > 0 {
		// As the first template it is read right after the inline values, and is rendered as they are.
		ref.ValuesFrom = slices.Insert(ref.ValuesFrom, 0, r.hide(at+".values", hidden, true))
	}
}

func (r *rendering) valuesFrom(at string, refs []api.ValueFrom, how use) {
	for i := range refs {
		ref := &refs[i]
		r.name(fmt.Sprintf("%s[%d].path", at, i), &ref.Path)
		r.refer(fmt.Sprintf("%s[%d]", at, i), &ref.Kind, &ref.Namespace, &ref.Name, ref.Optional, how)
	}
}

func (r *rendering) jobs(list string, checks []api.Check) {
	for i, check := range checks {
		if check.JobCheck != nil {
			ref := &check.JobCheck.JobRef
			r.refer(fmt.Sprintf("%s[%d].jobCheck.jobRef", list, i), &ref.Kind, &ref.Namespace, &ref.Name, false, parsed)
		}
	}
}

func (r *rendering) name(at string, text *string) {
	if r.err != nil {
		return
	}
	written := *text
	*text, r.err = r.scope.RenderName(at, written)
	if r.showsSecret(template.EventScope.RenderName, at, written, *text) {
		r.fail("%s would show viewers what comes from a Secret; make it from the object's name or namespace, or from a Secret's labels", at)
	}
}

func (r *rendering) content(at, text string) string {
	if r.err == nil {
		text, r.err = r.scope.Render(at, text)
	}
	return text
}

// namespace renders that of a reference. An empty one is the source cluster's.
func (r *rendering) namespace(at string, namespace *string) {
	r.name(at+".namespace", namespace)
	*namespace = cmp.Or(*namespace, r.record.Spec.Cluster.Namespace)
	if *namespace == "" {
		r.fail("%s has no namespace, and there is no source cluster to take one from", at)
	}
}

func (r *rendering) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}
