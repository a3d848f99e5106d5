package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// RenewedKey is where in its Secret a renewed kubeconfig goes, unless the cluster names another key.
const RenewedKey = "re-kubeconfig"

// View pins the cluster as templates see it.
func (r *Resolver) View(cluster *api.Cluster) api.Digest { return r.blob(catalog.View(cluster)) }

// Query pins what an observer asks of clusters.
func (r *Resolver) Query(query *wire.Query) api.Digest { return r.blob(wire.Canonical(query)) }

// Access says how a worker reaches the cluster.
func (r *Resolver) Access(cluster *api.Cluster) wire.Access {
	access := wire.Access{
		FailureThreshold: catalog.FailureThreshold(cluster),
		Renewal:          cluster.Spec.TokenRequestRenewalOption,
	}
	if spec := &cluster.Spec; len(spec.ReadinessChecks)+len(spec.LivenessChecks) > 0 {
		access.Checks = r.blob(wire.Canonical(wire.ClusterChecks{Readiness: spec.ReadinessChecks, Liveness: spec.LivenessChecks}))
	}
	if entry := r.stored.Get(api.KeyOf(cluster)); entry != nil && entry.Join != nil {
		access.Join = *entry.Join
	}
	if cluster.Spec.PullMode {
		access.Pull = true
		return access
	}
	kubeconfig, err := Kubeconfig(r.stored, cluster)
	if err != nil {
		access.Problem = err.Error()
		return access
	}
	access.Kubeconfig = r.blob(kubeconfig)
	if renewed := renewal(r.stored, cluster); renewed != nil {
		access.RenewedAt = renewed.Time
	}
	return access
}

// Kubeconfig returns the kubeconfig that is in force for a cluster.
func Kubeconfig(stored *catalog.Catalog, cluster *api.Cluster) ([]byte, error) {
	key := cluster.KubeconfigSecret()
	secret := catalog.Lookup[*corev1.Secret](stored, key)
	if secret == nil {
		return nil, fmt.Errorf("%s, which is to hold the cluster's kubeconfig, does not exist", key)
	}
	if owner := api.TenantOf(secret); !owner.IsZero() {
		return nil, fmt.Errorf("%s, which is to hold the cluster's kubeconfig, belongs to tenant %s", key, owner)
	}
	present := slices.Sorted(maps.Keys(secret.Data))
	candidates := KubeconfigKeys(cluster, present)
	if renewed := renewal(stored, cluster); renewed != nil {
		candidates = []string{renewed.Key}
	}
	for _, name := range candidates {
		if len(secret.Data[name]) > 0 {
			return secret.Data[name], nil
		}
	}
	return nil, fmt.Errorf("%s has no kubeconfig under %s; its keys are [%s], and spec.kubeconfigKeyName picks one",
		key, strings.Join(candidates, " or "), strings.Join(present, " "))
}

// KubeconfigKeys lists where the user's kubeconfig is looked for, in order, in a Secret that has the present keys.
func KubeconfigKeys(cluster *api.Cluster, present []string) []string {
	switch {
	case cluster.Spec.KubeconfigKeyName != "":
		return []string{cluster.Spec.KubeconfigKeyName}
	case len(present) == 1:
		return present
	}
	return []string{RenewedKey, "kubeconfig", "value"}
}

func renewal(stored *catalog.Catalog, cluster *api.Cluster) *wire.Renewed {
	renewed := stored.Get(cluster.KubeconfigSecret()).Renewed
	if renewed == nil || renewed.From != cluster.Spec.KubeconfigKeyName {
		return nil
	}
	return renewed
}
