// Package sopstest encrypts files for tests, as the sops command does.
package sopstest

import (
	"cmp"
	"path"
	"testing"
	"time"

	"filippo.io/age"
	library "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"

	"github.com/tenderfleet/tender/internal/content/agekey"
)

// SecretData is the rule that leaves all of a Secret readable but its values.
const SecretData = "^(data|stringData)$"

// Key is a pair of age keys.
type Key struct{ Identity, Recipient string }

// NewKey draws one.
func NewKey(t testing.TB) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	check(t, err)
	return Key{Identity: identity.String(), Recipient: identity.Recipient().String()}
}

// Ring has the identities of some keys.
func Ring(t testing.TB, keys ...Key) agekey.Ring {
	t.Helper()
	text := ""
	for _, key := range keys {
		text += key.Identity + "\n"
	}
	ring, err := agekey.Parse([]byte(text))
	check(t, err)
	return ring
}

// Options are those of a creation rule.
type Options struct {
	// Groups are the key groups, of which Threshold must be opened. Zero means all.
	Groups           [][]Key
	Threshold        int
	EncryptedRegex   string
	MACOnlyEncrypted bool
}

// Encrypt encrypts for one key the values that a rule picks, or all if it is empty.
func (k Key) Encrypt(t testing.TB, name, text, rule string) string {
	t.Helper()
	return Encrypt(t, name, text, Options{Groups: [][]Key{{k}}, EncryptedRegex: rule})
}

// Encrypt takes the format from the file's name.
func Encrypt(t testing.TB, name, text string, options Options) string {
	t.Helper()
	store := cmp.Or[library.Store](map[string]library.Store{
		".yaml": yaml.NewStore(&config.YAMLStoreConfig{}),
		".json": json.NewStore(&config.JSONStoreConfig{Indent: -1}),
		".env":  dotenv.NewStore(&config.DotenvStoreConfig{}),
		".ini":  ini.NewStore(&config.INIStoreConfig{}),
	}[path.Ext(name)], json.NewBinaryStore(&config.JSONBinaryStoreConfig{Indent: -1}))
	branches, err := store.LoadPlainFile([]byte(text))
	check(t, err)
	tree := library.Tree{Branches: branches, Metadata: library.Metadata{
		Version: "3.13.3", LastModified: time.Now().UTC(), ShamirThreshold: options.Threshold,
		EncryptedRegex: options.EncryptedRegex, MACOnlyEncrypted: options.MACOnlyEncrypted,
	}}
	for _, keys := range options.Groups {
		var group library.KeyGroup
		for _, key := range keys {
			group = append(group, &sopsage.MasterKey{Recipient: key.Recipient})
		}
		tree.Metadata.KeyGroups = append(tree.Metadata.KeyGroups, group)
	}
	key, failures := tree.GenerateDataKey()
	check(t, cmp.Or(failures...))
	cipher := aes.NewCipher()
	mac, err := tree.Encrypt(key, cipher)
	check(t, err)
	tree.Metadata.MessageAuthenticationCode, err = cipher.Encrypt(mac, key, tree.Metadata.LastModified.Format(time.RFC3339))
	check(t, err)
	encrypted, err := store.EmitEncryptedFile(tree)
	check(t, err)
	return string(encrypted)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
