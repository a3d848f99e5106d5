package resolve

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
)

// isBridged reports whether an object comes from a management cluster, itself or through its trigger or promotion.
func isBridged(entry *catalog.Entry) bool {
	return entry.Origin != nil || entry.Generated != nil && entry.Generated.Bridged || entry.Staged != nil && entry.Staged.Bridged ||
		entry.Roles != nil && entry.Roles.Bridged
}

// credential unseals an event's text in a generated Secret. Other content is unsealed after it is parsed, and a credential is never parsed.
func (r *Resolver) credential(secret *corev1.Secret) *corev1.Secret {
	if r.stored.Get(api.KeyOf(secret)).Generated == nil {
		return secret
	}
	secret = secret.DeepCopy()
	for name, value := range secret.Data {
		secret.Data[name] = []byte(seal.Open(string(value)))
	}
	return secret
}

// followTemplates counts what an EventTrigger or an EventRecord reads among the needs.
func (r *Resolver) followTemplates(key api.Key) {
	if key.Kind != api.KindEventTrigger && key.Kind != api.KindEventRecord {
		return
	}
	if old := r.templates[key]; old != nil {
		r.countNeeds(old, -1)
		delete(r.templates, key)
	}
	entry := r.stored.Get(key)
	if entry == nil {
		return
	}
	reads := entry.Links
	if t, isTrigger := entry.Object.(*api.EventTrigger); isTrigger {
		reads = templatesOf(t)
	}
	share := r.shareOf(tenancy.Owner(r.stored, key))
	needs := slices.DeleteFunc(slices.Clone(reads), func(read api.Key) bool {
		stored := r.stored.Get(read)
		return !read.Kind.ImportedOnDemand() || !share.Borders(read) || stored == nil && !isBridged(entry) || stored != nil && stored.Origin == nil
	})
	if len(needs) > 0 {
		r.templates[key] = &memo{needs: needs}
		r.countNeeds(r.templates[key], 1)
	}
}

// templatesOf lists the ConfigMaps and Secrets that a trigger reads whatever the event, so that a bridge can bring them ahead.
func templatesOf(t *api.EventTrigger) (keys []api.Key) {
	add := func(kind api.Kind, namespace, name string) {
		if (kind == api.KindConfigMap || kind == api.KindSecret) && namespace != "" && namespace != api.SveltosNamespace && !template.Has(namespace+name) {
			keys = append(keys, api.Key{Kind: kind, Namespace: namespace, Name: name})
		}
	}
	for _, g := range t.Spec.ConfigMapGenerator {
		add(api.KindConfigMap, g.Namespace, g.Name)
	}
	for _, g := range t.Spec.SecretGenerator {
		add(api.KindSecret, g.Namespace, g.Name)
	}
	for _, ref := range t.Spec.PolicyRefs {
		add(ref.Kind, ref.Namespace, ref.Name)
	}
	for _, check := range slices.Concat(t.Spec.PreDeployChecks, t.Spec.ValidateHealths, t.Spec.PreDeleteChecks, t.Spec.PostDeleteChecks) {
		if job := check.JobCheck; job != nil {
			add(job.JobRef.Kind, job.JobRef.Namespace, job.JobRef.Name)
		}
	}
	values := slices.Clone(t.Spec.PatchesFrom)
	for _, chart := range t.Spec.HelmCharts {
		values = append(values, chart.ValuesFrom...)
	}
	for _, ref := range t.Spec.KustomizationRefs {
		values = append(values, ref.ValuesFrom...)
	}
	for _, ref := range values {
		add(ref.Kind, ref.Namespace, ref.Name)
	}
	return keys
}
