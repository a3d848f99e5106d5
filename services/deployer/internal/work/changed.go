package work

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/helm"
)

// redeploys reports whether a user has asked for the unit to be written again, and that is not done yet.
func (t *Task) redeploys() bool {
	return t.Inputs.Redeploy != 0 && t.Inputs.Redeploy != t.Books.Outcome().Redeployed
}

// isApplied reports whether the record may be trusted to say that the cluster has a rendering.
func (t *Task) isApplied(digest wire.Digest) bool {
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
	case slices.ContainsFunc(t.Suspects, wire.ObjectID.IsRelease):
		return t.noteChanged(ctx)
	}
	return nil
}

// noteChanged puts on record what a helm command has made of the release.
func (t *Task) noteChanged(ctx context.Context) error {
	recorded := t.Books.Outcome().Release
	if recorded == nil {
		return nil
	}
	if _, err := t.release().Stored(ctx, recorded.Revision); !errors.Is(err, helm.ErrNotDeployed) {
		return err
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
	found, err := release.Find(ctx)
	if err != nil {
		return err
	}
	running, changed := found.Deployed(), ""
	switch {
	case running == nil && !found.Exists:
		changed = "it is uninstalled"
	case running == nil:
		changed = "no revision of it is deployed"
	case asWanted:
		running.Chart, running.Options = t.Spec.Release.Chart, recorded.Options
	default:
		changed = fmt.Sprintf("revision %d is deployed, with version %s of the chart", running.Revision, running.Version)
	}
	t.Books.Amend(func(o *wire.Outcome) { o.Release, o.Changed = running, changed })
	return nil
}
