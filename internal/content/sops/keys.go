package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
	library "github.com/getsops/sops/v3"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/keyservice"

	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/wording"
)

// A message names at most so many recipients, each with at most so many bytes. A post-quantum one has 2,000.
const (
	mostRecipients   = 8
	longestRecipient = 80
)

// NoKeyError says that the keys at hand do not open a file.
type NoKeyError struct {
	// recipients has the age recipients, and the types of the other keys.
	recipients []string
	// groups is the number of key groups, of which needed must be opened.
	groups, needed int
}

func (e *NoKeyError) Error() string {
	recipients := strings.Join(e.recipients[:min(len(e.recipients), mostRecipients)], ", ")
	if more := len(e.recipients) - mostRecipients; more > 0 {
		recipients += fmt.Sprintf(" and %d more", more)
	}
	if e.groups > 1 {
		return fmt.Sprintf("is encrypted with SOPS for %s, and needs an age key in %d of its %d key groups", recipients, e.needed, e.groups)
	}
	return fmt.Sprintf("is encrypted with SOPS for %s, and no age key fits", recipients)
}

// Public implements the interface of package redact.
func (e *NoKeyError) Public() string { return e.Error() }

// dataKey returns the key with which the file's values are encrypted.
func dataKey(m *library.Metadata, keys agekey.Ring) ([]byte, error) {
	service := &keyService{keys: keys}
	key, err := m.GetDataKeyWithKeyServices([]keyservice.KeyServiceClient{keyservice.NewCustomLocalClient(service)}, nil)
	switch {
	case err == nil:
		return key, nil
	case service.damaged:
		return nil, errDamaged
	}
	missing := &NoKeyError{groups: len(m.KeyGroups), needed: m.ShamirThreshold}
	for _, key := range slices.Concat(m.KeyGroups...) {
		name := "a key of type " + key.TypeToIdentifier()
		if key.TypeToIdentifier() == sopsage.KeyTypeIdentifier {
			name = wording.Shorten(wording.Summary(key.ToString(), ""), longestRecipient)
		}
		if !slices.Contains(missing.recipients, name) {
			missing.recipients = append(missing.recipients, name)
		}
	}
	return nil, missing
}

// keyService takes the place of the library's own, which would look for keys on the host and in the clouds.
type keyService struct {
	keyservice.UnimplementedKeyServiceServer
	keys agekey.Ring
	// damaged says that an identity could not open what is marked for it.
	damaged bool
}

func (s *keyService) Decrypt(_ context.Context, request *keyservice.DecryptRequest) (*keyservice.DecryptResponse, error) {
	identity := s.keys[agekey.Recipient(request.GetKey().GetAgeKey().GetRecipient())]
	if identity == nil {
		return nil, errors.New("no identity")
	}
	var key []byte
	opened, err := age.Decrypt(armor.NewReader(bytes.NewReader(request.GetCiphertext())), identity)
	if err == nil {
		key, err = io.ReadAll(opened)
	}
	if err != nil {
		s.damaged = true
		return nil, err
	}
	return &keyservice.DecryptResponse{Plaintext: key}, nil
}
