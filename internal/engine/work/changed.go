package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// redeploys reports whether a user has asked for the unit to be written again, and that is not done yet.
func (t *Task) redeploys() bool {
	return t.Inputs.Redeploy != 0 && t.Inputs.Redeploy != t.Books.Outcome().Redeployed
}

// isApplied reports whether the record may be trusted to say that the cluster has a rendering.
func (t *Task) isApplied(digest api.Digest) bool {
	return t.Books.Outcome().Applied == digest && !t.redeploys()
}

// mend deals with what others have done to the unit: it is repaired if that is asked for, and else only told.
func (t *Task) mend(ctx context.Context) error {
	switch {
	case t.redeploys():
		t.Suspects = nil
		for _, h := range t.Books.Outcome().Objects {
			if !h.IsRelease() {
				t.Suspects = append(t.Suspects, h.ObjectID)
			}
		}
		if err := t.repair(ctx); err != nil {
			return err
		}
		t.Books.Note(func(o *wire.Outcome) { o.Redeployed = t.Inputs.Redeploy })
		return nil
	case t.Revision.RepairDrift:
		return t.repair(ctx)
	case slices.ContainsFunc(t.Suspects, api.ObjectID.IsRelease):
		return t.noteChanged(ctx)
	}
	return nil
}

// staysChanged reports whether the work would leave a release as others have changed it, since nothing that is wanted of it differs.
func (t *Task) staysChanged(ctx context.Context) bool {
	if t.Books.Outcome().Changed == "" || t.Inputs.Leaving || !t.Spec.Deploys() || t.Revision.RepairDrift {
		return false
	}
	release, err := t.wantedRelease(ctx)
	return err == nil && t.isDeployed(release)
}

// noteChanged puts on record what a helm command has made of the release.
func (t *Task) noteChanged(ctx context.Context) error {
	record := t.Books.Outcome()
	recorded := cmp.Or(record.Release, &wire.ReleaseState{})
	// This lets a helm command finish.
	if _, err := t.release().Stored(ctx, recorded.Revision); err != nil && !errors.Is(err, helm.ErrNotDeployed) {
		return err
	}
	found, err := t.release().Find(ctx)
	if err != nil {
		return err
	}
	running := found.Deployed()
	if record.Changed == "" && running != nil && running.Revision == recorded.Revision && found.LastRevision() == running.Revision {
		return nil
	}
	release, err := t.wantedRelease(ctx)
	if err == nil {
		err = t.Books.Exert(ctx)
	}
	if err != nil {
		return err
	}
	asWanted, err := release.Matches(ctx)
	if err != nil {
		return err
	}
	changed := ""
	if running != nil {
		running.Options, running.Skipped = recorded.Options, recorded.Skipped
	}
	switch {
	case running == nil && !found.Exists:
		changed = "it is uninstalled"
	case running == nil:
		changed = "no revision of it is deployed"
	case found.LastRevision() != running.Revision:
		changed = fmt.Sprintf("revision %d has failed, and what it wrote may be running", found.LastRevision())
	case asWanted:
		running.Chart, running.Options = t.Spec.Release.Chart, recorded.Options
	default:
		changed = fmt.Sprintf("revision %d is deployed, with version %s of the chart", running.Revision, running.Version)
	}
	t.Books.Amend(func(o *wire.Outcome) { o.Release, o.Changed = running, changed })
	return nil
}
