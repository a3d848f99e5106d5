package source

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// minSecretLength keeps a password such as "a" from being cut out of every word of a message.
const minSecretLength = 4

var urlInText = regexp.MustCompile(`\b[a-z]+://[^\s"]*[^\s":,]`)

// showURL returns an address without its user, password and query.
func showURL(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "the address"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// redacted is an error with cleaned text. It answers errors.Is, but does not give up the original.
type redacted struct {
	text  string
	cause error
}

func (e *redacted) Error() string        { return e.text }
func (e *redacted) Is(target error) bool { return errors.Is(e.cause, target) }

// redact removes what libraries and servers repeat in their messages: signed addresses and credentials.
func redact(err error, access Access) error {
	text := urlInText.ReplaceAllStringFunc(err.Error(), func(address string) string {
		if strings.ContainsAny(address, "?@") {
			return showURL(address)
		}
		return address
	})
	secrets := []string{access.Token, access.Password}
	if access.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(access.Username+":"+access.Password)))
	}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return &redacted{text: text, cause: err}
}
