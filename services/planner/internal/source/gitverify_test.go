package source

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

func (r *repository) output(program string, args ...string) []byte {
	r.t.Helper()
	out, err := exec.Command(program, args...).Output()
	r.check(err)
	return out
}

// signWithSSH and signWithPGP have git sign with a new key, and return the trust in that key alone.
func (r *repository) signWithSSH(kind string) *signature.Trust {
	key := filepath.Join(r.t.TempDir(), "key")
	r.output("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", key)
	r.signWith("ssh", must(exec.LookPath("ssh-keygen")), key)
	return &signature.Trust{SSHKeys: [][]byte{must(os.ReadFile(key + ".pub"))}}
}

func (r *repository) signWithPGP(algorithm string) *signature.Trust {
	home := must(os.MkdirTemp("", "gpg")) // The agent's socket needs a short path.
	r.t.Cleanup(func() {
		r.output("gpgconf", "--homedir", home, "--kill", "gpg-agent")
		_ = os.RemoveAll(home) // The agent may be removing its sockets too.
	})
	program := filepath.Join(home, "gpg")
	r.check(os.WriteFile(program, []byte("#!/bin/sh\nexec "+must(exec.LookPath("gpg"))+" --homedir "+home+" --batch \"$@\"\n"), 0o700))
	r.output(program, "--passphrase", "", "--quick-generate-key", "ann@example.org", algorithm, "sign")
	r.signWith("openpgp", program, "ann@example.org")
	return &signature.Trust{Keyrings: [][]byte{r.output(program, "--export", "--armor")}}
}

func (r *repository) signWith(format, program, key string) {
	for name, value := range map[string]string{"gpg.format": format, "gpg." + format + ".program": program, "user.signingKey": key, "commit.gpgSign": "true"} {
		r.git("config", name, value)
	}
}

func verified(req Request, mode api.GitVerificationMode, trust *signature.Trust) Request {
	req.Git.Verify, req.Trust = &api.GitVerification{Mode: mode}, trust
	return req
}

// asSaved is a trust whose keys have been through an editor, and share their files with the keys of another.
func asSaved(trust, other *signature.Trust) *signature.Trust {
	save := func(own, others [][]byte) (files [][]byte) {
		for i := range own {
			files = append(files, []byte("\ufeff"+strings.ReplaceAll(string(others[i])+"\n"+string(own[i]), "\n", "\r\n")))
		}
		return files
	}
	return &signature.Trust{Keyrings: save(trust.Keyrings, other.Keyrings), SSHKeys: save(trust.SSHKeys, other.SSHKeys)}
}

func TestGitSignatures(t *testing.T) {
	for name, sign := range map[string]func(*repository) *signature.Trust{
		"PGP":      func(r *repository) *signature.Trust { return r.signWithPGP("ed25519") },
		"SSH":      func(r *repository) *signature.Trust { return r.signWithSSH("ed25519") },
		"SSH, RSA": func(r *repository) *signature.Trust { return r.signWithSSH("rsa") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			unsigned := r.commit("a.yaml", "unsigned")
			stranger := sign(r)
			trust := sign(r)
			r.git("tag", "--sign", "--message=release", "v1.0.0")
			signed := r.commit("a.yaml", "signed")
			r.git("tag", "--sign", "--message=release", "v2.0.0")
			r.git("tag", "light")
			r.git("tag", "--annotate", "--message=release", "plain")
			r.git("update-ref", "refs/tags/v9.0.0", "refs/tags/v1.0.0")
			// The signed commit's signature, over the files of the unsigned one.
			forged := filepath.Join(t.TempDir(), "forged")
			text := strings.Replace(r.git("cat-file", "commit", signed), r.git("rev-parse", signed+"^{tree}"), r.git("rev-parse", unsigned+"^{tree}"), 1)
			r.check(os.WriteFile(forged, []byte(text+"\n"), 0o600))
			r.git("update-ref", "refs/heads/forged", r.git("hash-object", "-w", "-t", "commit", forged))
			address := serve(t, r.handler()).URL + "/repo"

			for _, c := range []struct {
				ref           api.GitRef
				mode          api.GitVerificationMode
				trust         *signature.Trust
				want, failure string
			}{
				{api.GitRef{}, "", trust, "signed", ""},
				{api.GitRef{Commit: signed[:9]}, api.VerifyHeadOld, asSaved(trust, stranger), "signed", ""},
				{api.GitRef{Tag: "v1.0.0"}, api.VerifyTag, trust, "unsigned", ""},
				{api.GitRef{SemVer: "2.x"}, api.VerifyTagAndHead, trust, "signed", ""},
				{api.GitRef{Name: "refs/tags/v2.0.0"}, api.VerifyTag, trust, "signed", ""},
				{api.GitRef{}, api.VerifyHead, stranger, "", "not trusted"},
				{api.GitRef{}, api.VerifyHead, &signature.Trust{}, "", "not trusted"},
				{api.GitRef{}, api.VerifyHead, &signature.Trust{Keyrings: [][]byte{[]byte(testPassword)}, SSHKeys: [][]byte{[]byte(testPassword)}}, "", "public key"},
				{api.GitRef{Branch: "forged"}, api.VerifyHead, trust, "", "signature"},
				{api.GitRef{Tag: "v1.0.0"}, api.VerifyHead, trust, "", "commit " + unsigned + ": it is not signed"},
				{api.GitRef{Tag: "v1.0.0"}, api.VerifyTagAndHead, trust, "", "commit " + unsigned + ": it is not signed"},
				{api.GitRef{Tag: "v2.0.0"}, api.VerifyTag, stranger, "", "not trusted"},
				{api.GitRef{Tag: "light"}, api.VerifyTagAndHead, trust, "", "not an annotated tag"},
				{api.GitRef{Tag: "plain"}, api.VerifyTag, trust, "", "tag plain: it is not signed"},
				{api.GitRef{SemVer: "*"}, api.VerifyTag, trust, "", `signed as "v1.0.0"`},
			} {
				req := verified(gitAt(address, c.ref), c.mode, c.trust)
				got, err := NewFetcher().Fetch(t.Context(), req, "")
				if c.failure != "" {
					wantError(t, err, c.failure)
					if !errors.Is(err, signature.ErrUnverified) {
						t.Errorf("%+v: %v is not ErrUnverified", c.ref, err)
					}
					continue
				}
				r.check(err)
				wantFiles(t, got.Data, "a.yaml", c.want)
				wantFiles(t, fetch(t, NewFetcher(), req.At(got.Revision), "").Data, "a.yaml", c.want)
			}
		})
	}
}

func TestAMirrorChecksEachCommitAndTag(t *testing.T) {
	r := newRepository(t)
	trust := r.signWithSSH("ed25519")
	req := verified(gitAt(serve(t, r.handler()).URL+"/repo", api.GitRef{SemVer: "*"}), api.VerifyTag, trust)
	f, mirror, known := NewFetcher(), new(Mirror), ""
	for _, step := range []struct{ content, flag, tag string }{
		{"one", "--no-sign", "v0"}, {"", "--sign", "v1"}, {"", "--no-sign", "v2"}, {"", "--sign", "v3"}, {"two", "--no-sign", "v4"}, {"three", "--sign", "v5"},
	} {
		if step.content != "" {
			r.commit("a.yaml", step.content)
		}
		r.git("tag", step.flag, "--message=release", step.tag)
		got, err := f.Follow(t.Context(), req, known, mirror)
		if step.flag == "--no-sign" {
			wantError(t, err, "it is not signed")
			continue
		}
		r.check(err)
		wantFiles(t, got.Data, "a.yaml", r.git("show", "HEAD:a.yaml"))
		known = got.Revision
	}
}
