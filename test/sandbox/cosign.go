package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// CosignForm is the flag with which cosign picks how a signature is stored.
type CosignForm string

// The forms: a bundle that refers to the artifact, and the older tag that ends in .sig.
const (
	CosignBundle CosignForm = "--new-bundle-format=true"
	CosignTag    CosignForm = "--new-bundle-format=false"
)

// Cosign is the cosign program with a key pair of its own. It signs in registries on loopback.
type Cosign struct {
	// PublicKey is the text of cosign.pub.
	PublicKey    string
	program, dir string
}

// NewCosign makes a key pair in dir.
func NewCosign(ctx context.Context, box tools.Box, dir string) (*Cosign, error) {
	program, err := box.Path(ctx, tools.Cosign)
	if err != nil {
		return nil, err
	}
	c := &Cosign{program: program, dir: dir}
	if err := c.run(ctx, "generate-key-pair"); err != nil {
		return nil, err
	}
	key, err := os.ReadFile(filepath.Join(dir, "cosign.pub"))
	c.PublicKey = string(key)
	return c, err
}

// Sign signs HOST/NAME:TAG with the key, and tells no transparency log.
func (c *Cosign) Sign(ctx context.Context, artifact string, form CosignForm) error {
	return c.sign(ctx, artifact, form, "--key=cosign.key", "--tlog-upload=false")
}

// SignKeyless signs as the holder of an email address, whom SigstoreIssuer vouches for.
func (c *Cosign) SignKeyless(ctx context.Context, artifact string, form CosignForm, sigstore *Sigstore, email string) error {
	// The flag spares the certificate a proof from a certificate log, of which there is none.
	return c.sign(ctx, artifact, form, "--fulcio-url="+sigstore.server.URL, "--rekor-url="+sigstore.server.URL,
		"--identity-token="+identityToken(email), "--oidc-issuer="+sigstore.server.URL, "--insecure-skip-verify")
}

func (c *Cosign) sign(ctx context.Context, artifact string, form CosignForm, flags ...string) error {
	return c.run(ctx, append([]string{"sign", "--yes", "--use-signing-config=false", "--allow-http-registry", string(form), artifact}, flags...)...)
}

// run sends all that is not for loopback to a proxy that refuses it, and fails if there was any.
func (c *Cosign) run(ctx context.Context, args ...string) error {
	var asked atomic.Pointer[string]
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodConnect || request.URL.IsAbs() {
			asked.Store(&request.Host)
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir = c.dir
	cmd.Env = []string{"HOME=" + c.dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=" + refusing.URL, "HTTP_PROXY=" + refusing.URL, "TUF_MIRROR=" + refusing.URL}
	out, err := cmd.CombinedOutput()
	switch {
	case asked.Load() != nil:
		return fmt.Errorf("cosign %s has tried to reach %s\n%s", args[0], *asked.Load(), out)
	case err != nil:
		return fmt.Errorf("cosign %s: %w\n%s", args[0], err, out)
	}
	return nil
}
