package apply

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const sharePrefix = "local.tender.dev/"

// Share is one cluster's part in an object of the management cluster. Many clusters may want the same one, and their
// engines know nothing of each other, so each keeps an annotation on it and the last one out deletes it.
// The zero value is for an object that is not shared.
type Share api.Key

func (s Share) annotation() string { return sharePrefix + string(wire.DigestOf(api.Key(s))[:16]) }

// Holders reports whether the cluster has a share in a live object, and whether another has.
func (s Share) Holders(live *kube.Object) (own, others bool) {
	for key := range live.GetAnnotations() {
		if strings.HasPrefix(key, sharePrefix) {
			own, others = own || key == s.annotation(), others || key != s.annotation()
		}
	}
	return own, others
}

// take adds the cluster's annotation. That is a patch of its own, since the next cluster's apply would drop an annotation that was applied.
func (s Share) take(ctx context.Context, objects dynamic.ResourceInterface, live *kube.Object) error {
	if own, _ := s.Holders(live); own || s == (Share{}) {
		return nil
	}
	return s.set(ctx, objects, live, new(api.Key(s).Path()), "")
}

// giveUp fails if the object has changed since it was read, or two that leave together would each leave it to the other.
func (s Share) giveUp(ctx context.Context, objects dynamic.ResourceInterface, live *kube.Object) error {
	return s.set(ctx, objects, live, nil, live.GetResourceVersion())
}

func (s Share) set(ctx context.Context, objects dynamic.ResourceInterface, live *kube.Object, value *string, version string) error {
	var patch metadataPatch
	patch.Metadata.Annotations, patch.Metadata.ResourceVersion = map[string]*string{s.annotation(): value}, version
	_, err := objects.Patch(ctx, live.GetName(), types.MergePatchType, wire.Canonical(patch), metav1.PatchOptions{FieldManager: "tender-local"})
	return err
}
