package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// BinaryVariable names the environment variable that points at a tender binary that is built already.
const BinaryVariable = "TENDER_TEST_BINARY"

// TenderBinary returns the binary that BinaryVariable names, or else builds the checkout's into dir.
func TenderBinary(ctx context.Context, dir string) (string, error) {
	if path := os.Getenv(BinaryVariable); path != "" {
		if _, err := exec.LookPath(path); err != nil || !filepath.IsAbs(path) {
			return "", fmt.Errorf("%s=%s is not the absolute path of a program", BinaryVariable, path)
		}
		return path, nil
	}
	path := filepath.Join(dir, "tender")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/tenderfleet/tender/cmd/tender").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tender: %w\n%s", err, out)
	}
	return path, nil
}

// Tender is a binary with a directory of its own, for its TENDER_HOME and its logs.
type Tender struct {
	Binary string
	Dir    string
	// Env holds more variables for its runs.
	Env []string
	// Online is for the demo, in which a person may try any chart. Otherwise HTTPS gets no further than loopback.
	Online bool
}

// Home is the value of TENDER_HOME.
func (t Tender) Home() string { return filepath.Join(t.Dir, "home") }

// Command prepares a run of the binary that no TENDER_, OTEL_ or SOPS_ variable of the caller's reaches.
func (t Tender) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.Binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TENDER_") || strings.HasPrefix(variable, "OTEL_") || strings.HasPrefix(variable, "TRACEPARENT=") ||
			strings.HasPrefix(variable, "SOPS_")
	})
	if !t.Online {
		cmd.Env = append(cmd.Env, deadEnd()...)
	}
	// The sandbox's repositories are on loopback.
	cmd.Env = append(append(cmd.Env, "TENDER_HOME="+t.Home(), "TENDER_TENANT_SOURCES=127.0.0.1"), t.Env...)
	return cmd
}

// Server is a running tender up or tender run.
type Server struct {
	*Process

	// NATS and HTTP are the URLs that the server announced, if any.
	NATS, HTTP string
}

// Up starts tender up on free loopback ports, and returns once it is ready.
func (t Tender) Up(ctx context.Context, flags ...string) (*Server, error) {
	return t.Serve(ctx, append([]string{"up", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"}, flags...)...)
}

// Serve starts a command that keeps running, and returns once it has printed that it is ready.
func (t Tender) Serve(ctx context.Context, args ...string) (*Server, error) {
	stdout, err := os.CreateTemp(t.Dir, args[0]+"-*.out")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	cmd := t.Command(context.WithoutCancel(ctx), args...)
	cmd.Stdout = stdout
	process, err := StartProcess(cmd, strings.TrimSuffix(stdout.Name(), ".out")+".log")
	if err != nil {
		return nil, err
	}
	var line []byte
	readyLine := regexp.MustCompile(` is ready.*\n`)
	if err := process.await(ctx, func(context.Context) error {
		printed, err := os.ReadFile(stdout.Name())
		line = readyLine.Find(printed)
		if line == nil {
			return errors.Join(errors.New("it has not said that it is ready"), err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return &Server{
		Process: process,
		NATS:    string(regexp.MustCompile(`(nats|tls)://\S+`).Find(line)),
		HTTP:    string(regexp.MustCompile(`https?://\S+`).Find(line)),
	}, nil
}
