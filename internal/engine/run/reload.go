package run

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// restartPatch changes a workload's pod template, which has its controller roll the pods.
const restartPatch = `{"spec":{"template":{"metadata":{"annotations":{"tender.dev/reloaded":%q}}}}}`

// reload restarts the workloads whose mounted ConfigMaps or Secrets have changed since their pods were made. It reads
// those only for a new workload, unless remounted says that some may have changed.
func (t *task) reload(ctx context.Context, remounted bool) error {
	if !t.unit.Revision.Reloader || t.unit.isLocal() {
		return nil
	}
	for _, workload := range t.attempt.outcome().Objects {
		isNew := workload.Mounted == ""
		if workload.Stale || len(workload.Mounts) == 0 || !isNew && !remounted {
			continue
		}
		mounted, err := readMounted(ctx, t.unit.client, workload)
		if err == nil && !isNew && workload.Mounted != mounted {
			err = restart(ctx, t.unit.client, workload, mounted)
		}
		if err != nil {
			return redact.Errorf("reload %s: %w", workload.ObjectID, err)
		}
		t.attempt.enter(record.Mounted{Workload: workload.ObjectID, Content: mounted})
	}
	return nil
}

func readMounted(ctx context.Context, client *kube.Client, workload wire.OwnedObject) (api.Digest, error) {
	var content []any
	for _, id := range workload.Mounts {
		live, err := client.Live(ctx, wire.OwnedObject{ObjectID: id, Version: "v1"})
		if err != nil {
			return "", err
		}
		if live != nil {
			content = append(content, live.Object["data"], live.Object["binaryData"])
		}
	}
	return wire.DigestOf(content), nil
}

func restart(ctx context.Context, client *kube.Client, workload wire.OwnedObject, mounted api.Digest) error {
	resource, err := client.Resource(ctx, kube.KindOf(workload))
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, restartPatch, mounted[:16])
	_, err = client.In(resource, workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "tender-reloader"})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
