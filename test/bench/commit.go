package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	commitName      = "commit"
	smallRepository = 500
	largeRepository = 5000
	idlePolls       = 3
)

// reportCommit times a one-line commit in a small and in a large repository, and counts what polls write that find nothing.
func (b *bench) reportCommit(ctx context.Context, out io.Writer, runs int) error {
	small, err := b.measureCommits(ctx, smallRepository, runs)
	if err != nil {
		return err
	}
	large, err := b.measureCommits(ctx, largeRepository, runs)
	if err != nil {
		return err
	}
	ratio, written := large.edit.Seconds()/small.edit.Seconds(), small.idleWrites+large.idleWrites
	_, err = fmt.Fprintf(out, "\nA one-line commit, from the first request to Git to the stored change: %d ms among %d documents, %d ms among %d. That is %.2f times %s.\n"+
		"The first commit: %d ms and %d ms. %d polls that find nothing write %d messages %s.\n",
		small.edit.Milliseconds(), smallRepository, large.edit.Milliseconds(), largeRepository, ratio, verdict(ratio, 3),
		small.first.Milliseconds(), large.first.Milliseconds(), 2*idlePolls, written, verdict(float64(written), 0))
	return err
}

type commitCosts struct {
	first, edit time.Duration
	idleWrites  uint64
}

// followedRepository is a Git server, and the store of the Tender that polls it.
type followedRepository struct {
	*sandbox.Git
	bus *bus.Bus
	// polls gets a signal as each fetch begins, if somebody waits for one.
	polls chan struct{}

	mu sync.Mutex
	// lastPoll is when the last fetch began, and finding when the first did that has downloaded the last commit.
	lastPoll, finding time.Time
}

func (r *followedRepository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	switch {
	case request.Method == http.MethodGet:
		r.lastPoll = time.Now()
		select {
		case r.polls <- struct{}{}:
		default:
		}
	case r.finding.IsZero():
		r.finding = r.lastPoll
	}
	r.mu.Unlock()
	r.Git.ServeHTTP(w, request)
}

// addonFile has its own text in each file, so that the repository does not compress to nothing.
func addonFile(i int, value string) (name, text string) {
	return fmt.Sprintf("fleet/team-%d/addon-%d.yaml", i%20, i), fmt.Sprintf(
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: addon-%d\ndata:\n  value: %q\n  checksum: %q\n  settings: |\n%s",
		i, value, wire.DigestOf(i), strings.Repeat(fmt.Sprintf("    replicas-%d: 3\n", i), 20))
}

func (b *bench) measureCommits(ctx context.Context, documents, runs int) (costs commitCosts, err error) {
	fmt.Fprintln(os.Stderr, "Measuring:", commitName, documents)
	tender := sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.dir, fmt.Sprint(commitName, documents))}
	r := &followedRepository{polls: make(chan struct{})}
	if r.Git, err = sandbox.NewGit(tender.Dir); err != nil {
		return costs, err
	}
	// A profile reads the repository too, so each commit also plans its whole tree.
	files := map[string]string{
		"manifests/base.yaml": configMap("default", "base", ""),
		"fleet/base.yaml":     profile("base", everywhere, "policyRefs: [{kind: GitRepository, name: fleet, path: manifests}]"),
		"fleet/cluster.yaml":  "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a, labels: {env: bench}}}",
	}
	for i := range documents - 2 {
		name, text := addonFile(i, "first")
		files[name] = text
	}
	hash, err := r.Commit(files)
	if err != nil {
		return costs, err
	}
	// Hosts serve from packs, and not from a file for each object.
	if _, err := r.Run("repack", "-a", "-d"); err != nil {
		return costs, err
	}
	site := httptest.NewServer(r)
	defer site.Close()
	server, err := tender.Up(ctx)
	if err != nil {
		return costs, err
	}
	defer server.Kill()
	conn, err := connect.Dial(connect.Options{Home: tender.Home()})
	if err != nil {
		return costs, err
	}
	defer conn.Close()
	if r.bus, err = bus.New(conn, "bench"); err != nil {
		return costs, err
	}
	costs.first, err = r.timeCommit(ctx, func() (string, error) {
		return hash, command(ctx, tender, fmt.Sprintf(
			"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: fleet}, spec: {url: %q, interval: 1s}}\n---\n"+
				"{apiVersion: tender.dev/v1, kind: FleetSync, metadata: {name: fleet}, spec: {sourceRef: {kind: GitRepository, name: fleet}, path: fleet}}",
			site.URL+sandbox.GitPath), "apply", "-f", "-")
	})
	edits := make([]time.Duration, runs)
	for run := 0; run < runs && err == nil; run++ {
		name, text := addonFile(run%documents, fmt.Sprint("edit ", run))
		edits[run], err = r.timeCommit(ctx, func() (string, error) { return r.Commit(map[string]string{name: text}) })
	}
	if err != nil {
		return costs, err
	}
	costs.edit = slices.Sorted(slices.Values(edits))[runs/2]
	costs.idleWrites, err = r.countIdleWrites(ctx)
	return costs, err
}

// timeCommit leaves out the wait for the poll that finds the commit.
func (r *followedRepository) timeCommit(ctx context.Context, push func() (hash string, err error)) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	before, err := r.bus.LastSequence(ctx, bus.Desired)
	if err != nil {
		return 0, err
	}
	hash, err := push()
	if err != nil {
		return 0, err
	}
	var stored time.Time
	errStored := errors.New("the commit is stored")
	err = r.bus.Follow(ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllChanges}, After: before, Handle: func(m bus.Message) error {
		stored = time.Now()
		return bus.Handle(m, func(c *wire.Change) error {
			if c.Commit != nil && strings.HasSuffix(c.Commit.Revision, hash) {
				return errStored
			}
			return nil
		})
	}})
	if !errors.Is(err, errStored) {
		return 0, fmt.Errorf("commit %s was not stored: %w", hash, errors.Join(err, ctx.Err()))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	elapsed := stored.Sub(r.finding)
	r.finding = time.Time{}
	return elapsed, nil
}

// countIdleWrites looks at the start of a poll, when the one before has had its effect.
func (r *followedRepository) countIdleWrites(ctx context.Context) (uint64, error) {
	var written [idlePolls + 1]uint64
	for i := range written {
		select {
		case <-r.polls:
		case <-time.After(time.Minute):
			return 0, errors.New("the repository is not polled")
		}
		for _, stream := range []bus.Stream{bus.Desired, bus.Blobs} {
			last, err := r.bus.LastSequence(ctx, stream)
			if err != nil {
				return 0, err
			}
			written[i] += last
		}
	}
	return written[idlePolls] - written[0], nil
}
