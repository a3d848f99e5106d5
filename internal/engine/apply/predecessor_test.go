package apply

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRoleOf(t *testing.T) {
	created := metav1.Unix(1000, 0)
	for name, c := range map[string]struct {
		writer, manager, subresource, annotation string
		applies, atCreation                      bool
		want                                     role
	}{
		"its own apply":             {writer: ManagerHelm, manager: ManagerHelm, applies: true, want: applier},
		"Helm 3, or its own update": {writer: ManagerHelm, manager: ManagerHelm, want: predecessor},
		"Sveltos's Helm":            {writer: ManagerHelm, manager: "manager", annotation: annotationRelease, want: predecessor},
		"Sveltos's extra labels":    {writer: ManagerHelm, manager: ManagerPlain, applies: true, want: predecessor},
		"a plain unit's addition":   {writer: ManagerHelm, manager: ManagerPlain, annotation: annotationHash, applies: true, want: independent},
		"a release":                 {writer: ManagerPlain, manager: ManagerHelm, annotation: annotationRelease, applies: true, want: editor},
		"kubectl create":            {writer: ManagerPlain, manager: "kubectl-create", want: creator},
		"kubectl edit":              {writer: ManagerPlain, manager: "kubectl-edit", want: editor},
		"kubectl scale":             {writer: ManagerPlain, manager: "kubectl", subresource: "scale", want: independent},
		"an installer":              {writer: ManagerPlain, manager: "installer", atCreation: true, want: creator},
		"a controller":              {writer: ManagerPlain, manager: "injector", want: independent},
		"another applier":           {writer: ManagerPlain, manager: "operator", applies: true, atCreation: true, want: independent},
	} {
		entry := metav1.ManagedFieldsEntry{Manager: c.manager, Subresource: c.subresource, Operation: metav1.ManagedFieldsOperationUpdate, Time: &created}
		if c.applies {
			entry.Operation = metav1.ManagedFieldsOperationApply
		}
		if !c.atCreation {
			entry.Time = new(metav1.NewTime(created.Add(time.Hour)))
		}
		set := fieldSet{"f:metadata": {"f:annotations": {"f:" + c.annotation: {}}}}
		if got := roleOf(entry, set, c.writer, created); got != c.want {
			t.Errorf("%s: got role %d, want %d", name, got, c.want)
		}
	}
}
