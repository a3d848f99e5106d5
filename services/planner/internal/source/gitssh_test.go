package source

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/tenderfleet/tender/pkg/api"
)

type key struct {
	ssh.Signer
	private ed25519.PrivateKey
	pem     []byte
}

func newKey() key {
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	return key{Signer: must(ssh.NewSignerFromKey(private)), private: private, pem: pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, "")))}
}

func (k key) knownAs(host string) []byte {
	return []byte(knownhosts.Line([]string{host}, k.PublicKey()) + "\n")
}

// serveSSH lets in the user git with the key that it returns. The access knows the first of the host's keys.
func (r *repository) serveSSH(hostKeys ...ssh.Signer) (address string, access Access, user key) {
	user = newKey()
	server := &sshserver.Server{
		PublicKeyHandler: func(ctx sshserver.Context, shown sshserver.PublicKey) bool {
			return ctx.User() == "git" && sshserver.KeysEqual(shown, user.PublicKey())
		},
		Handler: func(session sshserver.Session) {
			cmd := exec.CommandContext(session.Context(), "git", "upload-pack", session.Command()[1])
			cmd.Env, cmd.Stdout, cmd.Stderr = gitEnvironment, session, session.Stderr()
			stdin := must(cmd.StdinPipe())
			go func() { _, _ = io.Copy(stdin, session) }()
			if cmd.Run() != nil {
				_ = session.Exit(1)
			}
		},
	}
	for _, hostKey := range hostKeys {
		server.AddHostKey(hostKey)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { server.Close() })
	host := listener.Addr().String()
	return "ssh://git@" + host + r.folder, Access{Identity: user.pem, KnownHosts: key{Signer: hostKeys[0]}.knownAs(host)}, user
}

func TestSSHCredentials(t *testing.T) {
	r := newRepository(t)
	r.commit("a.yaml", "1")
	hostKey := newKey()
	// The RSA key is the one that a client would pick by default.
	address, good, user := r.serveSSH(hostKey, must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048)))))
	req, host := gitAt(address, api.GitRef{}), must(parseURL(address, "ssh")).Host
	locked := pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(user.private, "", []byte(testPassword))))
	crlf := func(data []byte) []byte { return []byte("\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n")) }

	for _, access := range []Access{
		{Identity: crlf(good.Identity), KnownHosts: crlf(append([]byte("# comment\nnonsense\n"), good.KnownHosts...))},
		{Identity: locked, Password: testPassword, KnownHosts: good.KnownHosts},
		{Identity: good.Identity, KnownHosts: append([]byte(knownhosts.HashHostname(knownhosts.Normalize(host))+" "), ssh.MarshalAuthorizedKey(hostKey.PublicKey())...)},
	} {
		wantFiles(t, fetch(t, NewFetcher(), with(req, access), "").Data, "a.yaml", "1")
	}
	for want, access := range map[string]Access{
		"identity and known_hosts": {Identity: good.Identity, Insecure: true},
		"passphrase protected":     {Identity: locked, KnownHosts: good.KnownHosts},
		"identity: ssh: no key":    {Identity: []byte(testPassword), KnownHosts: good.KnownHosts},
		"unable to authenticate":   {Identity: newKey().pem, KnownHosts: good.KnownHosts},
		"is not in known_hosts":    {Identity: good.Identity, KnownHosts: newKey().knownAs(host)},
		"is revoked":               {Identity: good.Identity, KnownHosts: []byte(string(good.KnownHosts) + "@revoked " + string(good.KnownHosts))},
		"has no key for":           {Identity: good.Identity, KnownHosts: hostKey.knownAs("127.0.0.1")},
	} {
		wantFailure(t, with(req, access), want)
	}
}

func TestAHostCertificate(t *testing.T) {
	r, authority, hostKey := newRepository(t), newKey(), newKey()
	r.commit("a.yaml", "1")
	certificate := &ssh.Certificate{Key: hostKey.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity}
	r.check(certificate.SignCert(rand.Reader, authority))
	address, access, _ := r.serveSSH(must(ssh.NewCertSigner(certificate, hostKey)))
	access.KnownHosts = append([]byte("@cert-authority "), authority.knownAs("*")...)
	fetch(t, NewFetcher(), with(gitAt(address, api.GitRef{}), access), "")
	access.KnownHosts = append([]byte("@cert-authority "), newKey().knownAs("*")...)
	wantFailure(t, with(gitAt(address, api.GitRef{}), access), "no authorities")
}

func TestHostPatterns(t *testing.T) {
	for patterns, want := range map[string]bool{
		"other,GIT.example.com": true, "*.example.com": true, "gi?.example.com": true, "[git.example.com]:22": true,
		"*.example.com,!git.*": false, "example.com": false, "[git.example.com]:2222": false,
	} {
		if namesHost(strings.Split(patterns, ","), "git.example.com") != want {
			t.Errorf("%s: want %t", patterns, want)
		}
	}
}
