package resolve

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/trigger"
)

// isBridged reports whether an object comes from a management cluster, itself or through its trigger.
func isBridged(entry *catalog.Entry) bool {
	return entry.Origin != nil || entry.Generated != nil && entry.Generated.Bridged
}

// credential opens an event's text in a generated Secret that is used as it is, with no parser after which to do that.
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
		reads = trigger.Templates(t)
	}
	needs := slices.DeleteFunc(slices.Clone(reads), func(read api.Key) bool {
		stored := r.stored.Get(read)
		return !read.Kind.ImportedOnDemand() || stored == nil && !isBridged(entry) || stored != nil && stored.Origin == nil
	})
	if len(needs) > 0 {
		r.templates[key] = &memo{needs: needs}
		r.countNeeds(r.templates[key], 1)
	}
}
