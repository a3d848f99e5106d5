package fields_test

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/limits"
)

type widget struct {
	Name  string   `json:"name"`
	Size  uint32   `json:"size"`
	Parts []widget `json:"parts"`
}

func unsupported(reflect.Type) map[string]string { return map[string]string{"glow": "glowing"} }

func TestConformKeepsWhatFitsAndNamesTheRest(t *testing.T) {
	var c fields.Checker
	written := map[string]any{"name": "a", "size": int64(-1), "glow": true, "parts": []any{map[string]any{"name": int64(7), "glow": false}}}
	kept := fields.Conform(&c, written, reflect.TypeFor[*widget](), unsupported)
	wantKept := map[string]any{"name": "a", "size": nil, "parts": []any{map[string]any{"name": nil}}}
	wantFaults := []fields.Fault{
		{Field: "glow", Message: "not supported yet: glowing"},
		{Field: "parts[0].name", Message: "must be a string, not a number; put it in quotes"},
		{Field: "size", Message: "must not be negative"},
	}
	if !reflect.DeepEqual(kept, wantKept) || !slices.Equal(c.Faults, wantFaults) {
		t.Errorf("kept %v, with the faults %q", kept, c.Faults)
	}
}

func TestAMisspeltFieldIsNotAlsoMissing(t *testing.T) {
	var c fields.Checker
	fields.Conform(&c, map[string]any{"prats": []any{}}, reflect.TypeFor[widget](), unsupported)
	c.Required(field.NewPath("parts").Index(0).Child("name"), "")
	c.Required(field.NewPath("name"), " ")
	want := []fields.Fault{{Field: "prats", Message: `unknown field; did you mean "parts"?`}, {Field: "name", Message: "is required"}}
	if !slices.Equal(c.Faults, want) {
		t.Errorf("got %q", c.Faults)
	}
}

func TestFaultsStopJustBeyondTheLimit(t *testing.T) {
	var c fields.Checker
	for range 2 * limits.Problems {
		c.Refuse(nil, "is wrong")
	}
	if len(c.Faults) != limits.Problems+1 {
		t.Errorf("got %d faults", len(c.Faults))
	}
}
