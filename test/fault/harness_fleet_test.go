package fault

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// fleet is one test's own NATS cluster and services.
type fleet struct {
	*sandbox.Fleet

	t *testing.T
	// name begins the names of the test's clusters.
	name     string
	clusters []*cluster
}

var fleets atomic.Int64

// newFleet makes the test parallel, and starts a process for each of the services.
func newFleet(t *testing.T, services ...string) *fleet {
	t.Helper()
	t.Parallel()
	f := &fleet{t: t, name: fmt.Sprint("t", fleets.Add(1))}
	var err error
	f.Fleet, err = suite.box.StartFleet(t.Context(), suite.binary, f.name)
	f.must(err)
	t.Cleanup(f.finish)
	for _, service := range services {
		f.start(service)
	}
	return f
}

func (f *fleet) start(service string, flags ...string) *sandbox.Member {
	f.t.Helper()
	member, err := f.Start(f.t.Context(), service, flags...)
	f.must(err)
	return member
}

// running lists the processes of a service that have not ended.
func (f *fleet) running(service string) []*sandbox.Member {
	return slices.DeleteFunc(f.Members(), func(m *sandbox.Member) bool { return m.Service != service || m.Exited() })
}

func (f *fleet) finish() {
	if f.t.Failed() {
		for _, query := range [][]string{{"workers"}, {"get", "units", "-A", "-o", "wide"}} {
			out, err := f.Run(context.Background(), "", query...)
			f.t.Logf("%s: %v\n%s", query, err, tail(out))
		}
	}
	f.Close()
	for _, member := range f.Members() {
		if log := member.Log(); f.t.Failed() || strings.Contains(log, "\ngoroutine ") {
			f.t.Errorf("log of %s:\n%s", member, tail(log))
		}
	}
}

func tail(text string) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// none fails the test, and lets it go on, if there is any request.
func (f *fleet) none(what string, requests sandbox.Requests) {
	f.t.Helper()
	if len(requests) > 0 {
		f.t.Errorf("want no %s, got:\n%s", what, requests)
	}
}

// await polls until look says that it is done, and else reports what it last saw.
func (f *fleet) await(what string, look func() (seen any, done bool)) {
	f.t.Helper()
	for limit := time.Now().Add(*patience); ; time.Sleep(200 * time.Millisecond) {
		if seen, done := look(); done {
			return
		} else if time.Now().After(limit) {
			f.t.Fatalf("waited %s for %s, and last saw: %+v", *patience, what, seen)
		}
	}
}

func (f *fleet) awaitLog(member *sandbox.Member, text string, times int) {
	f.t.Helper()
	f.await(fmt.Sprintf("%s to log %q", member, text), func() (any, bool) { return nil, strings.Count(member.Log(), text) >= times })
}

// run runs the CLI once, which must succeed.
func (f *fleet) run(stdin string, args ...string) string {
	f.t.Helper()
	out, err := f.Run(f.t.Context(), stdin, args...)
	f.must(err)
	return out
}

// apply returns once the change is acknowledged.
func (f *fleet) apply(documents ...string) {
	f.t.Helper()
	f.run(strings.Join(documents, "\n---\n"), "apply", "-f", "-")
}

func (f *fleet) wait(flags ...string) {
	f.t.Helper()
	f.run("", append([]string{"wait", "--timeout", patience.String()}, flags...)...)
}

func (f *fleet) deploy(documents ...string) {
	f.t.Helper()
	f.apply(documents...)
	f.wait()
}

// awaitPlacement waits until every cluster is served by one of the workers, and check accepts how.
func (f *fleet) awaitPlacement(workers []*sandbox.Member, check func(sandbox.Placement) bool) (placement sandbox.Placement) {
	f.t.Helper()
	f.await(fmt.Sprint("the clusters to be placed on ", workers), func() (any, bool) {
		var err error
		if placement, err = f.Placement(f.t.Context()); err != nil {
			return err, false
		}
		unserved := slices.ContainsFunc(f.clusters, func(c *cluster) bool { return !slices.Contains(workers, placement[c.name]) })
		return placement, !unserved && (check == nil || check(placement))
	})
	return placement
}

// requests is all that the workers have asked of the API servers since the moment.
func (f *fleet) requests(since time.Time) (all sandbox.Requests) {
	f.t.Helper()
	for _, server := range suite.box.Clusters {
		requests, err := f.Requests(server)
		f.must(err)
		all = append(all, requests.Since(since)...)
	}
	return all
}

func by(member *sandbox.Member) func(sandbox.Request) bool {
	return func(r sandbox.Request) bool { return r.User == member.User }
}

// wantNothingDeleted fails the test if a worker has ever tried to delete anything.
func (f *fleet) wantNothingDeleted() {
	f.t.Helper()
	f.none("delete", f.requests(time.Time{}).Verbs("delete", "deletecollection"))
}
