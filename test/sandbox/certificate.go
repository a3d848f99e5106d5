package sandbox

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"os"
	"path/filepath"
)

// WriteCertificate puts tls.crt, tls.key and ca.crt of a new CA into dir. The certificate is for 127.0.0.1, as a server and as a client.
func WriteCertificate(dir string) error {
	ca, err := newAuthority()
	if err != nil {
		return err
	}
	pair, err := ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "tender"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": ca.pem.cert} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
