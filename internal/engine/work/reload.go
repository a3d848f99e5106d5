package work

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// restartPatch changes a workload's pod template, which has its controller roll the pods.
const restartPatch = `{"spec":{"template":{"metadata":{"annotations":{"tender.dev/reloaded":%q}}}}}`

// reload restarts the workloads whose mounted ConfigMaps or Secrets have changed since their pods were made.
func (t *Task) reload(ctx context.Context) error {
	if !t.Revision.Reloader || t.isLocal() {
		return nil
	}
	for _, h := range t.Books.Outcome().Objects {
		if h.Stale || len(h.Mounts) == 0 || h.Mounted != "" && !t.Remounted {
			continue
		}
		mounted, err := t.mounted(ctx, h)
		if err == nil && h.Mounted != "" && h.Mounted != mounted {
			err = t.restart(ctx, h, mounted)
		}
		if err != nil {
			return redact.Errorf("reload %s: %w", h.ObjectID, err)
		}
		t.amendHoldings(func(held *wire.OwnedObject) {
			if held.ObjectID == h.ObjectID {
				held.Mounted = mounted
			}
		})
	}
	return nil
}

func (t *Task) mounted(ctx context.Context, workload wire.OwnedObject) (api.Digest, error) {
	var content []any
	for _, id := range workload.Mounts {
		live, err := t.Client.Live(ctx, wire.OwnedObject{ObjectID: id, Version: "v1"})
		if err != nil {
			return "", err
		}
		if live != nil {
			content = append(content, live.Object["data"], live.Object["binaryData"])
		}
	}
	return wire.DigestOf(content), nil
}

func (t *Task) restart(ctx context.Context, workload wire.OwnedObject, mounted api.Digest) error {
	resource, err := t.Client.Resource(ctx, kube.KindOf(workload))
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, restartPatch, mounted[:16])
	_, err = t.Client.In(resource, workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "tender-reloader"})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
