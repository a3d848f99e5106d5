package run

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Marks decide who owns what is on nobody's record, as after a takeover from Sveltos. Without them, the loser of an old
// conflict could win by being first.

// markedFor gives the profile that each live object is marked for.
func markedFor(items []*apply.Item, cluster api.Key) map[api.ObjectID]api.Key {
	marked := map[api.ObjectID]api.Key{}
	for _, item := range items {
		if item.Live == nil {
			continue
		}
		if profile := apply.ProfileOf(item.Live, cluster.Namespace); profile.Name != "" {
			marked[kube.IDOf(item.Wanted)] = profile
		}
	}
	return marked
}

// releaseMarkedFor is markedFor for a release, which names no profile. If several profiles want it, it counts as marked
// for the one whose chart and values it has, or for one that cannot be compared with it.
func (t *task) releaseMarkedFor(ctx context.Context, release *helm.Release) (map[api.ObjectID]api.Key, error) {
	rivals, id, own := t.attempt.rivals(), t.unit.releaseObject().ObjectID, t.unit.Revision.Tenant
	for _, rival := range rivals.Units {
		if !own.IsZero() && rival.Revision.Tenant.IsZero() {
			return map[api.ObjectID]api.Key{id: rival.Profile}, nil // A tenant does not get ahead of the platform.
		}
	}
	rivals.Units = slices.DeleteFunc(rivals.Units, func(rival schedule.Target) bool { return rival.Revision.Tenant != own })
	if len(rivals.Units) == 0 && rivals.Refused.Name == "" {
		return nil, nil
	}
	found, err := release.Find(ctx)
	if err != nil || !found.Exists {
		return nil, err
	}
	if rivals.Refused.Name != "" && !found.Ours {
		return map[api.ObjectID]api.Key{id: rivals.Refused}, nil
	}
	if matches, err := release.Matches(ctx); matches || err != nil {
		return nil, err
	}
	for _, rival := range rivals.Units {
		if rival.Spec.Hold != nil || t.attempt.cluster.unitOf(rival, &wire.Outcome{}).matchesRelease(ctx) {
			return map[api.ObjectID]api.Key{id: rival.Profile}, nil
		}
	}
	return nil, ctx.Err()
}

// matchesRelease reports whether the release is known to be deployed just as the unit wants it.
func (u *unit) matchesRelease(ctx context.Context) bool {
	release, err := u.wantedRelease(ctx, nil)
	if err != nil {
		return false
	}
	matches, _ := release.Matches(ctx)
	return matches
}
