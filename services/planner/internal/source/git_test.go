package source

import (
	"bytes"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// repository is a real one, in a folder named repo. The git program makes and serves it.
type repository struct {
	t      *testing.T
	folder string
}

var gitEnvironment = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

func newRepository(t *testing.T) *repository {
	r := &repository{t: t, folder: filepath.Join(t.TempDir(), "repo")}
	r.check(os.Mkdir(r.folder, 0o700))
	r.git("init", "--initial-branch=master")
	return r
}

func (r *repository) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *repository) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.folder, gitEnvironment
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit writes pairs of a path and a text, and returns the hash.
func (r *repository) commit(pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		name := filepath.Join(r.folder, pair[0])
		r.check(os.MkdirAll(filepath.Dir(name), 0o700))
		r.check(os.WriteFile(name, []byte(pair[1]), 0o600))
	}
	r.git("add", "--all", "--force")
	r.git("commit", "--message=change")
	return r.git("rev-parse", "HEAD")
}

func (r *repository) handler() http.Handler {
	return &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: new(silence),
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.folder), "GIT_HTTP_EXPORT_ALL=1"}, gitEnvironment...),
	}
}

type silence struct{}

func (*silence) Write(p []byte) (int, error) { return len(p), nil }

func TestGitReferences(t *testing.T) {
	r := newRepository(t)
	commits := map[string]string{"old": r.commit("a.yaml", "old"), "light": r.commit("a.yaml", "light")}
	r.git("tag", "v1.9.0")
	commits["annotated"] = r.commit("a.yaml", "annotated")
	r.git("tag", "--annotate", "--message=release", "v1.10.0")
	commits["master"] = r.commit("a.yaml", "master")
	r.git("switch", "--create", "team/next")
	commits["next"] = r.commit("a.yaml", "next")
	r.git("update-ref", "refs/pull/1/head", commits["light"])

	secure := serveTLS(t, guarded(r.handler()))
	sshAddress, sshAccess, _ := r.serveSSH(newKey())
	for _, allowAny := range []string{"false", "true"} {
		r.git("config", "uploadpack.allowReachableSHA1InWant", allowAny)
		for address, access := range map[string]Access{secure.URL + "/repo/": {CA: secure.ca(), Username: "ann", Password: testPassword}, sshAddress: sshAccess} {
			for ref, want := range map[api.GitRef]struct{ content, name string }{
				{}:                                  {"master", "master@"},
				{Branch: "team/next"}:               {"next", "team/next@"},
				{Branch: "master", Tag: "v1.9.0"}:   {"light", "v1.9.0@"},
				{Tag: "v1.9.0", SemVer: "1.x"}:      {"annotated", "v1.10.0@"},
				{Name: "refs/pull/1/head"}:          {"light", "refs/pull/1/head@"},
				{Commit: commits["old"]}:            {"old", ""},
				{Commit: commits["next"], Tag: "x"}: {"next", ""},
				{Commit: strings.ToUpper(commits["old"][:9]), Branch: "master"}: {"old", "master@"},
			} {
				req := with(gitAt(address, ref), access)
				got := fetch(t, NewFetcher(), req, "")
				wantFiles(t, got.Data, "a.yaml", want.content)
				if got.Revision != want.name+"sha1:"+commits[want.content] || !fetch(t, NewFetcher(), req, got.Revision).Unchanged {
					t.Errorf("%s %+v: got revision %s, or a change", address, ref, got.Revision)
				}
			}
			for _, req := range []Request{
				gitAt(address, api.GitRef{Branch: "none"}), gitAt(address, api.GitRef{Tag: "none"}), gitAt(address, api.GitRef{SemVer: "2.x"}),
				gitAt(address, api.GitRef{Commit: strings.Repeat("1", 40)}), gitAt(address+"none", api.GitRef{}),
			} {
				wantNotFound(t, with(req, access), "Git repository ")
			}
		}
	}
	wantFailure(t, with(gitAt(secure.URL+"/repo", api.GitRef{}), Access{CA: secure.ca(), Username: "bob", Password: testPassword}), "refused")
}

func TestPollingGit(t *testing.T) {
	r := newRepository(t)
	s := serve(t, r.handler())
	req := gitAt(s.URL+"/repo", api.GitRef{})
	wantFailure(t, req, "the repository is empty")

	r.commit("a.yaml", "1")
	first := fetch(t, NewFetcher(), req, "")
	fetch(t, NewFetcher(), req, first.Revision)
	if len(s.got(uploadPack)) != 1 {
		t.Error("a poll downloaded")
	}
	r.commit(".gitignore", "x")
	if second := fetch(t, NewFetcher(), req, first.Revision); !bytes.Equal(first.Data, second.Data) {
		t.Error("equal files gave other bytes")
	}
	r.git("branch", "--move", "main")
	wantFailure(t, req, "set ref.branch")
	wantFailure(t, gitAt(serve(t, text("<html>")).URL, api.GitRef{}), "not that of a Git server")
}

func TestAMovedRepositoryGetsNoCredentials(t *testing.T) {
	r := newRepository(t)
	r.commit("a.yaml", "1")
	moved := serve(t, r.handler())
	old := serve(t, guarded(http.RedirectHandler(moved.URL+"/repo/info/refs?service="+uploadPack, http.StatusMovedPermanently)))
	wantFiles(t, fetch(t, NewFetcher(), with(gitAt(old.URL+"/old", api.GitRef{}), Access{Token: testPassword}), "").Data, "a.yaml", "1")
	for _, request := range moved.got("") {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("credentials went to %s", request.URL)
		}
	}
}

func TestGitIgnoresAndLinks(t *testing.T) {
	r := newRepository(t)
	outside := filepath.Join(filepath.Dir(r.folder), "outside")
	r.check(os.WriteFile(outside, []byte("private"), 0o600))
	for name, target := range map[string]string{"linked": "apps", "absolute": outside, "relative": "../outside"} {
		r.check(os.Symlink(target, filepath.Join(r.folder, name)))
	}
	hash := r.commit("apps/a b.yaml", "a", "docs/x.png", "", ".github/ci.yaml", "", "docs/.sops.yaml", "", ".gitattributes", "")
	r.git("update-index", "--add", "--cacheinfo", "160000,"+hash+",submodule")
	r.git("commit", "--message=submodule")
	req := gitAt(serve(t, r.handler()).URL+"/repo", api.GitRef{})
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "apps/a b.yaml", "a", "linked/a b.yaml", "a")

	req.Git.Ignore = new("# all but two\r\n/*\r\n!/apps\r\n!/docs\r\n")
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "apps/a b.yaml", "a", "docs/.sops.yaml", "", "docs/x.png", "")

	r.commit("docs/.sourceignore", "*.yaml\n")
	req.Git.Ignore = new("linked\n.github/")
	wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "apps/a b.yaml", "a", "docs/x.png", "")
}

func TestAPackIsMeasuredBeforeItIsUnpacked(t *testing.T) {
	r := newRepository(t)
	// Git keeps the one whole and the other as a small delta.
	large := strings.Repeat("some line\n", 70_000)
	r.commit("a", large+"a", "b", large+"b")
	r.git("repack", "-a", "-d")
	pack := must(os.ReadFile(must(filepath.Glob(filepath.Join(r.folder, ".git/objects/pack/*.pack")))[0]))
	r.check(checkPackSize(pack, 2<<20))
	wantError(t, checkPackSize(pack, 1<<20), "larger than 1 MiB unpacked")
	wantError(t, checkPackSize(pack[:len(pack)/2], 2<<20), "damaged")
}
