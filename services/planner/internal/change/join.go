package change

import (
	"cmp"
	"encoding/hex"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// registerPull puts a cluster into pull mode, or gives it a new join token, or both.
func (d *Draft) registerPull(key api.Key, r contract.Registration) {
	stored := catalog.Lookup[*api.Cluster](d.stored, key)
	isPull := stored != nil && stored.Spec.PullMode
	switch {
	case d.Grant != nil:
		// An agent reads the sources and Secrets that its cluster's units are made of, which is more than a cluster gets.
		d.Verdict.Refusal = contract.Forbidden
		d.Refuse(api.Key{}, "data.pullMode", "only an admin may register a cluster in pull mode, or give it a join token")
		return
	case r.Kubeconfig != "" || r.Renewal != nil:
		d.Refuse(key, "data.kubeconfig", "and data.renewal do not suit a cluster in pull mode")
		return
	case !isPull && !r.PullMode:
		d.Refuse(key, "data.join", "needs a cluster in pull mode")
		return
	}
	// A token alone leaves the document as it is, whoever owns that.
	edits := !isPull || d.changesLabels(key, r.Labels)
	if edits && !d.leavesSyncedAlone(key, r) && !d.mayEdit(key) {
		return
	}
	entry := d.storedOrNew(key)
	if !isPull {
		entry.Join = nil
	}
	if r.Join != nil && !d.invite(entry, *r.Join) {
		return
	}
	if !edits && (entry.Origin != nil || entry.Synced != nil) {
		d.Report(key, d.Put(entry))
		return
	}
	spec := &entry.Object.(*api.Cluster).Spec
	spec.PullMode, spec.KubeconfigName, spec.KubeconfigKeyName, spec.TokenRequestRenewalOption = true, "", "", nil
	setRegisteredLabels(entry, r.Labels)
	d.storeRegistered(entry)
}

// invite reports whether the token is valid. It replaces any earlier one.
func (d *Draft) invite(entry *catalog.Entry, token contract.JoinToken) bool {
	key := api.KeyOf(entry.Object)
	if sum, err := hex.DecodeString(string(token.SHA256)); err != nil || len(sum) != 32 || hex.EncodeToString(sum) != string(token.SHA256) {
		d.Refuse(key, "data.join.sha256", "must be a SHA-256 sum in lower-case hexadecimal")
		return false
	}
	life := time.Duration(token.Seconds) * time.Second
	if token.Seconds < 1 || token.Seconds > limits.JoinTokenHours*60*60 {
		d.Refuse(key, "data.join.seconds", "a join token may last from a second to %d hours", limits.JoinTokenHours)
		return false
	}
	earlier := cmp.Or(entry.Join, &wire.Join{Period: token.SHA256})
	entry.Join = &wire.Join{SHA256: token.SHA256, Expires: d.change.Time.Add(life), Period: earlier.Period}
	return true
}

// keepJoin carries a cluster's token over an edit, but not into a new time in pull mode.
func keepJoin(entry, old *catalog.Entry) {
	cluster, isCluster := entry.Object.(*api.Cluster)
	if !isCluster || old == nil || entry.Join != nil {
		return
	}
	if comesBack := cluster.Spec.PullMode && !old.Object.(*api.Cluster).Spec.PullMode; !comesBack {
		entry.Join = old.Join
	}
}
