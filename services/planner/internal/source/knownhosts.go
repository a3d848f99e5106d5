package source

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys is what a known_hosts file says of one host. The knownhosts package reads only files on disk.
type hostKeys struct{ plain, authorities, revoked []ssh.PublicKey }

func keysOfHost(knownHosts []byte, address string) (hostKeys, error) {
	host := strings.ToLower(knownhosts.Normalize(address))
	var keys hostKeys
	for line := range bytes.Lines(knownHosts) {
		// As OpenSSH does, pass over lines that cannot be read.
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		if err != nil || !namesHost(patterns, host) {
			continue
		}
		switch marker {
		case "":
			keys.plain = append(keys.plain, key)
		case "cert-authority":
			keys.authorities = append(keys.authorities, key)
		case "revoked":
			keys.revoked = append(keys.revoked, key)
		}
	}
	if len(keys.plain)+len(keys.authorities) == 0 {
		return hostKeys{}, fmt.Errorf("known_hosts has no key for %s", host)
	}
	return keys, nil
}

func namesHost(patterns []string, host string) bool {
	named := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesHost(pattern, host) {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}

func matchesHost(pattern, host string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(host))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	// Brackets enclose a host that has a port; they are no character class.
	pattern = strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(knownhosts.Normalize(pattern)))
	matched, _ := path.Match(pattern, host)
	return matched
}

// algorithms makes the server show a key of a type that is known, not its favourite.
func (k hostKeys) algorithms() []string {
	var names []string
	if len(k.authorities) > 0 {
		names = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	for _, key := range k.plain {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		names = append(names, key.Type())
	}
	return names
}

func (k hostKeys) check(address string, remote net.Addr, shown ssh.PublicKey) error {
	trusted := func(among []ssh.PublicKey, key ssh.PublicKey) bool {
		return holdsKey(among, key) && !holdsKey(k.revoked, key)
	}
	checker := ssh.CertChecker{
		IsHostAuthority: func(key ssh.PublicKey, _ string) bool { return trusted(k.authorities, key) },
		IsRevoked:       func(cert *ssh.Certificate) bool { return holdsKey(k.revoked, cert.Key) },
		HostKeyFallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !trusted(k.plain, key) {
				return fmt.Errorf("the server's key %s is not in known_hosts, or is revoked there", ssh.FingerprintSHA256(key))
			}
			return nil
		},
	}
	return checker.CheckHostKey(address, remote, shown)
}

func holdsKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}
