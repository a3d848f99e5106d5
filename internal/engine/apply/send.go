package apply

import (
	"context"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// mostUpdates bounds the search for what stands in the way of one object.
const mostUpdates = 16

// sender writes one object, or asks what that would leave. It uses server-side apply, and where that cannot do what
// client-side apply can, it merges the object itself and sends an update.
type sender struct {
	*Writer
	objects dynamic.ResourceInterface
	dryRun  []string
}

func (s sender) send(ctx context.Context, wanted, live *kube.Object) (*kube.Object, error) {
	if live != nil && s.Replace {
		wanted = wanted.DeepCopy()
		wanted.SetResourceVersion(live.GetResourceVersion())
		return s.update(ctx, wanted)
	}
	if live == nil || soleWriter(live, s.Manager) {
		return s.applyOrMerge(ctx, wanted, live)
	}
	m := managementOf(live, s.Manager, s.succeeded(ctx, wanted, live)...)
	if m.shared && keepsDropped(wanted, live, m) && s.isWhole(ctx, wanted, live) {
		return s.mergeAndApply(ctx, withoutNullKeys(wanted), live, m)
	}
	if m.gains && s.dryRun != nil {
		// A dry run cannot hand fields over first.
		m.due = m.actual
		return s.merge(ctx, withoutNullKeys(wanted), live, m)
	}
	live, err := s.handOver(ctx, live, m)
	if err != nil {
		return nil, err
	}
	return s.applyOrMerge(ctx, wanted, live)
}

// succeeded lists the field managers that this write takes over from, so that it drops the fields which they had and it
// lacks. They are kubectl apply, and a plain unit that has passed the object on to a release.
func (s sender) succeeded(ctx context.Context, wanted, live *kube.Object) []string {
	id, managers := kube.IDOf(wanted), kubectlAppliers(live, s.Manager)
	former := s.recorded(id).Former
	if s.Manager == ManagerHelm && former != "" && string(former) == live.GetAnnotations()[annotationOwner] {
		managers = append(managers, ManagerPlain)
	}
	// A hook or a CRD of a crds folder has no mark, and does not become the unit's own. And a unit names a Namespace to
	// have it, not to take others' labels off it.
	adopts := Hash(wanted) != "" || ReleaseOf(wanted) != ""
	if len(managers) == 0 || !adopts || id.IsNamespace() || !s.isWhole(ctx, wanted, live) {
		return nil
	}
	return managers
}

// isWhole reports whether a manifest could make its object by itself. A manifest that could not only adds to somebody else's
// object, and must take no fields from them. If the server does not tell, it counts as not whole.
func (s sender) isWhole(ctx context.Context, wanted, live *kube.Object) bool {
	return s.wouldCreate(ctx, wanted, live) == nil
}

// keepsDropped reports whether server-side apply would keep a field that is no longer wanted, because an editor or the
// creator owns it too.
func keepsDropped(wanted, live *kube.Object, m management) bool {
	fields := withoutNullKeys(wanted).Object
	return !reflect.DeepEqual(merge(fields, live.Object, m.due), merge(fields, live.Object, m.actual))
}

// handOver gives the writer its predecessors' fields.
func (s sender) handOver(ctx context.Context, live *kube.Object, m management) (*kube.Object, error) {
	if !m.gains {
		return live, nil
	}
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.ManagedFields = live.GetResourceVersion(), m.entries()
	live, err := s.objects.Patch(ctx, live.GetName(), types.MergePatchType, wire.Canonical(patch), metav1.PatchOptions{FieldManager: s.Manager})
	if err != nil {
		return nil, redact.Errorf("take over its fields: %w", err)
	}
	return live, nil
}

func (s sender) applyOrMerge(ctx context.Context, wanted, live *kube.Object) (*kube.Object, error) {
	applied, err := s.apply(ctx, wanted)
	if err == nil {
		return applied, nil
	}
	bare := withoutNullKeys(wanted)
	if apierrors.IsInvalid(err) && !reflect.DeepEqual(bare, wanted) {
		applied, err = s.apply(ctx, bare)
	}
	switch {
	case s.cannotApply(err) && live == nil:
		return s.objects.Create(ctx, bare, metav1.CreateOptions{FieldManager: s.Manager, FieldValidation: s.validation(), DryRun: s.dryRun})
	case live == nil, !s.cannotApply(err) && !mayHaveObstacle(err):
		return applied, err
	}
	whole, m := s.isWhole(ctx, wanted, live), managementOf(live, s.Manager)
	if !whole {
		m.due = m.actual
	}
	if s.cannotApply(err) {
		m.claim(bare)
		return s.merge(ctx, bare, live, m)
	}
	if !whole {
		// What is invalid by itself has nothing standing in its way.
		return nil, err
	}
	return s.mergeAndApply(ctx, bare, live, m)
}

func (s sender) apply(ctx context.Context, wanted *kube.Object) (*kube.Object, error) {
	options := kube.ApplyOptions(s.Manager)
	options.DryRun = s.dryRun
	return s.objects.Patch(ctx, wanted.GetName(), types.ApplyPatchType, kube.Encode(wanted.Object), options)
}

func (s sender) update(ctx context.Context, o *kube.Object) (*kube.Object, error) {
	return s.objects.Update(ctx, o, metav1.UpdateOptions{FieldManager: s.Manager, FieldValidation: s.validation(), DryRun: s.dryRun})
}

// mergeAndApply follows the update with an apply. An update claims only the fields that it changes, and drift in the
// others would go unseen.
func (s sender) mergeAndApply(ctx context.Context, wanted, live *kube.Object, m management) (*kube.Object, error) {
	live, err := s.merge(ctx, wanted, live, m)
	if err != nil || s.dryRun != nil {
		return live, err
	}
	if live, err = s.handOver(ctx, live, managementOf(live, s.Manager)); err != nil {
		return nil, err
	}
	applied, err := s.apply(ctx, wanted)
	if s.cannotApply(err) || isInvalidField(err) {
		return live, nil
	}
	return applied, err
}

// merge sends the merged object. If the server finds that invalid, it tries again without the obstacles.
func (s sender) merge(ctx context.Context, wanted, live *kube.Object, m management) (*kube.Object, error) {
	merged := (&kube.Object{Object: mergeMap(wanted.Object, live.Object, m.due)}).DeepCopy()
	merged.SetResourceVersion(live.GetResourceVersion())
	if m.gains {
		merged.SetManagedFields(m.entries())
	}
	updated, refusal := s.update(ctx, merged)
	// A custom resource's rules may be meant to stop this very change, as with a field that locks it.
	if !isInvalidField(refusal) || isOutsideKubernetes(wanted) {
		return updated, refusal
	}
	choices := obstacles(merged.Object, wanted.Object, causesOf(refusal))
	for range mostUpdates {
		// Nothing else is to blame for a field that cannot change.
		if len(choices) == 0 || isImmutable(refusal) {
			break
		}
		cleared := without(merged, choices[0])
		updated, err := s.update(ctx, cleared)
		switch {
		case !isInvalidField(err):
			return updated, err
		case len(causesOf(err)) < len(causesOf(refusal)):
			merged, refusal = cleared, err
			choices = obstacles(merged.Object, wanted.Object, causesOf(refusal))
		default:
			choices = choices[1:]
		}
	}
	return nil, refusal
}

// wouldCreate sends a dry run of the object's creation. The server finds the name taken only after validation and
// admission, so that answer counts as a success.
func (s sender) wouldCreate(ctx context.Context, wanted, live *kube.Object) error {
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: s.validation()}
	_, err := s.objects.Create(ctx, withoutAllocations(withoutNullKeys(wanted), live), options)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (w *Writer) validation() string {
	if w.Lenient {
		return metav1.FieldValidationIgnore
	}
	return metav1.FieldValidationStrict
}

// cannotApply reports whether server-side apply has refused an object that the older verbs take. It has no code for this.
func (w *Writer) cannotApply(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "duplicate entries for key") || w.Lenient && strings.Contains(err.Error(), "field not declared in schema"))
}

func mayHaveObstacle(err error) bool { return isInvalidField(err) && !isImmutable(err) }

// isInvalidField leaves out an admission policy's refusal, which is Invalid too but names no field.
func isInvalidField(err error) bool { return apierrors.IsInvalid(err) && len(causesOf(err)) > 0 }

func withoutNullKeys(o *kube.Object) *kube.Object {
	return &kube.Object{Object: withoutNulls(o.Object).(map[string]any)}
}
