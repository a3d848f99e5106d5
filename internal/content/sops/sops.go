// Package sops recognises text that SOPS has encrypted. Tender cannot decrypt it, and must not deploy it as it is.
package sops

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/redact"
)

// ErrEncrypted follows the name of what is refused.
var ErrEncrypted = redact.Errorf("is encrypted with SOPS, which Tender cannot decrypt; decrypt it first, as with `sops decrypt`")

// SOPS writes each value in this form, whatever the format of the file and the kind of key.
const (
	opening = "ENC[AES256_GCM,"
	form    = `ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]`
)

var (
	anyValue   = regexp.MustCompile(form)
	wholeValue = regexp.MustCompile(`^\s*` + form + `\s*$`)
)

// InText reports whether a text holds an encrypted value.
func InText(text string) bool { return anyValue.MatchString(text) }

// InObject returns a field of a manifest that is encrypted or holds an encrypted file, or "". It passes over a
// SopsSecret, which an operator decrypts in the cluster.
func InObject(object map[string]any) (field string) { return inObject(object, anyValue) }

// InValues is InObject for a chart's values.
func InValues(values map[string]any) (field string) { return inObject(values, anyValue) }

// InOwnFields is InObject for a document that Tender stores. It passes over the files inside, since only their use
// tells what they are: a ConfigMap may hold the manifest of a SopsSecret.
func InOwnFields(object map[string]any) (field string) { return inObject(object, wholeValue) }

func inObject(object map[string]any, pattern *regexp.Regexp) string {
	encrypted := func(text string) bool { return strings.Contains(text, opening) && pattern.MatchString(text) }
	if path, found := find(object, encrypted); found {
		return strings.TrimPrefix(path, ".")
	}
	inBase64 := "binaryData"
	if object["kind"] == "Secret" {
		inBase64 = "data"
	}
	path, found := find(object[inBase64], func(text string) bool {
		decoded, _ := base64.StdEncoding.DecodeString(text) // The API server reports what is not base64.
		return encrypted(string(decoded))
	})
	if !found {
		return ""
	}
	return inBase64 + path
}

// find returns the path of a string that matches. It gives the same one each time, and prefers the user's fields to
// SOPS's own block.
func find(value any, matches func(string) bool) (path string, found bool) {
	switch value := value.(type) {
	case string:
		return "", matches(value)
	case []any:
		for i, item := range value {
			if below, found := find(item, matches); found {
				return fmt.Sprintf("[%d]%s", i, below), true
			}
		}
	case map[string]any:
		// A chart's values may hold one too.
		if value["kind"] == "SopsSecret" {
			return "", false
		}
		var first string
		for key, item := range value {
			below, has := find(item, matches)
			if has && (!found || first == "sops" || key != "sops" && key < first) {
				first, path, found = key, "."+key+below, true
			}
		}
	}
	return path, found
}
