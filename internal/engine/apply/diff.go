package apply

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

const longestDiff = 16 << 10

// DryRun asks the server what writing an item would leave, and writes nothing. An object whose namespace or kind is
// yet to be made comes back as it is wanted.
func (w *Writer) DryRun(ctx context.Context, item *Item) (*kube.Object, error) {
	asked := *item
	predicted, err := w.deliver(ctx, &asked, []string{metav1.DryRunAll})
	if lacksNamespace(err) && w.CreateNamespace {
		return item.Wanted, nil
	}
	return predicted, err
}

// Same reports whether two states of an object differ only in what the server keeps.
func Same(a, b *kube.Object) bool {
	return reflect.DeepEqual(withoutServerFields(a), withoutServerFields(b))
}

// Untouched reports whether a plain object is as its unit last wrote it, and is wanted just so.
func Untouched(item *Item, last wire.OwnedObject) bool {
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

func withoutServerFields(o *kube.Object) map[string]any {
	o = o.DeepCopy()
	delete(o.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	return o.Object
}

// Screen says what a diff may show. The zero value is for an object that no Secret has shaped.
type Screen struct {
	// Decoy is the object as it is rendered with decoys in place of the Secrets' values.
	Decoy *kube.Object
	// HideOld says that the live object may hold values of Secrets.
	HideOld bool
}

// Diff is a unified diff from a live object to its predicted state, or "" if only Tender's marks would change.
// Of a Secret it tells which keys change, and no value.
func Diff(item *Item, predicted *kube.Object, screen Screen) string {
	screen.HideOld = screen.HideOld || MayHoldSecrets(item.Live)
	return screen.diff(unmarked(item.Live), unmarked(predicted), item.Wanted)
}

// Creation is the Diff of an object that does not exist yet.
func Creation(wanted *kube.Object, screen Screen) string {
	return screen.diff(nil, unmarked(wanted), wanted)
}

func (s Screen) diff(before, after map[string]any, wanted *kube.Object) string {
	if s == (Screen{}) && !IsSecret(wanted) {
		return DiffYAML(before, after)
	}
	open := unmarked(cmp.Or(s.Decoy, wanted))
	if IsSecret(wanted) {
		// The server moves stringData to data.
		keys := map[string]any{}
		for _, field := range []string{"data", "stringData"} {
			values, _ := open[field].(map[string]any)
			for key := range values {
				keys[key] = nil
			}
		}
		open["data"], open["stringData"] = keys, keys
	}
	return DiffYAML(redact.Conceal(before, after, open, s.HideOld))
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
	bare := &kube.Object{Object: withoutServerFields(o)}
	annotations, labels := bare.GetAnnotations(), bare.GetLabels()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return isOwnership(key) || strings.HasPrefix(key, "tender.dev/") || key == "kubectl.kubernetes.io/last-applied-configuration" ||
			key == annotationHash || key == annotationCluster || key == sveltos+"deploymenttype"
	})
	maps.DeleteFunc(labels, func(key, _ string) bool { return isOwnership(key) || key == sveltos+"reason" })
	// This one is a digest of the Secrets that a workload mounts.
	unstructured.RemoveNestedField(bare.Object, "spec", "template", "metadata", "annotations", "tender.dev/reloaded")
	bare.SetAnnotations(nil)
	bare.SetLabels(nil)
	Stamp(bare, labels, annotations)
	return bare.Object
}

// changesNothing asks the server whether a write of an item would change nothing. It asks only if the live object carries
// all the wanted marks.
func (w *Writer) changesNothing(ctx context.Context, item *Item) bool {
	if len(w.Subresources) > 0 || !markedAsWanted(item) {
		return false
	}
	if own, _ := w.Share.Holders(item.Live); !own && w.Share != (Share{}) {
		return false
	}
	predicted, err := w.DryRun(ctx, item)
	return err == nil && Same(item.Live, predicted) && Fields(item.Live, w.Manager) == Fields(predicted, w.Manager)
}

// Adopt counts as written the items that need no write, and returns the others.
func (w *Writer) Adopt(ctx context.Context, items []*Item, unrecorded func(*Item) bool) []*Item {
	candidates := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Live == nil || !unrecorded(item) })
	_ = each(candidates, func(item *Item) error {
		item.Written = w.changesNothing(ctx, item)
		return nil
	})
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Written })
}
