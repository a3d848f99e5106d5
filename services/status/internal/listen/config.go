// Package listen hands the CloudEvents on a user's own NATS subjects to the planner.
package listen

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The names of the listeners, which are those of their parts of the Secret.
const (
	core      = "nats"
	jetStream = "jetstream"
)

// configuration is one part of Sveltos's Secret.
type configuration struct {
	URL      string   `json:"url"`
	Subjects []string `json:"subjects"`
	Streams  []stream `json:"streams"`

	Authorization struct {
		User *struct {
			User     string `json:"user"`
			Password string `json:"password"`
		} `json:"user"`
		Token      string `json:"token"`
		ClientCert *struct {
			CertPEM []byte `json:"certPem"`
			KeyPEM  []byte `json:"keyPem"`
		} `json:"clientCert"`
		RootCA []byte `json:"rootCA"`
	} `json:"authorization"`
}

type stream struct {
	Name     string   `json:"name"`
	Subjects []string `json:"subjects"`
}

// parse returns the parts by name. Its errors quote no value.
func parse(secret *corev1.Secret) (map[string]*configuration, error) {
	key := api.ListenerSecret().Name
	data, given := secret.Data[key]
	if !given {
		return nil, fmt.Errorf("the Secret has no key %s", key)
	}
	content, err := document.ReadMap("key "+key, data)
	if err != nil {
		return nil, err
	}
	var written map[string]*struct {
		Configuration configuration `json:"configuration"`
	}
	decoder := json.NewDecoder(bytes.NewReader(wire.Canonical(content)))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&written)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("key %s: %s has the wrong type", key, mismatch.Field)
	}
	if err != nil {
		return nil, fmt.Errorf("key %s: %s", key, strings.TrimPrefix(err.Error(), "json: "))
	}
	parts := map[string]*configuration{}
	for name, part := range written {
		if name != core && name != jetStream {
			return nil, fmt.Errorf("key %s: unknown field %.40q; use %s or %s", key, name, core, jetStream)
		}
		if part != nil {
			parts[name] = &part.Configuration
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("key %s has neither %s nor %s", key, core, jetStream)
	}
	// Older agents name their streams under subjects.
	if part := parts[jetStream]; part != nil {
		for _, name := range part.Subjects {
			part.Streams = append(part.Streams, stream{Name: name})
		}
		part.Subjects = nil
	}
	return parts, nil
}

func (c *configuration) options(name string) ([]nats.Option, error) {
	switch {
	case c.shownURL() == "":
		return nil, errors.New("url is required, such as nats://host:4222")
	case name == core && (len(c.Subjects) == 0 || len(c.Streams) > 0):
		return nil, errors.New("needs subjects, and has no streams")
	case name == jetStream && len(c.Streams) == 0:
		return nil, errors.New("needs streams")
	}
	// Two entries would take the stream's one consumer from each other.
	for i, s := range c.Streams {
		if slices.ContainsFunc(c.Streams[:i], func(earlier stream) bool { return earlier.Name == s.Name }) {
			return nil, fmt.Errorf("names the stream %.100q twice; list all its subjects in one entry", s.Name)
		}
	}
	auth := c.Authorization
	var options []nats.Option
	if auth.User != nil {
		options = append(options, nats.UserInfo(auth.User.User, auth.User.Password))
	}
	if auth.Token != "" {
		options = append(options, nats.Token(auth.Token))
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(auth.RootCA) > 0 {
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(auth.RootCA) {
			return nil, errors.New("authorization.rootCA holds no certificate in PEM")
		}
	}
	if auth.ClientCert != nil {
		pair, err := tls.X509KeyPair(auth.ClientCert.CertPEM, auth.ClientCert.KeyPEM)
		if err != nil {
			return nil, fmt.Errorf("authorization.clientCert: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	if secure.RootCAs != nil || secure.Certificates != nil {
		options = append(options, nats.Secure(secure))
	}
	return options, nil
}

// shownURL leaves out users and passwords. It is empty unless every address of the list is valid.
func (c *configuration) shownURL() string {
	var shown []string
	for address := range strings.SplitSeq(c.URL, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" {
			return ""
		}
		shown = append(shown, parsed.Scheme+"://"+parsed.Host)
	}
	return strings.Join(shown, ",")
}

func (c *configuration) shownSubjects() []string {
	shown := append([]string{}, c.Subjects...)
	for _, s := range c.Streams {
		if len(s.Subjects) == 0 {
			shown = append(shown, s.Name+":>")
		}
		for _, subject := range s.Subjects {
			shown = append(shown, s.Name+":"+subject)
		}
	}
	return shown
}
