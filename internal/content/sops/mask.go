package sops

import (
	"encoding/base64"
	"errors"
	"strings"

	library "github.com/getsops/sops/v3"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// Mask stands in for Decrypt where there is no key, and so checks no MAC. Each encrypted value gets a stand-in of its type,
// and the decoy another. A file whose kinds or names are encrypted gives document.ErrUnmaskable.
func Mask(name string, data []byte) (plain Plain, err error) {
	defer recovered(&err)
	f, err := read(name, data)
	if err != nil {
		return plain, err
	}
	var hidesIdentity bool
	masked := func(decoy bool) ([]byte, error) {
		return f.rewrite(nil, func(_ int, encrypted library.TreeBranch) library.Cipher {
			return masks{object: objectOf(encrypted), decoy: decoy, hidesIdentity: &hidesIdentity}
		})
	}
	if plain.Data, err = masked(false); err != nil {
		return plain, err
	}
	if hidesIdentity {
		return Plain{}, document.ErrUnmaskable
	}
	plain.Decoy, err = masked(true)
	return plain, err
}

// masks is a cipher that needs no key.
type masks struct {
	library.Cipher
	object
	decoy         bool
	hidesIdentity *bool
}

func (m masks) Decrypt(ciphertext string, _ []byte, path string) (any, error) {
	if ciphertext == "" {
		return "", nil
	}
	// The text is fit for a name, and changes with the value.
	text, number := "stand-in-"+string(wire.Sum([]byte(ciphertext))[:6]), 1
	if m.decoy {
		text, number = redact.DecoyText(text), 2
	}
	_, kind, encrypted := strings.Cut(strings.TrimSuffix(ciphertext, "]"), ",type:")
	switch {
	case !encrypted:
		return nil, errors.New("not encrypted")
	case kind == "comment":
		return library.Comment{Value: text}, nil
	case kind == "bool":
		return m.decoy, nil
	case kind == "int", kind == "float":
		return number, nil
	case m.isBase64(path):
		return base64.StdEncoding.EncodeToString([]byte(text)), nil
	}
	*m.hidesIdentity = *m.hidesIdentity || m.isIdentity(path) && path != "type:"
	return text, nil
}
