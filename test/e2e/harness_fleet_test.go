package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// fleet is one test's own Tender, chart repository and namespace.
type fleet struct {
	t *testing.T
	// ns is the test's namespace on every control plane, and $NS in documents. Names without a namespace start with it.
	ns string
	// repo is $REPO in documents. It starts with version 1.0.0 of testdata/app.
	repo   *sandbox.Repository
	tender sandbox.Tender
	// server is the latest tender up, and servers is everything that was started.
	server  *sandbox.Server
	servers []*sandbox.Server
	flags   []string
	// pulled are the clusters that have an agent.
	pulled []*cluster
}

var fleets atomic.Int64

// newFleet makes the test parallel and starts tender up with the flags.
func newFleet(t *testing.T, flags ...string) *fleet {
	t.Helper()
	f := newStoppedFleet(t, flags...)
	f.start()
	return f
}

// newStoppedFleet is newFleet without the start.
func newStoppedFleet(t *testing.T, flags ...string) *fleet {
	t.Helper()
	t.Parallel()
	name := regexp.MustCompile(`^test(inpullmode)?|[^a-z0-9]`).ReplaceAllString(strings.ToLower(t.Name()), "")
	f := &fleet{
		t:      t,
		ns:     fmt.Sprintf("t%d-%.24s", fleets.Add(1), name),
		tender: sandbox.Tender{Binary: suite.binary, Dir: t.TempDir()},
		flags:  slices.Concat([]string{"--retry-base=100ms"}, flags),
	}
	f.repo = f.newRepository()
	t.Cleanup(f.finish)
	return f
}

func (f *fleet) newRepository() *sandbox.Repository {
	f.t.Helper()
	repo, err := sandbox.NewRepository("127.0.0.1:0", suite.app)
	f.must(err)
	f.t.Cleanup(repo.Close)
	return repo
}

// start runs tender up on the fleet's TENDER_HOME. To start again, end f.server first.
func (f *fleet) start() {
	f.t.Helper()
	server, err := f.tender.Up(f.t.Context(), f.flags...)
	f.must(err)
	f.server, f.servers = server, append(f.servers, server)
	for _, c := range f.pulled {
		c.agent.Follow(server.HTTP)
	}
}

// restart ends Tender and its agents with SIGKILL and starts them again. It returns a moment at which all were down, since
// the new Tender is at work before it says that it is ready.
func (f *fleet) restart() time.Time {
	f.t.Helper()
	f.server.Kill()
	for _, c := range f.pulled {
		c.agent.Kill()
	}
	down := time.Now()
	f.start()
	for _, c := range f.pulled {
		c.startAgent()
	}
	return down
}

// serve starts tender run, and returns once the service is ready.
func (f *fleet) serve(service string, flags ...string) *sandbox.Server {
	f.t.Helper()
	server, err := f.tender.Serve(f.t.Context(), append([]string{"run", service}, flags...)...)
	f.must(err)
	f.servers = append(f.servers, server)
	return server
}

func (f *fleet) finish() {
	if f.t.Failed() {
		f.t.Logf("clusters:\n%s", f.try("", "get", "sveltoscluster", "-A", "-o", "wide"))
		f.t.Logf("units:\n%s", lastLines(f.try("", "get", "units", "-A", "-o", "wide").String(), 60))
	}
	for i, server := range slices.Backward(f.servers) {
		server.Kill()
		if log := server.Log(); f.t.Failed() || strings.Contains(log, "\ngoroutine ") {
			f.t.Errorf("log of process %d:\n%s", i+1, lastLines(log, 80))
		}
	}
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "")
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

func (r result) String() string { return r.stdout + r.stderr }

func execute(cmd *exec.Cmd, stdin string) result {
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return result{stderr: err.Error(), code: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// try runs the CLI, however it ends.
func (f *fleet) try(stdin string, args ...string) result {
	ctx, cancel := context.WithTimeout(context.Background(), 2**patience)
	defer cancel()
	return execute(f.tender.Command(ctx, args...), f.expand(stdin))
}

// pipe runs the CLI, which must succeed, and returns its output.
func (f *fleet) pipe(stdin string, args ...string) string {
	f.t.Helper()
	r := f.try(stdin, args...)
	if r.code != 0 {
		f.t.Fatalf("tender %s: exit code %d\n%s", strings.Join(args, " "), r.code, lastLines(r.String(), 60))
	}
	return r.stdout
}

// run is pipe with no input.
func (f *fleet) run(args ...string) string {
	f.t.Helper()
	return f.pipe("", args...)
}

// fail runs the CLI, which must exit with an error, and returns all that it printed.
func (f *fleet) fail(stdin string, args ...string) string {
	f.t.Helper()
	r := f.try(stdin, args...)
	if r.code <= 0 || strings.Contains(r.stderr, "\ngoroutine ") {
		f.t.Fatalf("tender %s: exit code %d, want an orderly refusal\n%s", strings.Join(args, " "), r.code, r)
	}
	return r.String()
}

// apply makes one change of the documents.
func (f *fleet) apply(documents ...string) {
	f.t.Helper()
	f.pipe(join(documents...), "apply", "-f", "-")
}

// deploy is apply --wait.
func (f *fleet) deploy(documents ...string) {
	f.t.Helper()
	f.pipe(join(documents...), "apply", "-f", "-", "--wait", timeoutFlag())
}

// withdraw deletes ClusterProfiles in one change, and waits until their add-ons are gone.
func (f *fleet) withdraw(profiles ...string) {
	f.t.Helper()
	documents := make([]string, len(profiles))
	for i, name := range profiles {
		documents[i] = profile(name)
	}
	f.pipe(join(documents...), "delete", "-f", "-", "--yes", "--wait", timeoutFlag())
}

// wait is tender wait.
func (f *fleet) wait(flags ...string) {
	f.t.Helper()
	f.run(append([]string{"wait", timeoutFlag()}, flags...)...)
}

func timeoutFlag() string { return "--timeout=" + patience.String() }

func (f *fleet) expand(text string) string {
	return strings.NewReplacer("$NS", f.ns, "$REPO", f.repo.URL()).Replace(text)
}

// file writes a file in the test's directory, and returns its path.
func (f *fleet) file(name, content string) string {
	f.t.Helper()
	path := filepath.Join(f.tender.Dir, "files", name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o700))
	f.must(os.WriteFile(path, []byte(f.expand(content)), 0o600))
	return path
}

// publish adds a chart of the given files to the repository, as version 1.0.0.
func (f *fleet) publish(name string, files map[string]string) {
	f.t.Helper()
	for path, content := range files {
		files[path] = f.expand(content)
	}
	f.must(f.repo.Publish(sandbox.NewChart(name, "1.0.0", files)))
}
