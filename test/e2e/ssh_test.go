package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/tenderfleet/tender/pkg/api"
)

func (f *fleet) newSSHKey() (signer ssh.Signer, private string) {
	f.t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	f.must(err)
	signer, err = ssh.NewSignerFromKey(key)
	f.must(err)
	block, err := ssh.MarshalPrivateKey(key, "")
	f.must(err)
	return signer, string(pem.EncodeToMemory(block))
}

func TestGitOverSSHNeedsTheKeyAndKnowsTheHost(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{"a.yaml": configMap("web", "one")})
	host, wrongIdentity := f.newSSHKey()
	user, identity := f.newSSHKey()
	server := &sshserver.Server{
		HostSigners: []sshserver.Signer{host},
		PublicKeyHandler: func(_ sshserver.Context, shown sshserver.PublicKey) bool {
			return sshserver.KeysEqual(shown, user.PublicKey())
		},
		Handler: func(session sshserver.Session) {
			cmd := repo.UploadPack(session.Context())
			if stdin, err := cmd.StdinPipe(); err == nil {
				go func() { _, _ = io.Copy(stdin, session) }()
				cmd.Stdout = session
				_ = cmd.Run() // The client tells of a failure.
			}
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	address := listener.Addr().String()
	key := func(identity string, known ssh.Signer) string {
		return credentials("key", "identity", identity, "known_hosts", knownhosts.Line([]string{address}, known.PublicKey()))
	}

	f.apply(key(identity, user), fluxSource("GitRepository", "platform", "ssh://git@"+address+"/repo", "secretRef: {name: key}"),
		profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]"))
	c.awaitUnit("web", "GitRepository/default/platform", api.StateFailed, "known_hosts")
	f.apply(key(wrongIdentity, host))
	c.awaitUnit("web", "GitRepository/default/platform", api.StateFailed, "authenticate")
	f.deploy(key(identity, host))
	c.want(values{"web": "one"})
}
