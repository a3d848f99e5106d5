package helm

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
)

// hookSource is the Source of the resources that Build makes of a hook's manifest.
const hookSource = "hook"

// annotationHookOf is on a tenant's hooks, and names its user. Helm marks no hook for its release.
const annotationHookOf = "tender.dev/hook-of"

// isHookManifest goes by the document's own annotation, as Helm does. The items of a List that is a hook need not have it.
// Helm passes each hook's manifest by itself, and keeps hooks out of a release's.
func isHookManifest(manifest []byte) bool {
	var head releaseutil.SimpleHead
	if yaml.Unmarshal(manifest, &head) != nil || head.Metadata == nil {
		return false
	}
	_, annotated := head.Metadata.Annotations[release.HookAnnotation]
	return annotated
}

// createHook leaves the live object in info, for the wait that follows.
func (c cluster) createHook(info *resource.Info) error {
	hook := info.Object.(*kube.Object)
	if c.patchesHooks() && storesRawHooks(c.records.last()) {
		patched, err := c.Finish([]*kube.Object{hook.DeepCopy()})
		if err != nil {
			return err
		}
		if len(patched) == 0 {
			info.Object = &kube.Object{}
			return nil
		}
		hook = patched[0]
	}
	if user := c.Cluster.User(); user != "" {
		apply.Stamp(hook, nil, map[string]string{annotationHookOf: user})
	}
	live, err := c.create(hook)
	if apierrors.IsAlreadyExists(err) {
		live, err = c.renewHook(hook, err)
	}
	if err != nil {
		return err
	}
	info.Object = live
	return apply.AwaitServed(c.ctx, c.Cluster, live)
}

func (c cluster) create(hook *kube.Object) (*kube.Object, error) {
	objects, err := c.Cluster.For(c.ctx, hook)
	if err != nil {
		return nil, err
	}
	options := metav1.CreateOptions{FieldManager: apply.ManagerHelm, FieldValidation: metav1.FieldValidationStrict}
	if c.Options.DisableOpenAPIValidation {
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	var created *kube.Object
	// A ResourceQuota that is updated at the same time answers with a conflict.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		created, err = objects.Create(c.ctx, hook, options)
		return err
	})
	return created, err
}

// renewHook applies a hook in place over its last run, as Helm 4 does. Only a Job or Pod is made again, or it would not run.
func (c cluster) renewHook(hook *kube.Object, exists error) (*kube.Object, error) {
	if ledger.RunsOnce(kube.IDOf(hook)) {
		if err := c.deleteHook(hook); err != nil {
			return nil, err
		}
		if err := c.awaitDeleted(hook); err != nil {
			return nil, err
		}
		return c.create(hook)
	}
	items, err := apply.Observe(c.ctx, c.Cluster, []*kube.Object{hook})
	if err != nil {
		return nil, err
	}
	if live := items[0].Live; live != nil && !c.ownsHook(live) {
		if apply.IsContainer(live) {
			return applyAsGuest(c.ctx, c.Cluster, hook, false)
		}
		return nil, exists
	}
	writer := c.Writer(c.steps.Recorded())
	writer.Permissions = c.steps.Permissions()
	err = writer.Write(c.ctx, items)
	c.steps.Written(items)
	return items[0].Live, err
}

// ownsHook tells a hook's last run from an object that merely has its name.
func (c cluster) ownsHook(live *kube.Object) bool {
	if owner := apply.ReleaseOf(live); owner != "" {
		return owner == c.Namespace+"/"+c.Name
	}
	if c.Cluster.User() != "" && !c.isTenantsHook(live) {
		return false
	}
	_, annotated := live.GetAnnotations()[release.HookAnnotation]
	return (annotated || writtenBy(live, apply.ManagerHelm)) && apply.ProfileOf(live, "").Name == "" && !writtenBy(live, guestManager)
}

// isTenantsHook also knows a hook that the release ran before it was the tenant's.
func (c cluster) isTenantsHook(live *kube.Object) bool {
	if user, marked := live.GetAnnotations()[annotationHookOf]; marked {
		return user == c.Cluster.User()
	}
	hasRun := func(hook *release.Hook) bool {
		return hook.Kind == live.GetKind() && hook.Name == live.GetName() && hook.LastRun.Phase == release.HookPhaseSucceeded
	}
	return slices.ContainsFunc(c.records.history, func(rel *release.Release) bool { return slices.ContainsFunc(rel.Hooks, hasRun) })
}

// deleteHook deletes a hook's object if the ledger lets it go. One that stays is applied in place at its next run.
func (c cluster) deleteHook(hook *kube.Object) error {
	if hook.GetName() == "" {
		return nil
	}
	candidate := ledger.Candidate{OwnedObject: apply.Owned(hook)}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := c.Cluster.Live(c.ctx, candidate.OwnedObject)
		if err != nil || live == nil {
			return err
		}
		candidate.Live = apply.StateOf(live)
		candidate.Live.Ours = c.ownsHook(live)
		decided := ledger.Decide(ledger.Removal{Permissions: c.steps.Permissions(), Purpose: ledger.Hook, Candidates: []ledger.Candidate{candidate}}).Steps[0]
		if decided.Action != ledger.Delete {
			return nil
		}
		c.deletedHooks[candidate.ObjectID] = live
		return apply.Delete(c.ctx, c.Cluster, decided, live, metav1.DeletePropagationBackground)
	})
	if err != nil {
		return redact.Errorf("delete %s: %w", candidate.ObjectID, err)
	}
	return nil
}

// skipHooksThatRan keeps an uninstall that was put off, as by a finalizer, from running its pre-delete hooks again.
func skipHooksThatRan(rel *release.Release) {
	unfinished := func(hook *release.Hook) bool {
		return slices.Contains(hook.Events, release.HookPreDelete) && hook.LastRun.Phase != release.HookPhaseSucceeded
	}
	if rel.Info.Status != release.StatusUninstalling || slices.ContainsFunc(rel.Hooks, unfinished) {
		return
	}
	for _, hook := range rel.Hooks {
		hook.Events = slices.DeleteFunc(hook.Events, func(event release.HookEvent) bool { return event == release.HookPreDelete })
	}
}
