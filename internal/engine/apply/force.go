package apply

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ErrAwaitsConsent says that all is written but for the items whose replacement awaits consent.
var ErrAwaitsConsent = redact.Errorf("replacing a volume needs consent")

// replace answers the refusal of a change to an object that exists. It returns nil if the replacement awaits consent.
func (w *Writer) replace(ctx context.Context, item *Item, refusal error) (*kube.Object, error) {
	step, err := w.JudgeReplacement(ctx, item, refusal)
	if err != nil {
		return nil, err
	}
	if step.Action == ledger.Hold {
		item.AwaitsConsent = true
		return nil, nil
	}
	if err := Delete(ctx, w.Cluster, step, item.Live, metav1.DeletePropagationBackground); err != nil {
		return nil, err
	}
	item.Replaced = true
	if err := AwaitGone(ctx, w.Cluster, item.Live, settleTimeout); err != nil {
		return nil, err
	}
	item.Live = nil
	return w.deliver(ctx, item, nil)
}

// JudgeReplacement says whether force deletes an object whose change the server has refused, or holds that for consent.
// If it does neither, the error says why. It writes nothing.
func (w *Writer) JudgeReplacement(ctx context.Context, item *Item, refusal error) (step ledger.Step, err error) {
	_, annotated := item.Wanted.GetAnnotations()[api.AnnotationForceRecreate]
	forced, refused := w.Force || annotated, causeFields(refusal)
	switch {
	case item.Live == nil, !isInvalidField(refusal), IsContainer(item.Wanted):
		return step, refusal
	case !forced && isImmutable(refusal):
		return step, fault.Lasting(redact.Errorf("%w; to have the object deleted and made again, use force: the field of a policyRefs or kustomizationRefs entry, or the annotation %s on the object",
			refusal, redact.Safe(api.AnnotationForceRecreate)))
	case !forced:
		return step, refusal
	}
	objects, err := w.Cluster.For(ctx, item.Wanted)
	if err != nil {
		return step, err
	}
	candidate := ledger.Candidate{OwnedObject: Owned(item.Wanted), Live: StateOf(item.Live)}
	candidate.Live.Ours = true
	if candidate.Edited, err = w.isOwnEdit(ctx, objects, item, refused); err != nil {
		return step, redact.Errorf("%w; it stays, since it is not known who has changed it: %w", refusal, err)
	}
	step = ledger.Decide(ledger.Removal{Permissions: w.Permissions, Purpose: ledger.Replace, Candidates: []ledger.Candidate{candidate}}).Steps[0]
	if !step.Goes() {
		return step, redact.Errorf("%w; force does not replace it, because %s", refusal, redact.Safe(step.Reason))
	}
	if err := (sender{Writer: w, objects: objects}).wouldCreate(ctx, item.Wanted, item.Live); err != nil {
		return step, redact.Errorf("it stays, since its replacement is not accepted: %w", err)
	}
	return step, nil
}

// causeFields lists the fields that an error of the API server is about.
func causeFields(err error) (fields []string) {
	for _, cause := range causesOf(err) {
		fields = append(fields, cause.Field)
	}
	return fields
}

// isOwnEdit reports whether the refused fields differ because of the user's edit. Whoever changes a field on the cluster
// takes it from Tender, so an apply that is not forced meets a conflict there.
func (w *Writer) isOwnEdit(ctx context.Context, objects dynamic.ResourceInterface, item *Item, refused []string) (bool, error) {
	if hash := Hash(item.Wanted); hash != "" && hash == Hash(item.Live) {
		return false, nil
	}
	options := metav1.PatchOptions{FieldManager: w.Manager, DryRun: []string{metav1.DryRunAll}}
	_, err := objects.Patch(ctx, item.Wanted.GetName(), types.ApplyPatchType, wire.Canonical(item.Wanted.Object), options)
	if err == nil || apierrors.IsInvalid(err) {
		return true, nil
	}
	conflicts := causeFields(err)
	switch {
	case w.cannotApply(err):
		// The server will not say, so each field of another manager counts.
		conflicts = slices.Collect(maps.Keys(fieldsOf(item.Live, func(manager string) bool { return manager != w.Manager })))
	case !apierrors.IsConflict(err):
		return false, err
	}
	// Two managers that have written the same value share the field, as after Tender has adopted an object.
	own := fieldsOf(item.Live, func(manager string) bool { return manager == w.Manager })
	for _, conflict := range conflicts {
		if !own[conflict] && slices.ContainsFunc(refused, func(field string) bool { return overlap(field, conflict) }) {
			return false, nil
		}
	}
	return true, nil
}

// fieldsOf has some managers' fields, spelt as in a conflict.
func fieldsOf(live *kube.Object, of func(manager string) bool) map[string]bool {
	fields := map[string]bool{}
	for _, entry := range live.GetManagedFields() {
		var set fieldpath.Set
		if of(entry.Manager) && entry.FieldsV1 != nil && set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil {
			set.Iterate(func(path fieldpath.Path) { fields[path.String()] = true })
		}
	}
	return fields
}

// overlap reports whether one field lies within the other. Validation and conflicts spell a list's items differently,
// so a whole list counts as one field.
func overlap(a, b string) bool {
	stem := func(path string) string {
		path, _, _ = strings.Cut(strings.TrimPrefix(path, "."), "[")
		return path + "."
	}
	return strings.HasPrefix(stem(a), stem(b)) || strings.HasPrefix(stem(b), stem(a))
}

// withoutAllocations leaves out of a Service the addresses and ports that the live one has, and will give up.
func withoutAllocations(o, existing *kube.Object) *kube.Object {
	if id := kube.IDOf(o); id.Group != "" || id.Kind != "Service" {
		return o
	}
	service := o.DeepCopy()
	wanted, _ := service.Object["spec"].(map[string]any)
	live, _ := existing.Object["spec"].(map[string]any)
	address, _, _ := unstructured.NestedString(live, "clusterIP")
	addresses, _, _ := unstructured.NestedStringSlice(wanted, "clusterIPs")
	if address != "None" && (wanted["clusterIP"] == address || slices.Contains(addresses, address)) {
		delete(wanted, "clusterIP")
		delete(wanted, "clusterIPs")
	}
	taken := map[int64]bool{}
	eachNodePort(live, func(port int64, _ func()) { taken[port] = true })
	eachNodePort(wanted, func(port int64, drop func()) {
		if taken[port] {
			drop()
		}
	})
	return service
}

func eachNodePort(spec map[string]any, visit func(port int64, drop func())) {
	look := func(fields map[string]any, key string) {
		if port, set := fields[key].(int64); set {
			visit(port, func() { delete(fields, key) })
		}
	}
	look(spec, "healthCheckNodePort")
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		look(fields, "nodePort")
	}
}

// isImmutable matches the wordings of the API server, which has no code for this.
func isImmutable(err error) bool {
	for _, words := range []string{"immutable", "may not change", "cannot change", "updates to statefulset spec", "updates to parameters are forbidden"} {
		if strings.Contains(err.Error(), words) {
			return true
		}
	}
	return false
}
