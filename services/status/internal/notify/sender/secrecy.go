package sender

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/tenderfleet/tender/internal/wording"
)

const longestAnswer = 2000

// credentials are tokens, passwords and the secret parts of addresses.
type credentials []string

// hide readies a service's text for an admin's terminal. A proxy's error page may quote the request.
func (c credentials) hide(text string) string {
	for _, value := range c {
		if value != "" {
			text = strings.NewReplacer(value, "[hidden]", url.QueryEscape(value), "[hidden]").Replace(text)
		}
	}
	return wording.Shorten(strings.Join(strings.Fields(text), " "), longestAnswer)
}

// unreachable words a failed connection with no address in it. The error's own text names the host, which came from a Secret.
func unreachable(err error) error {
	timeout, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the host's name could not be looked up")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the server's certificate is not trusted; ca.crt in the Secret can name its CA")
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("the server does not speak TLS")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the connection was refused")
	case isNetwork && timeout.Timeout():
		return errors.New("no answer in time")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("the server closed the connection")
	}
	return errors.New("the connection failed; `tender sink test` shows why")
}

// firstPhrase returns the first of some known phrases that a service's text has. Only such phrases go into a status.
func firstPhrase(text string, phrases []string) string {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return phrase
		}
	}
	return ""
}
