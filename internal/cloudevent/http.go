package cloudevent

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
)

// FromHTTP is Binary for a request, whose headers are decoded as the HTTP binding says in its section 3.1.3.2.
func FromHTTP(header http.Header, body []byte) (*event.Event, error) {
	return binary(header, body, decodeHTTP)
}

var (
	quotedString = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"$`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// decodeHTTP takes off the quotes, and then one round of percent-encoding. Not every sender encodes, so a value that
// cannot be the result of encoding is taken as it is.
func decodeHTTP(name, value string) (string, error) {
	if name == "content-type" {
		return value, nil
	}
	if !utf8.ValidString(value) {
		return "", errors.New("is not UTF-8")
	}
	if quoted := quotedString.FindStringSubmatch(value); quoted != nil {
		value = quotedPair.ReplaceAllString(quoted[1], "$1")
	}
	decoded, err := url.PathUnescape(value)
	if err == nil && isURI(name) {
		_, err = url.Parse(decoded)
	}
	if err != nil {
		return value, nil //nolint:nilerr // See above.
	}
	if !utf8.ValidString(decoded) {
		return "", errors.New("is not UTF-8 once its percent-encoding is decoded")
	}
	return decoded, nil
}

func isURI(attribute string) bool { return attribute == "source" || attribute == "dataschema" }
