package apply

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

const longestDiff = 16 << 10

// Predict asks the server what writing an item would leave, and writes nothing. An object whose namespace or kind is
// yet to be made comes back as it is wanted.
func (w *Writer) Predict(ctx context.Context, item *Item) (*kube.Object, error) {
	wanted, err := w.adapt(item)
	if err != nil {
		return nil, err
	}
	objects, err := w.Cluster.For(ctx, wanted)
	if err != nil {
		return nil, err
	}
	options := w.options()
	options.DryRun = []string{metav1.DryRunAll}
	predicted, err := objects.Patch(ctx, wanted.GetName(), types.ApplyPatchType, wire.Canonical(wanted.Object), options)
	if lacksNamespace(err) && w.CreateNamespace {
		return wanted, nil
	}
	return predicted, err
}

// Same reports whether two states of an object differ only in what the server keeps.
func Same(a, b *kube.Object) bool { return reflect.DeepEqual(substance(a), substance(b)) }

// Untouched reports whether a plain object is as its unit last wrote it, and is wanted just so.
func Untouched(item *Item, last wire.Holding) bool {
	return markedAsWanted(item) && last.Fields == Fields(item.Live, ManagerPlain)
}

func markedAsWanted(item *Item) bool {
	if item.Live == nil || item.Live.GetDeletionTimestamp() != nil {
		return false
	}
	live := item.Live.GetAnnotations()
	for key, value := range item.Wanted.GetAnnotations() {
		if live[key] != value {
			return false
		}
	}
	return true
}

func substance(o *kube.Object) map[string]any {
	o = o.DeepCopy()
	delete(o.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	return o.Object
}

// Diff is a unified diff from a live object to its predicted state, or "" if only Tender's marks would change.
// Of a Secret it tells which keys change, and no value.
func Diff(live, predicted *kube.Object, secrets *redact.Set) string {
	before, after := unmarked(live), unmarked(predicted)
	if IsSecret(live) {
		old, _ := before["data"].(map[string]any)
		next, _ := after["data"].(map[string]any)
		for _, key := range slices.Collect(maps.Keys(next)) {
			if was, had := old[key]; had && was != next[key] {
				next[key] = "*** (changed)"
			} else {
				next[key] = "***"
			}
		}
		for key := range old {
			old[key] = "***"
		}
		return DiffYAML(before, after)
	}
	// Sveltos does not say what it has made with a Secret's values.
	if a := live.GetAnnotations(); a[MarkConfidential] != "" || a[annotationHash] != "" && a[annotationOwner] == "" {
		before = redact.Former(before, after)
	}
	return DiffYAML(secrets.Conceal(before, after))
}

// DiffYAML is a unified diff of two values, cut short if it is long.
func DiffYAML(before, after map[string]any) string {
	old, _ := yaml.Marshal(before) // Both came from JSON.
	next, _ := yaml.Marshal(after)
	if len(before) == 0 {
		old = nil
	}
	_, text, _ := bytes.Cut(diff.Diff("deployed", old, "proposed", next), []byte("\n"))
	if len(text) > longestDiff {
		return string(text[:bytes.LastIndexByte(text[:longestDiff], '\n')+1]) + "(the diff is cut short)\n"
	}
	return string(text)
}

func unmarked(o *kube.Object) map[string]any {
	bare := &kube.Object{Object: substance(o)}
	annotations, labels := bare.GetAnnotations(), bare.GetLabels()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return isOwnership(key) || strings.HasPrefix(key, "tender.dev/") || key == "kubectl.kubernetes.io/last-applied-configuration" ||
			key == annotationHash || key == annotationCluster || key == sveltos+"deploymenttype"
	})
	maps.DeleteFunc(labels, func(key, _ string) bool { return isOwnership(key) || key == sveltos+"reason" })
	bare.SetAnnotations(nil)
	bare.SetLabels(nil)
	Stamp(bare, labels, annotations)
	return bare.Object
}
