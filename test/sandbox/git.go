package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// GitPath is where a Git's handler serves its repository.
const GitPath = "/repo"

// Git is a repository that the git program makes and serves. Its first branch is master.
type Git struct {
	backend   *cgi.Handler
	folder    string
	downloads atomic.Int64
}

// NewGit makes an empty repository within dir.
func NewGit(dir string) (*Git, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	g := &Git{folder: filepath.Join(dir, GitPath), backend: &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"},
	}}
	if err := os.MkdirAll(g.folder, 0o700); err != nil {
		return nil, err
	}
	_, err = g.Run("init", "--initial-branch=master")
	return g, err
}

// Run runs git in the repository, and returns its output.
func (g *Git) Run(args ...string) (string, error) {
	cmd := exec.Command(g.backend.Path, append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = g.folder, g.backend.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Commit writes the files over those that are there, and returns the commit's hash.
func (g *Git) Commit(files map[string]string) (string, error) {
	for name, content := range files {
		path := filepath.Join(g.folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Change"}} {
		if _, err := g.Run(args...); err != nil {
			return "", err
		}
	}
	return g.Run("rev-parse", "HEAD")
}

// Downloads counts the requests for content so far. A look at the branches and tags is none.
func (g *Git) Downloads() int { return int(g.downloads.Load()) }

// UploadPack is what an SSH server runs for a client that fetches.
func (g *Git) UploadPack(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, g.backend.Path, "upload-pack", g.folder)
	cmd.Env = g.backend.Env
	return cmd
}

// ServeHTTP speaks Git's smart protocol.
func (g *Git) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodPost {
		g.downloads.Add(1)
	}
	g.backend.ServeHTTP(w, request)
}
