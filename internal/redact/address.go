package redact

import (
	"bytes"
	"regexp"

	"github.com/tenderfleet/tender/pkg/api"
)

var (
	addressField = regexp.MustCompile(`"(?:url|repositoryURL)":"(?:[^"\\]|\\.)*"`)
	// On SSH a user alone is no credential. Elsewhere it may be a token.
	login = regexp.MustCompile(`(?i)((?:https?|oci)://)[^/]*@|(://)[^/]*:[^/]*@`)
	query = regexp.MustCompile(`\?.+"$`)
)

// Addresses hides the login and the query of each address in the compact JSON of a document, and reports whether it
// had one. A ConfigMap has no field that is an address.
func Addresses(kind api.Kind, document []byte) (shown []byte, hidden bool) {
	if kind == api.KindConfigMap || !bytes.Contains(document, []byte(`"url":`)) && !bytes.Contains(document, []byte(`"repositoryURL":`)) {
		return document, false
	}
	shown = addressField.ReplaceAllFunc(document, func(field []byte) []byte {
		return query.ReplaceAll(login.ReplaceAll(field, []byte("${1}${2}"+Hidden+"@")), []byte("?"+Hidden+`"`))
	})
	return shown, !bytes.Equal(shown, document)
}
