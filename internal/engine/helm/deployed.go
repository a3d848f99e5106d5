package helm

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The label of a revision's record that has its status, and the status of the revision that runs.
const (
	StatusLabel    = "status"
	StatusDeployed = "deployed"
)

// RecordLabel selects the Secrets that hold revisions.
const RecordLabel = "owner=helm"

// RecordOf is the Secret that holds a revision. Helm writes to it when it replaces or uninstalls the revision.
func RecordOf(id api.ObjectID, revision int) api.ObjectID {
	return api.ObjectID{Kind: string(api.KindSecret), Namespace: id.Namespace, Name: recordKey(&release.Release{Name: id.Name, Version: revision})}
}

// Deployed is the revision that runs, or nil.
func (i *Installed) Deployed() *wire.ReleaseState { return i.session.records.state() }

// LastRevision is the number of the newest, whatever has become of it. The release must exist.
func (i *Installed) LastRevision() int { return i.session.records.last().Version }

// deployed returns nil if no revision is deployed.
func (r *records) deployed() *release.Release {
	for _, rel := range slices.Backward(r.history) {
		if rel.Info.Status == release.StatusDeployed {
			return rel
		}
	}
	return nil
}

// state describes the deployed revision, if there is one.
func (r *records) state() *wire.ReleaseState {
	rel := r.deployed()
	if rel == nil || rel.Chart == nil || rel.Chart.Metadata == nil {
		return nil
	}
	about := rel.Chart.Metadata
	return &wire.ReleaseState{
		Revision: rel.Version, Values: wire.DigestOf(rel.Config), Name: about.Name, Version: about.Version, AppVersion: about.AppVersion, Icon: about.Icon,
		Confidential: r.mayHoldSecrets() || rel.Labels[labelAdopted] != "",
	}
}

// mayHoldSecrets reports whether the deployed revision's values may come from a Secret. Of somebody else's release
// nobody knows where they came from.
func (r *records) mayHoldSecrets() bool {
	deployed := r.deployed()
	return deployed != nil && (deployed.Labels[apply.MarkConfidential] != "" || deployed.Labels[labelDigest] == "")
}
