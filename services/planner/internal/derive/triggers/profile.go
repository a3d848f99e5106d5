package triggers

import (
	"cmp"
	"encoding/json"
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
	read   reader
	copies []*instance
	err    error
}

// renderObjects returns a record's profile and then its ConfigMaps and Secrets, or nothing if all its events say Delete.
// The objects are yet to be admitted.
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
	if len(events) == 0 {
		return nil, nil
	}
	r := &rendering{record: record, read: read, scope: catalog.EventScope(cluster)}
	if t.Spec.OneForEvent {
		r.scope = r.scope.WithEvent(events[0])
	} else {
		r.scope = r.scope.WithEvents(events)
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
		return nil, cmp.Or(r.err, err)
	}
	profile.Labels[labelPrefix+"eventreportname"] = catalog.LabelValue(source)
	profile.Labels[labelPrefix+"eventsourcename"] = catalog.LabelValue(source)
	objects := []api.Object{profile}
	for _, each := range r.copies {
		objects = append(objects, each.object())
	}
	return objects, nil
}

// profile renders the spec in place.
func (r *rendering) profile(spec *api.EventTriggerSpec) *api.Profile {
	name := cmp.Or(spec.ProfileNameFormat, r.record.Name)
	r.name("profileNameFormat", &name)
	r.destination(spec)
	for i := range spec.HelmCharts {
		r.chart(fmt.Sprintf("helmCharts[%d]", i), &spec.HelmCharts[i])
	}
	for i := range spec.PolicyRefs {
		at, ref := fmt.Sprintf("policyRefs[%d]", i), &spec.PolicyRefs[i].Reference
		r.name(at+".path", &ref.Path)
		if ref.RemoteURL == nil {
			r.refer(at, ref.Kind, &ref.Namespace, &ref.Name, ref.Optional, parsed)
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
	chart.Values = r.content(at+".values", chart.Values)
	if !template.Has(chart.Values) {
		chart.Values = seal.Relax(chart.Values)
	}
	r.valuesFrom(at+".valuesFrom", chart.ValuesFrom, parsed)
}

func (r *rendering) kustomization(at string, ref *api.KustomizationRef) {
	r.name(at+".namespace", &ref.Namespace)
	r.name(at+".name", &ref.Name)
	r.name(at+".path", &ref.Path)
	r.name(at+".targetNamespace", &ref.TargetNamespace)
	for i := range ref.Components {
		r.name(fmt.Sprintf("%s.components[%d]", at, i), &ref.Components[i])
	}
	for _, key := range slices.Sorted(maps.Keys(ref.Values)) {
		ref.Values[key] = r.content(at+".values."+key, ref.Values[key])
	}
	r.valuesFrom(at+".valuesFrom", ref.ValuesFrom, templated)
}

func (r *rendering) valuesFrom(at string, refs []api.ValueFrom, how use) {
	for i := range refs {
		ref := &refs[i]
		r.name(fmt.Sprintf("%s[%d].path", at, i), &ref.Path)
		r.refer(fmt.Sprintf("%s[%d]", at, i), ref.Kind, &ref.Namespace, &ref.Name, ref.Optional, how)
	}
}

func (r *rendering) jobs(list string, checks []api.Check) {
	for i, check := range checks {
		if check.JobCheck != nil {
			ref := &check.JobCheck.JobRef
			r.refer(fmt.Sprintf("%s[%d].jobCheck.jobRef", list, i), ref.Kind, &ref.Namespace, &ref.Name, false, parsed)
		}
	}
}

func (r *rendering) name(at string, text *string) {
	if r.err == nil {
		*text, r.err = r.scope.RenderName(at, *text)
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
