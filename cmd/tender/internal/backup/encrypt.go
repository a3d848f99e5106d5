package backup

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

const ageSignature = "age-encryption.org/"

// ErrEncrypted says that a backup needs a key, and got none.
var ErrEncrypted = errors.New("it is encrypted")

// Lock is whom a backup is encrypted for. An empty one leaves it plain.
type Lock []age.Recipient

// NewLock takes a passphrase, or public keys, or neither.
func NewLock(passphrase string, recipients []string) (lock Lock, err error) {
	if passphrase != "" && len(recipients) > 0 {
		return nil, errors.New("give a passphrase or --recipient, not both")
	}
	if passphrase != "" {
		recipient, err := age.NewScryptRecipient(passphrase)
		return Lock{recipient}, err
	}
	for _, text := range recipients {
		// The library's error may quote a private key that was given by mistake.
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(text)))
		if err != nil {
			return nil, errors.New("--recipient must be an age public key, which begins with age1")
		}
		lock = append(lock, parsed...)
	}
	return lock, nil
}

// Keys are tried on a backup that is encrypted.
type Keys []age.Identity

// NewKeys takes a passphrase and the text of private keys. Either may be empty.
func NewKeys(passphrase, identities string) (keys Keys, err error) {
	if identities != "" {
		if keys, err = age.ParseIdentities(strings.NewReader(identities)); err != nil {
			return nil, errors.New("--identity-file must have age private keys, as age-keygen writes them")
		}
	}
	if passphrase == "" {
		return keys, nil
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return append(keys, identity), err
}

// decrypt passes a plain backup through. It also opens one that the age command has encrypted, in binary or ASCII armor.
func decrypt(from io.Reader, keys Keys) (io.Reader, error) {
	buffered := bufio.NewReader(from)
	start, _ := buffered.Peek(len(armor.Header)) // Whoever reads on meets the error.
	from = buffered
	switch {
	case bytes.HasPrefix(start, []byte(armor.Header)):
		from = armor.NewReader(buffered)
	case !bytes.HasPrefix(start, []byte(ageSignature)):
		return buffered, nil
	}
	if len(keys) == 0 {
		return nil, ErrEncrypted
	}
	plain, err := age.Decrypt(from, keys...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New("it is encrypted with another passphrase or key")
	}
	if err != nil {
		return nil, damaged(err)
	}
	return plain, nil
}
