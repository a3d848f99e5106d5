package sandbox

import (
	"context"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The Service stands for localhost, so that the call stays on this machine even if the dead end is missing.
func TestAWebhookCallMeetsTheDeadEnd(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	box, err := Start(t.Context(), ClusterOptions{Name: "one"})
	must(box, err)
	defer box.Close()
	client, named := box.Clusters[0].Client, metav1.ObjectMeta{Name: "hook"}
	service := &corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}}
	must(client.CoreV1().Services("default").Create(t.Context(), service, metav1.CreateOptions{}))
	webhook := admissionv1.ValidatingWebhook{
		Name: "hook.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "default", Name: "hook"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
		}},
	}
	configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named, Webhooks: []admissionv1.ValidatingWebhook{webhook}}
	must(client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), configuration, metav1.CreateOptions{}))

	var refusal error
	err = wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, refusal = client.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return refusal != nil && strings.Contains(refusal.Error(), "dial unix "+DeadEnd), nil
	})
	if err != nil {
		t.Errorf("want the call to end at the dead end, got %v", refusal)
	}
}
