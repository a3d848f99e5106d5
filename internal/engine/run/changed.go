package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
)

// recordChangedRelease puts on record what a helm command has made of the release.
func (r *repairer) recordChangedRelease(ctx context.Context) error {
	u, outcome := r.unit, r.attempt.outcome()
	recorded := cmp.Or(outcome.Release, &wire.ReleaseState{})
	found, err := u.release().FindWhenIdle(ctx)
	if err != nil {
		return err
	}
	running := found.Deployed()
	isLast := running != nil && found.LastRevision() == running.Revision
	if isLast && outcome.Changed == "" && running.Revision == recorded.Revision {
		return nil
	}
	if running != nil {
		running.Options, running.Skipped, running.Origin = recorded.Options, recorded.Skipped, originOf(running, recorded)
	}
	entry := record.Release{Running: running}
	switch {
	case !found.Exists:
		entry.Changed = "it is uninstalled"
	case running == nil:
		entry.Changed = "no revision of it is deployed"
	case !isLast:
		entry.Changed = fmt.Sprintf("revision %d has failed, and what it wrote may be running", found.LastRevision())
	default:
		asWanted, err := r.isAsWanted(ctx, outcome.Release)
		if err != nil {
			return err
		}
		if asWanted {
			running.Chart, running.Origin = u.Spec.Release.Chart, new(u.Spec.Release.Origin)
		} else {
			entry.Changed = fmt.Sprintf("revision %d is deployed, with version %s of the chart", running.Revision, running.Version)
		}
	}
	r.attempt.enter(entry)
	return nil
}

func (r *repairer) isAsWanted(ctx context.Context, recorded *wire.ReleaseState) (bool, error) {
	release, err := r.unit.wantedRelease(ctx, recorded)
	if err != nil {
		return false, err
	}
	if err := r.attempt.ticket.TakeHelm(ctx); err != nil {
		return false, err
	}
	return release.Matches(ctx)
}
