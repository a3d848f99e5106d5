// Package decrypt finds the files of a source that a unit reads, and decrypts those that SOPS has encrypted. It does no I/O.
package decrypt

import (
	"cmp"
	"errors"

	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/sops"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const (
	plainAnswers = 1 << 16
	sourceBudget = 64 << 20
	resultBudget = 32 << 20
	// entryBytes is the memory that a remembered result takes besides its data.
	entryBytes = 512
)

// Decrypter implements resolve.Decrypter. It remembers its work, so that a fleet costs as much as one cluster, and a commit
// only the files that it has changed. It is safe for concurrent use.
type Decrypter struct {
	open func(name string, data []byte, keys resolve.Keys) (sops.Plain, error)

	// plain has the digests of the content, and the readings, with nothing encrypted.
	plain   *lru.Cache
	sources *blob.Memo[api.Digest, source]
	results *blob.Memo[resultKey, result]
}

// resultKey is a reading or a file, and the keys that were tried on it.
type resultKey struct{ input, keys api.Digest }

type result struct {
	resolve.Decrypted
	err error
}

// New returns the planner's decrypter. A missing key is an error that says where to store it.
func New() *Decrypter { return newDecrypter(withStoredKeys) }

// ForUser returns the decrypter of `tender render`, which also tries the user's own keys. It masks a file that no key opens,
// and calls masked with the reason.
func ForUser(own agekey.Ring, masked func(name string, reason error)) *Decrypter {
	return newDecrypter(func(name string, data []byte, keys resolve.Keys) (sops.Plain, error) {
		plain, err := sops.Decrypt(name, data, own.With(keys.Ring))
		if !errors.As(err, new(*sops.NoKeyError)) {
			return plain, err
		}
		masked(name, err)
		return sops.Mask(name, data)
	})
}

// ForReviewers returns a decrypter that uses no key, and masks every file. A reviewer's plan renders no decoys, so the file
// itself takes their place: a unit then counts as changed whenever one of its encrypted files has.
func ForReviewers() *Decrypter {
	return newDecrypter(func(name string, data []byte, _ resolve.Keys) (sops.Plain, error) {
		masked, err := sops.Mask(name, data)
		return sops.Plain{Data: masked.Data, Decoy: data}, err
	})
}

func newDecrypter(open func(string, []byte, resolve.Keys) (sops.Plain, error)) *Decrypter {
	return &Decrypter{
		open: open, plain: lru.New(plainAnswers),
		sources: blob.NewMemo[api.Digest, source](sourceBudget), results: blob.NewMemo[resultKey, result](resultBudget),
	}
}

func withStoredKeys(name string, data []byte, keys resolve.Keys) (sops.Plain, error) {
	plain, err := sops.Decrypt(name, data, keys.Ring)
	if !errors.As(err, new(*sops.NoKeyError)) {
		return plain, err
	}
	where, secret := "any namespace", "a Secret"
	if keys.Namespace != "" {
		where = "the namespace " + keys.Namespace
	}
	if !keys.Tenant.IsZero() {
		where, secret = "the namespace "+keys.Tenant.Namespace, "a Secret of tenant "+keys.Tenant.String()
	}
	if keys.Secret != "" {
		secret = "the Secret " + keys.Secret
	}
	return plain, redact.Errorf("%w; store one in %s, in %s with the label %s", err, redact.Safe(where), redact.Safe(secret), redact.Safe(api.LabelSOPSKey+"=true"))
}

// File implements resolve.Decrypter.
func (d *Decrypter) File(name string, data []byte, keys resolve.Keys) (resolve.Decrypted, error) {
	key := resultKey{wire.DigestOf([]string{name, string(wire.Sum(data))}), digestOf(keys)}
	r, known := d.results.Get(key)
	if !known {
		plain, err := d.open(name, data, keys)
		r = result{resolve.Decrypted(plain), err}
		d.remember(key, r)
	}
	return r.Decrypted, r.err
}

// ForFolder gives the reader of a FleetSync's folder some keys.
func (d *Decrypter) ForFolder(keys resolve.Keys) folder.Keys {
	return folder.Keys{ID: digestOf(keys), Decrypt: func(name string, data []byte) (plain, decoy []byte, err error) {
		opened, err := d.File(name, data, keys)
		return opened.Data, opened.Decoy, err
	}}
}

// Content implements resolve.Decrypter.
func (d *Decrypter) Content(e resolve.Encrypted) (*resolve.Decrypted, error) {
	if d.isPlain(e.Content.Blob) {
		return nil, nil
	}
	how := readingOf(e)
	if d.isPlain(how) {
		return nil, nil
	}
	from, readable := d.sourceOf(e)
	if !readable {
		return nil, nil // The worker reports a source that cannot be read.
	}
	if len(from.suspects) == 0 {
		d.plain.Add(e.Content.Blob, nil)
		return nil, nil
	}
	s := d.selection(from, e.Keys)
	s.read(e)
	if !s.encrypted {
		d.plain.Add(how, nil)
		return nil, nil
	}
	if s.err != nil {
		return nil, s.failure(e.Content)
	}
	key := resultKey{how, digestOf(s.keys())}
	r, known := d.results.Get(key)
	if !known {
		var errData, errDecoy error
		r.Data, errData = encode(e.Content, s.files(s.plain))
		r.Decoy, errDecoy = encode(e.Content, s.files(s.decoys))
		r.err = cmp.Or(errData, errDecoy)
		d.remember(key, r)
	}
	return &r.Decrypted, r.err
}

func (d *Decrypter) isPlain(digest api.Digest) bool {
	_, plain := d.plain.Get(digest)
	return plain
}

func (d *Decrypter) remember(key resultKey, r result) {
	d.results.Put(key, r, entryBytes+len(r.Data)+len(r.Decoy))
}

// readingOf tells apart the ways in which units read content.
func readingOf(e resolve.Encrypted) api.Digest {
	how := wire.Manifests{Content: wire.Content{Source: api.Key{Kind: e.Content.Source.Kind}, Blob: e.Content.Blob, Tree: e.Content.Tree}}
	if m := e.Manifests; m != nil {
		how.Path = m.Path
		if m.Kustomization != nil {
			how.Kustomization = &wire.Kustomization{Components: m.Kustomization.Components}
		}
	}
	return wire.DigestOf(how)
}

func digestOf(keys resolve.Keys) api.Digest {
	return wire.DigestOf(append(keys.Ring.Recipients(), agekey.Recipient(keys.Namespace+"/"+keys.Secret+"/"+keys.Tenant.String())))
}

func encode(c wire.Content, files []archive.File) ([]byte, error) {
	if c.Tree {
		return archive.PackInOrder(files)
	}
	keys := make(map[string][]byte, len(files))
	for _, file := range files {
		keys[file.Path] = file.Data
	}
	return wire.Canonical(keys), nil
}
