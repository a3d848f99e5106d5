// Package tools finds the programs that the tests, the demo and the linter need, and installs those that are missing.
package tools

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Tool is the name of a program.
type Tool string

// The programs that a Box can provide.
const (
	Etcd              Tool = "etcd"
	APIServer         Tool = "kube-apiserver"
	ControllerManager Tool = "kube-controller-manager"
	Scheduler         Tool = "kube-scheduler"
	Kubectl           Tool = "kubectl"
	Helm              Tool = "helm"
	Cosign            Tool = "cosign"
	Kwok              Tool = "kwok"
	Linter            Tool = "golangci-lint"
	Compose           Tool = "docker-compose"
	NATS              Tool = "nats-server"
	NATSClient        Tool = "nats"
)

// Box is a cache of installed programs, which several processes may share.
type Box struct {
	Dir string
	// Progress gets one line before each installation.
	Progress io.Writer
}

// Open returns the user's cache: TENDER_SANDBOX_CACHE, or else tender-sandbox in the user's cache directory.
func Open() (Box, error) {
	dir := os.Getenv("TENDER_SANDBOX_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return Box{}, fmt.Errorf("find a cache directory (set TENDER_SANDBOX_CACHE): %w", err)
		}
		dir = filepath.Join(base, "tender-sandbox")
	}
	dir, err := filepath.Abs(dir)
	return Box{Dir: dir, Progress: os.Stderr}, err
}

// Path returns where the tool is. It looks on PATH, in KUBEBUILDER_ASSETS and in the cache, and else installs it.
func (b Box) Path(ctx context.Context, tool Tool) (string, error) {
	if path, err := exec.LookPath(string(tool)); err == nil {
		return path, nil
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, string(tool))); err == nil {
			return filepath.Abs(path)
		}
	}
	from, err := sourceOf(ctx, tool, findConda())
	if err != nil {
		return "", err
	}
	dir, err := b.ensure(ctx, from)
	return filepath.Join(dir, "bin", string(tool)), err
}

// source is something that installs into a directory of its own.
type source struct {
	name    string
	install func(ctx context.Context, dir string) error
}

// ensure installs from the source unless that is done. A conda environment cannot be moved, so a marker, not a
// rename, tells a whole installation from an interrupted one.
func (b Box) ensure(ctx context.Context, from source) (string, error) {
	dir := filepath.Join(b.Dir, from.name)
	marker := filepath.Join(dir, ".complete")
	if err := os.MkdirAll(b.Dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	fmt.Fprintf(b.Progress, "Installing %s in %s\n", from.name, b.Dir)
	if err := from.install(ctx, dir); err != nil {
		return "", fmt.Errorf("install %s: %w", from.name, err)
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}
