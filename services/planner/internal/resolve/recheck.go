package resolve

import (
	"fmt"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// A rollback and a promotion keep old content, and may keep the keys and the repository's document of that time too.
// What they keep must still pass with the keys and the verify that are stored now.

// keepsContent reports whether the result may have other content than its sources' last fetches. No cluster gets a survey's.
func (r *resolution) keepsContent() bool {
	return r.rollback != nil || r.pinning != nil && !r.pinning.surveys
}

// withStoredTrust returns a want with the trust that read gives when nothing is kept.
func (r *resolution) withStoredTrust(want Want, read func() (*signature.Trust, error)) (Want, error) {
	rollback, pinning := r.rollback, r.pinning
	r.rollback, r.pinning = nil, nil
	defer func() { r.rollback, r.pinning = rollback, pinning }()
	trust, err := read()
	request := *want.Request
	request.Trust, want.Request = trust, &request
	return want, err
}

// recheckRepository is recheck for a fetch of a repository, whose document may be a kept one.
func (r *resolution) recheckRepository(repository api.Object, want Want, kept wire.Source) (err error) {
	if !r.keepsContent() {
		return nil
	}
	r.memo.reads = append(r.memo.reads, want.Owner)
	if entry := r.stored.Get(want.Owner); entry != nil {
		if err := recheckByFlux(repository, entry.Object); err != nil {
			return err
		}
		if want, err = withVerifyOf(entry.Object, want); err != nil {
			return err
		}
		if isVerified(entry.Object) {
			repository = entry.Object
		}
	}
	if want, err = r.withStoredTrust(want, func() (*signature.Trust, error) { return r.repositoryTrust(repository, want) }); err != nil {
		return err
	}
	return r.recheck(want.Owner.String(), want, kept)
}

// withVerifyOf returns a repository's want with the verify of its stored document, if that has one.
func withVerifyOf(document api.Object, want Want) (Want, error) {
	if !isVerified(document) {
		return want, nil
	}
	request := *want.Request
	switch stored := document.(type) {
	case *api.GitRepository:
		if request.Git != nil {
			request.Git = new(*request.Git)
			request.Git.Verify = stored.Spec.Verify
		}
	case *api.OCIRepository:
		if request.OCI != nil {
			request.OCI = new(*request.OCI)
			request.OCI.Verify = stored.Spec.Verify
		}
	}
	if request.URL != nil {
		return want, fmt.Errorf("%s has verify, and the artifact of Flux's that is kept of it cannot be checked", want.Owner)
	}
	want.Request = &request
	return want, nil
}

func isVerified(repository api.Object) bool {
	switch repository := repository.(type) {
	case *api.GitRepository:
		return repository.Spec.Verify != nil
	case *api.OCIRepository:
		return repository.Spec.Verify != nil
	}
	return false
}

// recheck returns nil once a fetch with the want's trust has given the content that is kept.
func (r *resolution) recheck(what string, want Want, kept wire.Source) error {
	if want.Request.Trust == nil || kept.ID == want.ID() {
		return nil
	}
	// A repository's files may be packed in two ways, and a chart's version may be published twice.
	isKept := func(pin *wire.Source) bool {
		sameHash := want.Request.Chart == nil && api.Commit{Revision: pin.Revision}.Hash() == api.Commit{Revision: kept.Revision}.Hash()
		return pin.Blob != "" && (pin.Blob == kept.Blob || sameHash)
	}
	want.Confidential = r.secrets.shaped
	pin := r.livePin(want)
	if pin != nil && !isKept(pin) {
		// It has no owner, since a repository's status is not about its old revisions.
		want.Request, want.Owner = new(want.Request.At(kept.Revision)), api.Key{}
		pin = r.livePin(want)
	}
	what = fmt.Sprintf("%s at %s", what, kept.Revision)
	if pin != nil && isKept(pin) {
		return nil
	}
	if _, err := usable(what, want, pin); err != nil {
		return err
	}
	return &unfetched{api.StateFailed, fmt.Sprintf("cannot verify %s: the source has other content under that name now", what)}
}
