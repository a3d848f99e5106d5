package helm

import (
	"fmt"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Mark tells one deployed revision from every other, even of a release that was installed anew. It is "" for none.
func Mark(state *wire.ReleaseState) string {
	if state == nil {
		return ""
	}
	values := state.Values
	// Empty values come back from Helm's record as none.
	if values == wire.DigestOf(map[string]any{}) {
		values = wire.DigestOf(map[string]any(nil))
	}
	return fmt.Sprint(state.Revision, " ", state.Version, " ", values)
}

// Mark is the live counterpart of the package's Mark, and is never "". It equals the mark of the recorded state only if
// that revision is still deployed and, where the record has the applied digest, no revision has been tried since.
func (i *Installed) Mark(applied api.Digest, recorded *wire.ReleaseState) string {
	last, mark := i.session.records.last(), Mark(i.session.records.state())
	triedSince := applied != "" && recorded != nil && (last.Labels[labelDigest] != labelOf(applied) || last.Version != recorded.Revision)
	if mark == "" || triedSince {
		return mark + " then " + revisionOf(last)
	}
	return mark
}

// Attempted reports whether the last revision is a try at deploying some inputs that has not succeeded.
func (i *Installed) Attempted(inputs api.Digest) bool {
	last := i.session.records.last()
	return last.Info.Status != release.StatusDeployed && last.Labels[labelDigest] == labelOf(inputs)
}
