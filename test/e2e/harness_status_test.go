package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/pkg/api"
)

// get decodes the output of tender get -o json.
func get[T any](f *fleet, args ...string) (object T) {
	f.t.Helper()
	out := f.run(slices.Concat([]string{"get"}, args, []string{"-o", "json"})...)
	if err := json.Unmarshal([]byte(out), &object); err != nil {
		f.t.Fatalf("tender get %v: %v\n%s", args, err, out)
	}
	return object
}

// list is get for a list.
func list[T any](f *fleet, args ...string) []T {
	f.t.Helper()
	return get[struct{ Items []T }](f, args...).Items
}

// summary is the status of a profile on a cluster. Its State is empty if there is none.
type summary struct {
	api.ClusterSummaryStatus

	f *fleet
}

func (c *cluster) summary(profile string) summary {
	c.f.t.Helper()
	for _, each := range list[api.ClusterSummary](c.f, "clustersummary", "-n", c.namespace) {
		if each.Spec.Profile.Name == profile && each.Spec.ClusterName == c.name {
			return summary{each.Status, c.f}
		}
	}
	return summary{f: c.f}
}

// unit returns the unit of that name, or one with no State.
func (s summary) unit(name string) api.UnitStatus {
	for _, unit := range s.Units {
		if unit.Name == s.f.expand(name) {
			return unit
		}
	}
	return api.UnitStatus{}
}

// awaitSummary waits until check accepts the summary, and returns that one.
func (c *cluster) awaitSummary(profile string, check func(summary) error) (last summary) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		last = c.summary(profile)
		if err := check(last); err != nil {
			return fmt.Errorf("%s on %s: %w", profile, c.name, err)
		}
		return nil
	})
	return last
}

// awaitUnit waits until a unit is in the state with all the parts in its message, and returns the summary that said so.
func (c *cluster) awaitUnit(profile, unit string, state api.State, message ...string) summary {
	c.f.t.Helper()
	return c.awaitSummary(profile, unitIs(unit, state, message...))
}

func unitIs(name string, state api.State, message ...string) func(summary) error {
	return func(s summary) error {
		unit := s.unit(name)
		return unless(unit.State == state && missing(unit.Message, message...) == nil, "want %s to be %s with %q, got %+v", name, state, message, s.Units)
	}
}

// awaitStatus waits until check accepts the cluster's status.
func (c *cluster) awaitStatus(what string, check func(api.ClusterStatus) bool) (last api.Cluster) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		last = get[api.Cluster](c.f, "sveltoscluster", c.name, "-n", c.namespace)
		return unless(check(last.Status), "want %s to be %s, got %+v", c.name, what, last.Status)
	})
	return last
}

func (c *cluster) awaitConnection(want api.ConnectionStatus) api.Cluster {
	c.f.t.Helper()
	return c.awaitStatus(string(want), func(s api.ClusterStatus) bool { return s.ConnectionStatus == want })
}

// watch follows tender get clustersummary -w. The function that it returns lists every version so far, oldest first.
func (c *cluster) watch(profile string) func() []summary {
	c.f.t.Helper()
	cmd := c.f.tender.Command(c.f.t.Context(), "get", "clustersummary", profile+"-sveltos-"+c.name, "-n", c.namespace, "-o", "json", "-w")
	stdout, err := cmd.StdoutPipe()
	c.f.must(err)
	c.f.must(cmd.Start())
	var mu sync.Mutex
	var seen []summary
	var reading sync.WaitGroup
	reading.Go(func() {
		for stream := json.NewDecoder(stdout); ; {
			var next api.ClusterSummary
			if stream.Decode(&next) != nil {
				_ = cmd.Wait() // The end of the test kills it.
				return
			}
			mu.Lock()
			seen = append(seen, summary{next.Status, c.f})
			mu.Unlock()
		}
	})
	c.f.t.Cleanup(reading.Wait)
	versions := func() []summary {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
	c.f.eventually(func() error { return unless(len(versions()) > 0, "get -w has printed no summary") })
	return versions
}
