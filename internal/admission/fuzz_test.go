package admission_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
)

// The command line sends what it has admitted, and the planner admits that again.
func FuzzAdmitTakesItsOwnResult(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/*/*.yaml")
	if len(examples) == 0 {
		f.Fatal("there are no examples to begin with")
	}
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for piece := range bytes.SplitSeq(text, []byte("\n---\n")) {
			f.Add(piece)
		}
	}
	read := func(text []byte) ([]admission.Admitted, error) {
		docs, err := document.Read("f", text)
		if err != nil {
			return nil, err
		}
		return admission.Admit(docs, "")
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		admitted, _ := read(text)
		for _, first := range admitted {
			sent := wire.Canonical(first.Object)
			if second, err := read(sent); err != nil || len(second) != 1 || !bytes.Equal(wire.Canonical(second[0].Object), sent) {
				t.Errorf("%s is admitted as %s (%v)", sent, wire.Canonical(second), err)
			}
		}
	})
}
