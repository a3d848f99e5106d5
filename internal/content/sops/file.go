package sops

import (
	"slices"

	library "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
)

var (
	errDamaged = redact.Errorf("is encrypted with SOPS and is damaged: its form or its sops block is not as SOPS writes them")
	errJoined  = redact.Errorf("is encrypted with SOPS and fails its MAC: its documents were not encrypted together; " +
		"keep each encrypted file apart from other documents")
)

// longestRule bounds the regular expression that picks the encrypted values, which the library compiles again for each value.
const longestRule = 2000

// file is an encrypted file in UTF-8.
type file struct {
	text  []byte
	store library.Store
}

func read(name string, data []byte) (file, error) {
	text, err := document.Text(data)
	if err != nil {
		return file{}, errDamaged
	}
	if len(text) > limits.EncryptedBytes {
		return file{}, redact.Errorf("is encrypted with SOPS and is larger than the limit of %d MiB; split it", limits.EncryptedBytes>>20)
	}
	f := file{text: []byte(text)}
	// The indents are those of the sops command.
	switch document.SOPSFormatOf(name, f.text) {
	case document.SOPSYAML:
		f.store = yaml.NewStore(&config.YAMLStoreConfig{})
		return f, checkOneMAC(f.text)
	case document.SOPSJSON:
		f.store = json.NewStore(&config.JSONStoreConfig{Indent: -1})
		return f, checkOneMAC(f.text)
	case document.SOPSBinary:
		f.store = json.NewBinaryStore(&config.JSONBinaryStoreConfig{Indent: -1})
		return f, checkOneMAC(f.text)
	case document.SOPSDotenv:
		f.store = dotenv.NewStore(&config.DotenvStoreConfig{})
	case document.SOPSINI:
		f.store = ini.NewStore(&config.INIStoreConfig{})
	default:
		return f, errDamaged
	}
	return f, nil
}

// checkOneMAC refuses files that were joined. Of JSON, the library would read the first and drop the rest.
func checkOneMAC(text []byte) error {
	documents, err := document.ReadMaps("", text)
	if err != nil {
		return errDamaged
	}
	if slices.ContainsFunc(documents, func(d map[string]any) bool { return document.SOPSMAC(d) != document.SOPSMAC(documents[0]) }) {
		return errJoined
	}
	return nil
}

// load gives a tree of its own each time, since the library decrypts in place.
func (f file) load() (library.Tree, error) {
	tree, err := f.store.LoadEncryptedFile(f.text)
	m := tree.Metadata
	if err != nil || len(m.EncryptedRegex+m.UnencryptedRegex+m.EncryptedCommentRegex+m.UnencryptedCommentRegex) > longestRule {
		return tree, errDamaged
	}
	values := m.MasterKeyCount()
	for _, branch := range tree.Branches {
		values += countValues(branch)
	}
	if values > limits.EncryptedValues {
		return tree, redact.Errorf("is encrypted with SOPS and has more than the limit of %d values; split it", limits.EncryptedValues)
	}
	return tree, nil
}

func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case library.TreeBranch:
		for _, item := range value {
			count += countValues(item.Value)
		}
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	}
	return count
}

func (f file) emit(branches library.TreeBranches) ([]byte, error) {
	data, err := f.store.EmitPlainFile(branches)
	if err != nil {
		return nil, errDamaged
	}
	return data, nil
}

// rewrite returns the file with what a cipher makes of each encrypted value. Each document has a cipher of its own.
func (f file) rewrite(key []byte, cipherOf func(index int, encrypted library.TreeBranch) library.Cipher) ([]byte, error) {
	tree, err := f.load()
	if err != nil {
		return nil, err
	}
	for i, branch := range tree.Branches {
		one := library.Tree{Metadata: tree.Metadata, Branches: library.TreeBranches{branch}}
		if _, err := one.Decrypt(key, cipherOf(i, branch)); err != nil {
			return nil, ErrAltered
		}
	}
	return f.emit(tree.Branches)
}
