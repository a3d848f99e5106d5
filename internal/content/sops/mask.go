package sops

import (
	"encoding/base64"
	"errors"
	"strings"

	library "github.com/getsops/sops/v3"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/redact"
)

// Mask stands in for Decrypt where there is no key, and so checks no MAC. Each encrypted text becomes redact.Hidden, a number
// zero, and a boolean false.
func Mask(name string, data []byte) (plain Plain, err error) {
	defer recovered(&err)
	f, err := read(name, data)
	if err != nil {
		return plain, err
	}
	var hidesIdentity bool
	with := func(text string, number int) ([]byte, error) {
		return f.rewrite(nil, func(_ int, encrypted library.TreeBranch) library.Cipher {
			return masks{object: objectOf(encrypted), text: text, number: number, hidesIdentity: &hidesIdentity}
		})
	}
	if plain.Data, err = with(redact.Hidden, 0); err != nil {
		return plain, err
	}
	if hidesIdentity {
		return Plain{}, document.ErrUnmaskable
	}
	plain.Decoy, err = with(redact.DecoyText(redact.Hidden), 1)
	return plain, err
}

// masks is a cipher that needs no key.
type masks struct {
	library.Cipher
	object
	text          string
	number        int
	hidesIdentity *bool
}

func (m masks) Decrypt(ciphertext string, _ []byte, path string) (any, error) {
	if ciphertext == "" {
		return "", nil
	}
	_, kind, encrypted := strings.Cut(strings.TrimSuffix(ciphertext, "]"), ",type:")
	switch {
	case !encrypted:
		return nil, errors.New("not encrypted")
	case kind == "comment":
		return library.Comment{Value: m.text}, nil
	case kind == "bool":
		return false, nil
	case kind == "int", kind == "float":
		return m.number, nil
	case m.isBase64(path):
		return base64.StdEncoding.EncodeToString([]byte(m.text)), nil
	}
	*m.hidesIdentity = *m.hidesIdentity || m.isIdentity(path) && path != "type:"
	return m.text, nil
}
