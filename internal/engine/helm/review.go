package helm

import (
	"context"
	"regexp"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// discoveryPath matches the list of an API's kinds, which a lookup asks for first and any user of a cluster may read.
var discoveryPath = regexp.MustCompile(`^/(api|apis/[a-z0-9][a-z0-9.-]*)/v[0-9][a-z0-9]*$`)

// nothingFound is what every other lookup finds in a reviewer's plan.
const nothingFound = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404}`

// Reviewed is what a chart renders to in a reviewer's plan.
type Reviewed struct {
	Version string
	Objects []*kube.Object
	// CRDs are those of the crds folders that would be written.
	CRDs  []*kube.Object
	Hooks []contract.Hook
}

// Review renders an install, or else an upgrade, without the release's records: those have the real values.
func (r *Release) Review(ctx context.Context, installs bool) (found Reviewed, err error) {
	s := r.newSession(ctx)
	loaded, err := s.load()
	if err != nil {
		return found, err
	}
	found.Version = loaded.Chart.Metadata.Version
	if err := s.learnCapabilities(); err != nil {
		return found, err
	}
	r.Secrets.Missed = r.Secrets.Missed || !installs && r.reusesValues()
	request := s.renderRequest()
	request.Release.IsInstall, request.Release.IsUpgrade = installs, !installs
	made, err := s.runChart(request)
	if err != nil && !installs && r.Secrets.Missed {
		// Many charts refuse an upgrade for which they find no password on the cluster.
		made, err = s.runChart(s.renderRequest())
	}
	if err != nil {
		return found, err
	}
	if found.Objects, err = s.finished(made); err != nil {
		return found, err
	}
	found.Hooks = r.hooksToRun(made.Hooks, installs)
	crds, err := s.crds().due(s.crdPolicy(loaded, installs))
	for _, crd := range crds {
		found.CRDs = append(found.CRDs, crd.Wanted)
	}
	return found, err
}

// Admission is the check of ownership for an install, or else an upgrade, of a release whose objects are on record.
func (r *Release) Admission(recorded []wire.OwnedObject, installs bool) *Admission {
	return r.admission(recorded, installs)
}
