package redact

import (
	"errors"
	"fmt"
	"io"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestPublic(t *testing.T) {
	web, named := api.ObjectID{Kind: "Service", Namespace: "shop", Name: "web"}, api.ObjectID{Kind: "Service", Namespace: "shop", Name: "hunter"}
	known := Known{Keys: map[string]bool{"users": true}, Objects: map[api.ObjectID]bool{web: true}}
	invalid := func(group string, at *field.Path) error {
		return apierrors.NewInvalid(schema.GroupKind{Group: group, Kind: "Thing"}, "hunter", field.ErrorList{field.Invalid(at, "hunter", "field is immutable")})
	}
	denial := &apierrors.StatusError{ErrStatus: metav1.Status{
		Message: `admission webhook "policy.example.com" denied the request: hunter is weak`, Reason: "hunter",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: metav1.CauseTypeFieldValueInvalid, Field: "hunter"}}},
	}}
	for want, err := range map[string]error{
		"***":                              errors.New("hunter"),
		"connection refused: ***":          fmt.Errorf("hunter: connection refused: %w", io.EOF),
		"line 3 of a.yaml has ***":         Errorf("line %d of %s has %q", 3, Safe("a.yaml"), "hunter"),
		"got ***":                          Errorf("got %v", float64(83749261)),
		"Service shop/web and Service ***": fmt.Errorf("hunter: %w", Errorf("%s and %s", web, named)),
		"spec.ports[0].selector[***]: Invalid value: field is immutable": invalid("", field.NewPath("spec", "ports").Index(0).Child("selector").Key("hunter")),
		"spec.users.***: Invalid value: field is immutable":              invalid("example.com", field.NewPath("spec", "users", "hunter")),
		`admission webhook "policy.example.com" denied the request`:      denial,
		"the API server answered Forbidden: exceeded quota":              apierrors.NewForbidden(schema.GroupResource{}, "hunter", errors.New("exceeded quota: hunter")),
	} {
		if got := known.Public(err); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
