package change

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Observe stores the version that a probe found, so that selectors and templates see it.
func (d *Draft) Observe(report *wire.Report) {
	d.fromReports = true
	stored := catalog.Lookup[*api.Cluster](d.stored, report.Cluster)
	seen := report.Connection.Version
	if stored == nil || stored.UID != report.Incarnation || seen == "" || seen == stored.Status.Version {
		return
	}
	// Each cluster of a fleet comes here once, so only what is edited is copied.
	cluster := *stored
	cluster.Labels = maps.Clone(stored.Labels)
	cluster.Status.Ready, cluster.Status.Version = true, seen
	keepClusterLabels(&cluster)
	d.Put(&catalog.Entry{Object: &cluster, Memory: d.stored.Get(report.Cluster).Memory})
}

func keepClusterLabels(cluster *api.Cluster) {
	metav1.SetMetaDataLabel(&cluster.ObjectMeta, api.LabelAgent, "present")
	if v, err := version.ParseGeneric(cluster.Status.Version); err == nil {
		cluster.Labels[api.LabelKubernetesVersion] = fmt.Sprintf("v%d.%d.%d", v.Major(), v.Minor(), v.Patch())
	}
}

// Renew puts a kubeconfig with a new token beside the user's own.
func (d *Draft) Renew(renewal wire.Renewal) {
	cluster := catalog.Lookup[*api.Cluster](d.stored, renewal.Cluster)
	if cluster == nil || cluster.Spec.TokenRequestRenewalOption == nil {
		d.Refuse(renewal.Cluster, "", "does not ask for its token to be renewed")
		return
	}
	if current, err := resolve.Kubeconfig(d.stored, cluster); err != nil || wire.Sum(current) != renewal.Replaces {
		d.Refuse(renewal.Cluster, "", "has been given another kubeconfig meanwhile")
		return
	}
	entry := clone(d.stored.Get(cluster.KubeconfigSecret()))
	secret := entry.Object.(*corev1.Secret)
	applied := wire.DigestOf(secret.Data)
	if entry.Renewed != nil {
		applied = entry.Renewed.Applied
	}
	entry.Renewed = &wire.Renewed{
		Key:  cmp.Or(cluster.Spec.TokenRequestRenewalOption.KubeconfigKeyName, resolve.RenewedKey),
		From: cluster.Spec.KubeconfigKeyName, Time: d.change.Time, Applied: applied, Superseded: wire.DigestOf(secret.Data),
	}
	secret.Data[entry.Renewed.Key] = renewal.Kubeconfig
	d.Report(api.KeyOf(secret), d.Put(entry))
}

// keepRenewal lets a user apply the same file again without bringing its expired token back.
func keepRenewal(entry, old *catalog.Entry) {
	if old.Renewed == nil {
		return
	}
	secret, stored := entry.Object.(*corev1.Secret), old.Object.(*corev1.Secret)
	if given := wire.DigestOf(secret.Data); given == old.Renewed.Applied || given == old.Renewed.Superseded || given == wire.DigestOf(stored.Data) {
		secret.Data, entry.Renewed = maps.Clone(stored.Data), old.Renewed
	}
}
