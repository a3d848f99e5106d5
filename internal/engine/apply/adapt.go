package apply

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// adapt returns what to send: the wanted object, with the live values of the fields that are others' to set.
func (w *Writer) adapt(ctx context.Context, item *Item) (*kube.Object, error) {
	excluded, err := patch.Excluded(item.Wanted, w.Exclusions)
	if err != nil || item.Live == nil {
		return item.Wanted, fault.Lasting(err)
	}
	excluded = append(excluded, controlled(item)...)
	yields, err := w.yieldsReplicas(ctx, item)
	if err != nil {
		return nil, err
	}
	if yields {
		excluded = append(excluded, "/spec/replicas")
	}
	wasFound := kube.IDOf(item.Wanted).IsNamespace() && found(item.Live)
	if len(excluded) == 0 && !wasFound {
		return item.Wanted, nil
	}
	wanted := item.Wanted.DeepCopy()
	patch.Keep(wanted, item.Live, excluded)
	if wasFound {
		Stamp(wanted, nil, map[string]string{annotationFound: "true"})
	}
	return wanted, nil
}

// controlled lists the fields that a controller has taken over, and would take back if they were written.
func controlled(item *Item) (pointers []string) {
	wanted := item.Wanted.Object
	if wanted["aggregationRule"] != nil && wanted["rules"] != nil {
		pointers = append(pointers, "/rules")
	}
	injected := func(object map[string]any, at string, path ...string) {
		// No certificate is this short, so the value only stands in for one.
		if bundle, set, _ := unstructured.NestedString(object, path...); set && len(bundle) < 64 {
			pointers = append(pointers, at+"/"+strings.Join(path, "/"))
		}
	}
	injected(wanted, "", "spec", "caBundle")
	injected(wanted, "", "spec", "conversion", "webhook", "clientConfig", "caBundle")
	webhooks, _ := wanted["webhooks"].([]any)
	for i, webhook := range webhooks {
		fields, _ := webhook.(map[string]any)
		injected(fields, fmt.Sprintf("/webhooks/%d", i), "clientConfig", "caBundle")
	}
	return pointers
}

// Yields reports whether some of an item's fields are others' to set.
func (w *Writer) Yields(ctx context.Context, item *Item) bool {
	adapted, err := w.adapt(ctx, item)
	return err == nil && adapted != item.Wanted
}
