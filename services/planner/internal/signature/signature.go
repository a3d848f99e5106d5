// Package signature checks the signatures of artifacts, charts, commits and tags. It does no I/O, so it asks no
// transparency log and no key server. It is the only package that imports Sigstore.
package signature

import (
	"errors"
	"fmt"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

// ErrUnverified says that content was reached, and that nobody who is trusted has signed it.
var ErrUnverified = errors.New("verification failed")

// Trust says whose signatures count. Which fields are read depends on what is signed.
type Trust struct {
	// CosignKeys are public keys in PEM. Without any, a Cosign signature is keyless.
	CosignKeys [][]byte `json:"cosignKeys,omitempty"`
	// Root is Sigstore's trusted_root.json, and Identities are those who may sign under it.
	Root       []byte             `json:"root,omitempty"`
	Identities []api.OIDCIdentity `json:"identities,omitempty"`
	// Keyrings have OpenPGP public keys, in binary or in armour.
	Keyrings [][]byte `json:"keyrings,omitempty"`
	// SSHKeys have a public key on each line.
	SSHKeys [][]byte `json:"sshKeys,omitempty"`
}

// Unverified words why some content does not pass.
func Unverified(what string, why error) error {
	return fmt.Errorf("%w for %s: %w", ErrUnverified, what, why)
}

var errUnsigned = errors.New("it is not signed")

// asText undoes what an editor adds to a text file, and leaves anything else for its parser to refuse.
func asText(data []byte) []byte {
	if text, err := document.Text(data); err == nil {
		return []byte(text)
	}
	return data
}
