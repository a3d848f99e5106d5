package sops

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	library "github.com/getsops/sops/v3"

	"github.com/tenderfleet/tender/internal/redact"
)

// object says what a document is, as far as that decides which values can stand in for its own.
//
// A value's path is as the library gives it to a cipher, such as "metadata:name:".
type object struct {
	// named says that the document is a Kubernetes object.
	named, secret bool
}

func objectOf(branch library.TreeBranch) object {
	metadata, _ := field(branch, "metadata").(library.TreeBranch)
	named := field(branch, "apiVersion") != nil && field(branch, "kind") != nil && field(metadata, "name") != nil
	return object{named: named, secret: named && field(branch, "kind") == "Secret"}
}

func field(branch library.TreeBranch, key string) any {
	if at := slices.IndexFunc(branch, func(item library.TreeItem) bool { return item.Key == key }); at >= 0 {
		return branch[at].Value
	}
	return nil
}

// isIdentity reports whether a path is of those that say which object it is. As in redact.PlantDecoys, they are no secret.
func (o object) isIdentity(path string) bool {
	return o.named && slices.Contains([]string{"apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"}, path) || o.secret && path == "type:"
}

func (o object) isBase64(path string) bool { return o.secret && strings.HasPrefix(path, "data:") }

// decoys is a cipher that gives a decoy for each value.
type decoys struct {
	library.Cipher
	object
}

func (d decoys) Decrypt(ciphertext string, key []byte, path string) (any, error) {
	value, err := d.Cipher.Decrypt(ciphertext, key, path)
	switch value := value.(type) {
	case library.Comment:
		return library.Comment{Value: redact.DecoyText(value.Value)}, err
	case string:
		return d.text(value, path), err
	case int:
		return int(redact.Decoy(int64(value)).(int64)), err
	case time.Time:
		return time.Unix(0, 0).UTC(), err
	}
	return redact.Decoy(value), err
}

func (d decoys) text(text, path string) string {
	if d.isIdentity(path) {
		return text
	}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && d.isBase64(path) {
		return base64.StdEncoding.EncodeToString([]byte(redact.DecoyText(string(decoded))))
	}
	if name, value, found := strings.Cut(text, "="); found && path == "secretGenerator:literals:" {
		return name + "=" + redact.DecoyText(value)
	}
	return redact.DecoyText(text)
}
