package document

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/redact"
)

// ErrEncrypted follows the name of what is refused. What SOPS has encrypted and Tender has not decrypted must not be
// stored or deployed as it is.
var ErrEncrypted = redact.Errorf("is encrypted with SOPS and cannot be decrypted here; " +
	"Tender decrypts whole files, with their sops block, in manifests, values, patches and `tender apply`")

// ErrUnmaskable follows the name of an encrypted file for which no mask can stand in.
var ErrUnmaskable = redact.Errorf("has more encrypted than the data of Secrets and cannot be read at all without its key; " +
	"encrypted_regex: ^(data|stringData)$ leaves the kinds and names readable")

// SOPS writes each value in this form, whatever the format of the file and the kind of key.
const (
	sopsPrefix = "ENC[AES256_GCM,"
	sopsForm   = `ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]`
)

var (
	anySOPSValue   = regexp.MustCompile(sopsForm)
	wholeSOPSValue = regexp.MustCompile(`^\s*` + sopsForm + `\s*$`)
)

// SOPSInText reports whether a text holds an encrypted value.
func SOPSInText(text string) bool { return anySOPSValue.MatchString(text) }

// SOPSInObject returns a field of a manifest, or of a chart's values, that is encrypted or holds an encrypted file, or "".
// It passes over a SopsSecret, which an operator decrypts in the cluster.
func SOPSInObject(object map[string]any) (field string) { return encryptedField(object, anySOPSValue) }

// SOPSInOwnFields is SOPSInObject for a document that Tender stores. It passes over the files inside, since only their use
// tells what they are: a ConfigMap may hold the manifest of a SopsSecret.
func SOPSInOwnFields(object map[string]any) (field string) {
	return encryptedField(object, wholeSOPSValue)
}

func encryptedField(object map[string]any, pattern *regexp.Regexp) string {
	encrypted := func(text string) bool { return strings.Contains(text, sopsPrefix) && pattern.MatchString(text) }
	if path, found := findString(object, encrypted); found {
		return strings.TrimPrefix(path, ".")
	}
	inBase64 := "binaryData"
	if object["kind"] == "Secret" {
		inBase64 = "data"
	}
	path, found := findString(object[inBase64], func(text string) bool {
		decoded, _ := base64.StdEncoding.DecodeString(text) // The API server reports what is not base64.
		return encrypted(string(decoded))
	})
	if !found {
		return ""
	}
	return inBase64 + path
}

// findString returns the path of a string that matches. It gives the same one each time, and prefers the user's fields to
// SOPS's own block.
func findString(value any, matches func(string) bool) (path string, found bool) {
	switch value := value.(type) {
	case string:
		return "", matches(value)
	case []any:
		for i, item := range value {
			if below, found := findString(item, matches); found {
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
			below, has := findString(item, matches)
			if has && (!found || first == "sops" || key != "sops" && key < first) {
				first, path, found = key, "."+key+below, true
			}
		}
	}
	return path, found
}
