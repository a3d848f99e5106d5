// Package agekey reads the age identities that open what SOPS has encrypted. It knows only those that age has built in,
// so no key makes it run a plugin. Its errors never quote a key.
package agekey

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

// Recipient is a public key, such as age1….
type Recipient string

// Ring holds identities by their recipients.
type Ring map[Recipient]age.Identity

// Recipients lists the public keys in order. They tell one ring from another.
func (r Ring) Recipients() []Recipient { return slices.Sorted(maps.Keys(r)) }

// With returns a new ring with the identities of both.
func (r Ring) With(other Ring) Ring {
	both := make(Ring, len(r)+len(other))
	maps.Copy(both, r)
	maps.Copy(both, other)
	return both
}

// Parse reads a file such as age-keygen writes. Beside an error for the first bad line, it returns the other lines' identities.
func Parse(data []byte) (ring Ring, failure error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	ring = Ring{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if err := ring.add(word); err != nil && failure == nil {
				failure = fmt.Errorf("line %d %w", i+1, err)
			}
		}
	}
	if len(ring) == 0 && failure == nil {
		failure = errors.New("holds no age identity")
	}
	return ring, failure
}

func (r Ring) add(word string) error {
	if identity, err := age.ParseX25519Identity(word); err == nil {
		r[Recipient(identity.Recipient().String())] = identity
		return nil
	}
	if identity, err := age.ParseHybridIdentity(word); err == nil {
		r[Recipient(identity.Recipient().String())] = identity
		return nil
	}
	switch {
	case strings.HasPrefix(word, "AGE-PLUGIN-"):
		return errors.New("is the identity of an age plugin, and Tender runs none")
	case strings.HasPrefix(word, "age1"):
		return errors.New("is a public key; the identity is the line that begins with AGE-SECRET-KEY-")
	}
	return errors.New("is not an age identity, which begins with AGE-SECRET-KEY-")
}

// Entries lists the entries of a Secret that are to hold identities.
func Entries(secret *corev1.Secret) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(secret.Data)), func(name string) bool { return !strings.HasSuffix(name, api.SOPSKeySuffix) })
}

// InSecret returns all the identities that can be read, so that one bad entry does not take the others away.
func InSecret(secret *corev1.Secret) Ring {
	ring := Ring{}
	for _, name := range Entries(secret) {
		some, _ := Parse(secret.Data[name]) // Admission reports a bad entry.
		maps.Copy(ring, some)
	}
	return ring
}
