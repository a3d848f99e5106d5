package delivery

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestASinkTakesATenantsSecretForMissing(t *testing.T) {
	for _, owner := range []api.Tenant{{}, {Namespace: "teams", Name: "shop"}} {
		secret := &corev1.Secret{TypeMeta: api.KindSecret.TypeMeta(), ObjectMeta: metav1.ObjectMeta{Namespace: "teams", Name: "chat"}}
		tenancy.Stamp(secret, owner)
		sink := &api.WebhookSink{TypeMeta: api.KindWebhookSink.TypeMeta(), ObjectMeta: metav1.ObjectMeta{Name: "chat"}}
		sink.Spec.SecretRef.Namespace, sink.Spec.SecretRef.Name = secret.Namespace, secret.Name
		var stored catalog.Catalog
		stored.FoldEntries(&wire.Change{Number: 1}, []*catalog.Entry{{Object: secret}, {Object: sink}})
		if used := Targets(&stored)[0].secret != nil; used != owner.IsZero() {
			t.Errorf("the Secret of %q is used: %t", owner.Name, used)
		}
	}
}
