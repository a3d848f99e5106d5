package sender

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

// settings reads a Config. It keeps the first fault that it finds, so that a sender can read all its keys and then
// check once. No fault quotes a value.
type settings struct {
	url    string
	secret *corev1.Secret
	fault  error
	// credentials are the values read so far that must not be shown.
	credentials credentials
}

func newSettings(config Config) *settings {
	return &settings{url: config.URL, secret: cmp.Or(config.Secret, &corev1.Secret{})}
}

func (s *settings) name() api.Key {
	return api.Key{Kind: api.KindSecret, Namespace: s.secret.Namespace, Name: s.secret.Name}
}

// needs notes what the Secret lacks.
func (s *settings) needs(format string, args ...any) {
	s.fault = cmp.Or(s.fault, fmt.Errorf("%s needs %s", s.name(), fmt.Sprintf(format, args...)))
}

func (s *settings) optional(key string) string { return document.Word(s.secret.Data[key]) }

// word is a required value that can go into a header or a path.
func (s *settings) word(key string) string {
	value := s.optional(key)
	if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		s.needs("the key %s, with one word in it", key)
	}
	return value
}

func (s *settings) token(key string) string {
	token := s.word(key)
	s.credentials = append(s.credentials, token)
	return token
}

// address is the URL under a key, or else the fallback.
func (s *settings) address(key, fallback string) *url.URL {
	return s.parse(key, cmp.Or(s.optional(key), fallback))
}

// webhook is the sink's own URL, or else the one under a key.
func (s *settings) webhook(key string) *url.URL {
	return s.parse(key, cmp.Or(s.url, s.optional(key)))
}

func (s *settings) parse(key, text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		s.needs("the key %s, with an address that begins with https:// or http://", key)
		return &url.URL{}
	}
	// Services put their secret into the path or the query. The short parts are words such as "api".
	const shortestSecret = 12
	parts := strings.Split(address.Path, "/")
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	s.credentials = append(s.credentials, slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestSecret })...)
	if password, has := address.User.Password(); has {
		s.credentials = append(s.credentials, password)
	}
	return address
}

// usesBot chooses between a chat's bot and its incoming webhook. The keys begin with the prefix, such as SLACK.
func (s *settings) usesBot(prefix, channelKey string) bool {
	hasToken := s.optional(prefix+"_TOKEN") != ""
	if s.url == "" && !hasToken && s.optional(prefix+"_WEBHOOK_URL") == "" {
		s.needs("the keys %s_TOKEN and %s, or the key %[1]s_WEBHOOK_URL", prefix, channelKey)
	}
	return s.url == "" && hasToken
}

var errInvalidURL = errors.New("the URL is not valid")
