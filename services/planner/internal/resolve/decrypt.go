package resolve

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Decryption is what the resolver needs to decrypt. Workers get the plain text, and no key.
type Decryption struct {
	Decrypter
	// Files gives the files of a fetched source, in their order.
	Files func(api.Digest) ([]archive.File, error)
	// ReadsMasks lets templates see a Secret with api.AnnotationMasked, and takes it for empty as content. Otherwise the units
	// that read one are on hold.
	ReadsMasks bool
}

// Decrypter decrypts what SOPS has encrypted. It is an interface so that this package does not link the library.
type Decrypter interface {
	// Content returns nil if the unit reads nothing encrypted. Its error begins with the file.
	Content(Encrypted) (*Decrypted, error)
	// File decrypts one file. Its error is worded to follow the file's name.
	File(name string, data []byte, keys Keys) (Decrypted, error)
}

// Encrypted is content that may have encrypted files.
type Encrypted struct {
	Content wire.Content
	// Manifests says which of the files are read. If it is nil, all are.
	Manifests *wire.Manifests
	Files     func() ([]archive.File, error)
	// Keys is called only if an encrypted file is read.
	Keys func() Keys
}

// Decrypted is a plain text, and the same with decoys. For content, both are blobs.
type Decrypted struct{ Data, Decoy []byte }

// Keys are the identities that a profile or a FleetSync may use.
type Keys struct {
	Ring agekey.Ring
	// Namespace is where they are stored, or "" for anywhere.
	Namespace string
	// Secret is the name of the only one that counts, if there is such a limit.
	Secret string
	// Tenant is whose Secrets alone count, if the keys are a tenant's.
	Tenant api.Tenant
}

// keys makes the result depend on the stored keys. They are not pinned or rolled back, and are no part of a revision.
func (r *resolution) keys() Keys {
	r.memo.reads = append(r.memo.reads, anySOPSKey)
	return r.keysFor(r.share.Tenant, r.profile.Namespace)
}

func (d *Decryption) readsMasks() bool { return d != nil && d.ReadsMasks }

// masked holds a unit that needs a Secret for which only a mask stands in.
func masked(key api.Key) error {
	return &unfetched{api.StatePending, fmt.Sprintf("not checked: %s is new and encrypted, and there is no key here to read it", key)}
}

func (r *resolution) decryptUnit(unit *wire.Unit) error {
	if m := unit.Manifests; m != nil {
		if err := r.decryptContent(&m.Content, m); err != nil || m.Kustomization == nil {
			return err
		}
		return r.decryptEach(m.Kustomization.ValuesFrom)
	}
	release := unit.Release
	plain, err := r.decryptText("values", release.Values)
	if err != nil {
		return err
	}
	if plain != nil {
		release.Values, release.DecoyValues = string(plain.Data), string(plain.Decoy)
		unit.Templated = unit.Templated || template.Has(release.Values)
	}
	return r.decryptEach(release.ValuesFrom)
}

func (r *resolution) decryptPatches() error {
	for i, patch := range r.spec.Patches {
		plain, err := r.decryptText(fmt.Sprintf("patches[%d]", i), patch.Patch)
		if err != nil {
			return err
		}
		if plain != nil {
			r.revision.Patches = slices.Clone(r.revision.Patches) // The list is the stored profile's own.
			r.revision.Patches[i].Patch = string(plain.Data)
			r.revision.DecryptedPatches = append(r.revision.DecryptedPatches, i)
		}
	}
	return r.decryptEach(r.revision.PatchesFrom)
}

// decryptText returns nil for a field that is not an encrypted file.
func (r *resolution) decryptText(field, text string) (*Decrypted, error) {
	if r.Decryption == nil || document.SOPSFormatOf(field, []byte(text)) == document.NotSOPS {
		return nil, nil
	}
	plain, err := r.Decryption.File(field, []byte(text), r.keys())
	if err != nil {
		return nil, redact.Errorf("%s %w", redact.Safe(field), err)
	}
	return &plain, nil
}

func (r *resolution) decryptEach(contents []wire.Content) error {
	for i := range contents {
		if err := r.decryptContent(&contents[i], nil); err != nil {
			return err
		}
	}
	return nil
}

// decryptContent leaves content as it is if the unit reads nothing encrypted of it, so that the unit keeps its digest.
func (r *resolution) decryptContent(c *wire.Content, m *wire.Manifests) error {
	if r.Decryption == nil || c.Blob == "" {
		return nil
	}
	plain, err := r.Decryption.Content(Encrypted{Content: *c, Manifests: m, Keys: r.keys, Files: func() ([]archive.File, error) { return r.filesIn(*c) }})
	if err != nil {
		return redact.Errorf("%s, %w", c.Source, err)
	}
	if plain != nil {
		c.Blob, c.Decoy = r.blob(plain.Data), r.blob(plain.Decoy)
	}
	return nil
}

// filesIn returns the files of content that this resolution has pinned.
func (r *resolution) filesIn(c wire.Content) (files []archive.File, err error) {
	var keys map[string][]byte
	switch data := r.blobs[c.Blob]; {
	case c.Tree && data == nil:
		return r.Decryption.Files(c.Blob)
	case c.Tree:
		return archive.Unpack(data)
	case data == nil:
		keys = textOf(r.stored.Get(c.Source).Object) // Only the digest of a stored object outlives its blob here.
	default:
		err = json.Unmarshal(data, &keys)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		files = append(files, archive.File{Path: key, Data: keys[key]})
	}
	return files, err
}
