package host

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// Listening says how the ports are protected, for both HTTP and the embedded NATS.
type Listening struct {
	CertFile, KeyFile string
	// AllowPlaintext lets tokens cross a network without TLS.
	AllowPlaintext bool
}

// TLS returns nil if there is no certificate. A certificate that is renewed on disk is used from the next connection on.
func (o Listening) TLS() (*tls.Config, error) {
	switch {
	case o.CertFile == "" && o.KeyFile == "":
		return nil, nil
	case o.CertFile == "" || o.KeyFile == "":
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	pair := &keyPair{Listening: o}
	if _, err := pair.current(nil); err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.current}, nil
}

// Check refuses an address on which a protocol would carry tokens over a network in the clear.
func (o Listening) Check(protocol, address string) error {
	if o.CertFile != "" || o.AllowPlaintext {
		return nil
	}
	// What cannot be resolved cannot be listened on either, and the listener says why.
	if resolved, err := net.ResolveTCPAddr("tcp", address); err == nil && !resolved.IP.IsLoopback() {
		return fmt.Errorf("%s on %s would carry tokens and Secrets over the network in the clear: give --tls-cert and --tls-key, "+
			"or --allow-plaintext if something else protects it", protocol, address)
	}
	return nil
}

type keyPair struct {
	Listening

	mu          sync.Mutex
	certificate *tls.Certificate
	written     [2]time.Time
}

// current keeps the last good pair while the files are half replaced.
func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var written [2]time.Time
	for i, file := range []string{p.CertFile, p.KeyFile} {
		if info, err := os.Stat(file); err == nil {
			written[i] = info.ModTime()
		}
	}
	if p.certificate == nil || !written[0].Equal(p.written[0]) || !written[1].Equal(p.written[1]) {
		certificate, err := tls.LoadX509KeyPair(p.CertFile, p.KeyFile)
		if err == nil {
			p.certificate, p.written = &certificate, written
		} else if p.certificate == nil {
			return nil, err
		}
	}
	return p.certificate, nil
}
