package work

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func (t *Task) foretellDeletes(ctx context.Context, step *wire.Step, wanted []wire.Holding) error {
	doomed, err := t.doomed(ctx, wanted)
	for _, h := range doomed {
		if !h.IsRelease() {
			step.Objects = append(step.Objects, wire.ObjectStep{ObjectID: h.ObjectID, Action: api.ActionDelete, Destructive: holdsData(h)})
		} else if found, err := t.release().Find(ctx); err != nil {
			return err
		} else if found.Ours {
			step.Hooks = found.Hooks()
		}
	}
	return err
}

func holdsData(h wire.Holding) bool {
	return h.Defines != "" || h.Group == "" && slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim"}, h.Kind)
}

// doomed lists the objects, and the release, that the unit holds, would no longer want, and would delete.
func (t *Task) doomed(ctx context.Context, wanted []wire.Holding) (doomed []wire.Holding, err error) {
	stays := byID(wanted)
	unwanted := slices.DeleteFunc(t.Books.Outcome().Objects, func(h wire.Holding) bool {
		_, listed := stays[h.ObjectID]
		return listed || t.Inputs.LeaveInPlace
	})
	disposal, err := t.Books.Foresee(ctx, unwanted)
	if err != nil {
		return nil, err
	}
	for _, h := range disposal.Delete {
		if h.IsRelease() {
			doomed = append(doomed, h)
			continue
		}
		live, err := t.Client.Live(ctx, h)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", h.ObjectID, err)
		}
		if live != nil && t.remover().Removes(h, live) {
			doomed = append(doomed, h)
		}
	}
	return doomed, nil
}
