package work

import (
	"context"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

// Rivals are the others that name a release which is on nobody's record.
type Rivals struct {
	Tasks []*Task
	// Refused is a profile that Tender could not take in, if one names the release.
	Refused api.Key
}

// markedFor gives the profile that each live object is marked for. It decides who owns what is on nobody's record, as
// after a takeover from Sveltos, so that the loser of an old conflict does not win by being first.
func (t *Task) markedFor(items []*apply.Item) map[api.ObjectID]api.Key {
	marked := map[api.ObjectID]api.Key{}
	for _, item := range items {
		if item.Live == nil {
			continue
		}
		if profile := apply.ProfileOf(item.Live, t.Cluster.Namespace); profile.Name != "" {
			marked[kube.IDOf(item.Wanted)] = profile
		}
	}
	return marked
}

// incumbent is markedFor for a release, which names no profile. It is taken for the one that it matches, or for one
// that cannot be compared with it.
func (t *Task) incumbent(ctx context.Context, release *helm.Release) (map[api.ObjectID]api.Key, error) {
	rivals := t.Books.Rivals()
	if len(rivals.Tasks) == 0 && rivals.Refused.Name == "" {
		return nil, nil
	}
	found, err := release.Find(ctx)
	if err != nil || !found.Exists {
		return nil, err
	}
	owner := func(profile api.Key) map[api.ObjectID]api.Key {
		return map[api.ObjectID]api.Key{t.releaseHolding().ObjectID: profile}
	}
	if rivals.Refused.Name != "" && !found.Ours {
		return owner(rivals.Refused), nil
	}
	if matches, err := release.Matches(ctx); matches || err != nil {
		return nil, err
	}
	for _, rival := range rivals.Tasks {
		if rival.Spec.Hold != nil {
			return owner(rival.Profile), nil
		}
		if theirs, err := rival.wantedRelease(ctx); err == nil {
			if matches, _ := theirs.Matches(ctx); matches {
				return owner(rival.Profile), nil
			}
		}
	}
	return nil, ctx.Err()
}
