package change

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// kubeconfigKey is where in a Secret the kubeconfig of a new cluster goes.
const kubeconfigKey = "kubeconfig"

// ClusterKey is the key of the SveltosCluster that an event names. The namespace may be empty.
func ClusterKey(namespace, name string) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

// Register edits a cluster and its Secret in place, and makes those that are missing. Unlike an apply it removes
// nothing, and a later apply does not remove the labels that it sets.
func (d *Draft) Register(r contract.Registration) {
	key := ClusterKey(r.Namespace, r.Name)
	if r.PullMode || r.Join != nil {
		d.registerPull(key, r)
		return
	}
	if r.Kubeconfig == "" {
		d.Refuse(key, "data.kubeconfig", "is required")
		return
	}
	d.Grant.noteLabels(key, r.Labels, nil)
	if !d.leavesSyncedAlone(key, r) && !d.mayEdit(key) {
		return
	}
	entry := d.storedOrNew(key)
	cluster := entry.Object.(*api.Cluster)
	if d.stored.Get(key) == nil || cluster.Spec.PullMode || borrowsSecret(d.stored, cluster) {
		useOwnSecret(cluster)
	}
	cluster.Spec.PullMode = false
	setRegisteredLabels(entry, r.Labels)
	cluster.Spec.TokenRequestRenewalOption = renewalAfter(r, cluster.Spec.TokenRequestRenewalOption)
	if !d.storeRegistered(entry) || !d.mayEdit(cluster.KubeconfigSecret()) {
		return
	}
	secret := d.storedOrNew(cluster.KubeconfigSecret())
	replaceKubeconfig(secret, cluster, r.Kubeconfig)
	d.storeRegistered(secret)
}

func setRegisteredLabels(entry *catalog.Entry, labels map[string]string) {
	cluster := entry.Object.(*api.Cluster)
	for label, value := range labels {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, label, value)
	}
	disown(entry, slices.Collect(maps.Keys(labels)))
	keepClusterLabels(cluster)
}

// leavesSyncedAlone reports whether a cluster is a FleetSync's, and a registration gives it no more than credentials.
func (d *Draft) leavesSyncedAlone(key api.Key, r contract.Registration) bool {
	entry := d.stored.Get(key)
	if entry == nil || entry.Synced == nil || d.changesLabels(key, r.Labels) {
		return false
	}
	cluster := entry.Object.(*api.Cluster)
	if cluster.Spec.PullMode != r.PullMode {
		return !entry.Synced.Credentials
	}
	return !entry.Synced.Credentials || r.Renewal == nil && !borrowsSecret(d.stored, cluster)
}

// changesLabels reports whether a stored cluster lacks any of some labels, or has it from a classifier.
func (d *Draft) changesLabels(key api.Key, labels map[string]string) bool {
	entry := d.stored.Get(key)
	for label, value := range labels {
		_, classified := entry.Classified.Owners[label]
		if stored, has := entry.Object.GetLabels()[label]; !has || stored != value || classified {
			return true
		}
	}
	return false
}

// storedOrNew returns an entry that the caller may edit.
func (d *Draft) storedOrNew(key api.Key) *catalog.Entry {
	if old := d.stored.Get(key); old != nil {
		return clone(old)
	}
	object := api.New(key.Kind)
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return &catalog.Entry{Object: object}
}

// storeRegistered reports whether the entry is valid.
func (d *Draft) storeRegistered(entry *catalog.Entry) bool {
	key := api.KeyOf(entry.Object)
	admitted, err := admission.AdmitGenerated(entry.Object, false)
	if err != nil {
		d.refuseFor(key, err)
		return false
	}
	if cluster, ok := admitted.(*api.Cluster); ok {
		cluster.Status = entry.Object.(*api.Cluster).Status
	}
	entry.Object = admitted
	d.Report(key, d.Put(entry))
	return true
}

// borrowsSecret reports whether writing to the cluster's Secret would change what is not the cluster's own.
func borrowsSecret(stored *catalog.Catalog, cluster *api.Cluster) bool {
	if cluster.Spec.KubeconfigName == "" {
		return false
	}
	secret := cluster.KubeconfigSecret()
	if entry := stored.Get(secret); entry != nil && (entry.Origin != nil || entry.Generated != nil) {
		return true
	}
	for key, entry := range stored.Clusters() {
		if key != api.KeyOf(cluster) && entry.Object.(*api.Cluster).KubeconfigSecret() == secret {
			return true
		}
	}
	return false
}

func useOwnSecret(cluster *api.Cluster) {
	cluster.Spec.KubeconfigName, cluster.Spec.KubeconfigKeyName = "", kubeconfigKey
	if len(cluster.KubeconfigSecret().Name) > validation.DNS1123SubdomainMaxLength {
		cluster.Spec.KubeconfigName = "kubeconfig-" + string(wire.Sum([]byte(cluster.Name)))
	}
}

// renewalAfter is the option that a cluster has after a registration.
func renewalAfter(r contract.Registration, stored *api.TokenRenewal) *api.TokenRenewal {
	if r.Renewal == nil || stored == nil {
		return cmp.Or(r.Renewal, stored)
	}
	renewal := *r.Renewal
	renewal.KubeconfigKeyName = cmp.Or(renewal.KubeconfigKeyName, stored.KubeconfigKeyName)
	if r.KeepTokenDuration {
		renewal.TokenDuration = stored.TokenDuration
	}
	// An interval that suited the old duration may be too long for a new one: two renewals must be able to fail.
	suits := renewal.TokenDuration == stored.TokenDuration || stored.RenewTokenRequestInterval.Duration <= renewal.TokenDuration.Duration/3
	if r.KeepRenewInterval && suits {
		renewal.RenewTokenRequestInterval = stored.RenewTokenRequestInterval
	}
	return &renewal
}

// replaceKubeconfig drops a renewed kubeconfig even if the given one is unchanged, since its token may have expired.
func replaceKubeconfig(entry *catalog.Entry, cluster *api.Cluster, kubeconfig string) {
	secret := entry.Object.(*corev1.Secret)
	if !api.TenantOf(secret).IsZero() {
		// A tenant has taken the name ahead of the cluster.
		tenancy.Stamp(secret, api.Tenant{})
		secret.Data, entry.Synced = nil, nil
	}
	if entry.Renewed != nil && entry.Renewed.From == cluster.Spec.KubeconfigKeyName {
		delete(secret.Data, entry.Renewed.Key)
		entry.Renewed = nil
	}
	key := cmp.Or(cluster.Spec.KubeconfigKeyName, kubeconfigKey)
	for _, candidate := range resolve.KubeconfigKeys(cluster, slices.Collect(maps.Keys(secret.Data))) {
		if _, present := secret.Data[candidate]; present {
			key = candidate
			break
		}
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[key] = []byte(kubeconfig)
}
