// Package sops decrypts files with the SOPS library, and only with the age identities that it is given. It reads no variable
// or file, runs no program, and calls no service that a file names.
//
// The library brings the SDKs of several clouds, so only the packages that start the planner and the command line import this one.
//
// An error is worded to follow the file's name. It holds no text of the library's, which may quote a value.
package sops

import (
	"io"
	"time"

	library "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/logging"

	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/redact"
)

// The library would write a file's comments to standard error.
func init() {
	for _, logger := range logging.Loggers {
		logger.SetOutput(io.Discard)
	}
}

// ErrAltered says that the key fits, and that the file is not as SOPS wrote it.
var ErrAltered = redact.Errorf("is encrypted with SOPS and fails its MAC: it was changed after it was encrypted, as by an editor or a merge; " +
	"take the last good version, and change it with `sops edit`")

// Plain is a decrypted file.
type Plain struct {
	Data []byte
	// Decoy is the same file with other values in place of those that were encrypted.
	Decoy []byte
}

// Decrypt returns what `sops decrypt` prints. The file is one that document.SOPSFormatOf recognises. Without a key that
// fits, the error is a *NoKeyError.
func Decrypt(name string, data []byte, keys agekey.Ring) (plain Plain, err error) {
	defer recovered(&err)
	f, err := read(name, data)
	if err != nil {
		return plain, err
	}
	tree, err := f.load()
	if err != nil {
		return plain, err
	}
	key, err := dataKey(&tree.Metadata, keys)
	if err != nil {
		return plain, err
	}
	if err := decryptChecked(tree, key); err != nil {
		return plain, err
	}
	if plain.Data, err = f.emit(tree.Branches); err != nil {
		return Plain{}, err
	}
	plain.Decoy, err = f.rewrite(key, func(i int, _ library.TreeBranch) library.Cipher {
		return decoys{Cipher: aes.NewCipher(), object: objectOf(tree.Branches[i])}
	})
	return plain, err
}

func decryptChecked(tree library.Tree, key []byte) error {
	cipher := aes.NewCipher()
	found, err := tree.Decrypt(key, cipher)
	if err != nil {
		return ErrAltered
	}
	written, err := cipher.Decrypt(tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339))
	if err != nil || written != found {
		return ErrAltered
	}
	return nil
}

// recovered turns the panics with which the library meets some damaged files into an error.
func recovered(err *error) {
	if recover() != nil {
		*err = errDamaged
	}
}
