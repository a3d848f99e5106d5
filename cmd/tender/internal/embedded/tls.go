package embedded

import (
	"crypto/tls"
	"sync"

	"github.com/tenderfleet/tender/internal/connect"
)

// pinning records each certificate in the home before the server presents it. Clients of the home then trust the server with no
// settings, whoever signed the certificate and whatever names it has.
func pinning(config *tls.Config, home connect.Home) *tls.Config {
	if config == nil {
		return nil
	}
	var (
		mu     sync.Mutex
		pinned *tls.Certificate
	)
	wrapped := config.Clone()
	wrapped.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		certificate, err := config.GetCertificate(hello)
		// On a full disk, only the home's clients are refused.
		if err == nil && certificate != pinned && home.Pin(certificate.Certificate[0]) == nil {
			pinned = certificate
		}
		return certificate, err
	}
	return wrapped
}
