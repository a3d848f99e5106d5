package apply

import (
	"context"
	"errors"
	"maps"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

// impossibleVersion is no object's resourceVersion: it is the revision of an empty etcd.
const impossibleVersion = "1"

// MayCreateUnread reports whether Create is safe for an object: Kubernetes's own storage serves its group, and that compares
// the resourceVersion of every update. An aggregated API need not, and discovery does not tell one from a CRD.
func MayCreateUnread(o *kube.Object) bool {
	switch kube.IDOf(o).Group {
	case "", "apps", "autoscaling", "batch", "policy", "networking.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io":
		return true
	}
	return false
}

// CreateResult is what has come of Create.
type CreateResult int

// The results.
const (
	// Created says that the object was absent, and is written.
	Created CreateResult = iota + 1
	// Refused says that nothing is written, be it because the object exists or for any other reason.
	Refused
	// Uncertain says that the server has failed, and may have made the object even so.
	Uncertain
)

// Create writes an item that has not been read, unless its object exists. It leaves what Write would, with one request.
// It fails only if the cluster does not answer. After any other failure, read the item and Write it: that tells what is wrong.
func (w *Writer) Create(ctx context.Context, item *Item) (CreateResult, error) {
	wanted, err := w.adapt(ctx, item)
	if err != nil {
		return Refused, nil //nolint:nilerr // Write reports it.
	}
	// An apply ignores the version if it makes the object, and otherwise answers 409.
	content := maps.Clone(wanted.Object)
	metadata := maps.Clone(content["metadata"].(map[string]any))
	content["metadata"], metadata["resourceVersion"] = metadata, impossibleVersion

	var live *kube.Object
	create := func() (err error) {
		live, err = w.Cluster.Apply(ctx, &kube.Object{Object: content}, w.Manager)
		return err
	}
	if w.CreateNamespace {
		err = InNamespace(ctx, w.Cluster, wanted.GetNamespace(), create)
	} else {
		err = create()
	}
	if err == nil {
		item.Live, item.Written, item.Created = live, true, true
		return Created, nil
	}
	var answer apierrors.APIStatus
	switch answered := errors.As(err, &answer); {
	case answered && answer.Status().Code < http.StatusInternalServerError, errors.Is(err, kube.ErrUnserved):
		return Refused, nil
	case answered:
		return Uncertain, nil
	}
	return Uncertain, named(item, err)
}
