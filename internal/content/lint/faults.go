package lint

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
)

// Each function here reads a text with the parser that the deployer uses for it.

func describe(fault *template.Error) error {
	switch {
	case fault == nil:
		return nil
	case fault.Line == 0:
		return fmt.Errorf("template: %s", fault.Message)
	}
	return fmt.Errorf("template, line %d: %s", fault.Line, fault.Message)
}

// isEncryptedFile reports whether the planner decrypts a text. What that gives is not checked.
func isEncryptedFile(data []byte) bool { return document.SOPSFormatOf("", data) != document.NotSOPS }

func luaFault(code string) error {
	if strings.TrimSpace(code) == "" {
		return nil
	}
	_, err := script.Compile("code", code)
	return err
}

func manifestsFault(text string) error {
	docs, err := document.Read("YAML", []byte(text))
	for _, doc := range docs {
		if document.SOPSInObject(doc.Content) != "" {
			return fmt.Errorf("the object on line %d %w", doc.Origin.Line, document.ErrEncrypted)
		}
	}
	return err
}

func jobFault(keys map[string][]byte, isSecret bool) error {
	_, err := document.ReadJob(keys)
	if err != nil && isSecret {
		return errors.New(redact.Public(err))
	}
	return err
}

func valuesFault(text string) error {
	documents, err := document.ReadMaps("YAML", []byte(text))
	for _, values := range documents {
		if document.SOPSInObject(values) != "" {
			return document.ErrEncrypted
		}
	}
	return err
}

// patchFault applies the patch to nothing, which only compiles it.
func patchFault(named patch.Named) error {
	_, err := patch.Apply(nil, []patch.Named{named}, patch.Options{})
	return err
}

func patchFileFault(text string, isSecret bool) error {
	if document.SOPSInText(text) {
		return document.ErrEncrypted
	}
	named, err := patch.Parse("patch", []byte(text))
	if err == nil {
		err = patchFault(named)
	}
	if err != nil && isSecret {
		return errors.New(strings.TrimSuffix("is not a valid patch: "+redact.Public(err), ": "))
	}
	return err
}
