package planner

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
)

// takePush polls a repository now. If a fetch is under way, which may have missed the push, another follows it.
func (l *leader) takePush(ctx context.Context, push wire.Push) (struct{}, error) {
	return between(ctx, l, func() (struct{}, error) {
		for _, t := range l.sources.tracked {
			if t.want != nil && t.want.Owner == push.Repository {
				t.due = time.Now()
			}
		}
		return struct{}{}, nil
	})
}
