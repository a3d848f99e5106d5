package helm

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// guestManager writes a chart's hook or crds folder onto a CRD or Namespace that somebody else has made. All releases
// share the manager helm, so a write under that name would drop the fields and marks of the release that owns the object.
const guestManager = "tender-guest"

var errTenantAsGuest = redact.Errorf("it is not this release's, and a tenant's hook or crds folder does not write to what others have made")

func writtenBy(live *kube.Object, manager string) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
}

// hasOwner reports whether a live object belongs to a release or a profile.
func hasOwner(live *kube.Object) bool {
	return apply.ReleaseOf(live) != "" || apply.ProfileOf(live, "").Name != ""
}

func applyAsGuest(ctx context.Context, cluster *kube.Client, wanted *kube.Object, dryRun bool) (*kube.Object, error) {
	if cluster.User() != "" && !dryRun {
		return nil, errTenantAsGuest
	}
	objects, err := cluster.For(ctx, wanted)
	if err != nil {
		return nil, err
	}
	options := metav1.ApplyOptions{FieldManager: guestManager, Force: true}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return objects.Apply(ctx, wanted.GetName(), wanted, options)
}
