// Package chaos mixes random edits with random faults, and holds what the clusters go through against a model.
// See docs/contributing.md.
package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/test/sandbox"
)

var (
	faultCount = flag.Int("faults", 10, "how many faults the run has")
	seed       = flag.Uint64("seed", 1, "decides the edits and the faults, but not their timing; 0 picks one")
	patience   = flag.Duration("patience", 3*time.Minute, "how long the run waits for any one thing")
)

const faultsPerRound = 5

// run is the state of the test.
type run struct {
	t *testing.T
	*crew
	editor
	recorders []*recorder
	// wishes has, for each cluster, the wish at the round's start and after each of its edits.
	wishes [][]wish
	began  time.Time
	// rounds counts those that have begun, and closing has what the scripts do once this round's faults are mended.
	rounds  int
	closing []func()

	tally
	edits, failures int
}

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	t.Logf("seed %d", *seed)
	r := newRun(t)
	r.send(r.firstEdit())
	for _, c := range r.clusters {
		group := pick(r.random, groups)
		c.groups[group] = true
		r.send(editingCluster("label", c, group+"=member"))
	}
	for _, step := range r.nextSteps() {
		step()
	}
	r.endRound()
	for struck := 0; struck < *faultCount; struck += faultsPerRound {
		r.round(min(faultsPerRound, *faultCount-struck))
		r.endRound()
	}
	t.Logf("seed %d: %d faults, %d edits (%d failures of the CLI); judged %d writes (%d with prerequisites, %d under maxUpdate) and %d deletes (%d with dependents)",
		*seed, *faultCount, r.edits, r.failures, r.writes, r.orderedWrites, r.pacedWrites, r.deletes, r.orderedDeletes)
	r.sabotage()
}

func newRun(t *testing.T) *run {
	r, ctx := &run{t: t}, t.Context()
	box, err := sandbox.Start(ctx, sandbox.ClusterOptions{Name: "a"}, sandbox.ClusterOptions{Name: "b"}, sandbox.ClusterOptions{Name: "c"})
	r.must(err)
	t.Cleanup(func() { r.must(box.Close()) })
	binary, err := sandbox.TenderBinary(ctx, box.Dir)
	r.must(err)
	charts, err := sandbox.NewRepository("127.0.0.1:0", chart())
	r.must(err)
	t.Cleanup(charts.Close)
	fleet, err := box.StartFleet(ctx, binary, "chaos")
	r.must(err)
	t.Cleanup(func() { finish(t, fleet) })
	r.crew, err = newCrew(ctx, fleet)
	r.must(err)

	r.editor = editor{&world{repository: charts.URL(), scripted: map[string]*scripted{}}, rand.New(rand.NewPCG(*seed, 0)), rand.New(rand.NewPCG(*seed, 1))}
	for _, server := range box.Clusters {
		w, err := newRecorder(ctx, server)
		r.must(err)
		r.clusters = append(r.clusters, &cluster{name: server.Name, groups: map[string]bool{}})
		r.recorders = append(r.recorders, w)
		r.wishes = append(r.wishes, []wish{{}})
		if server.Name == pulled {
			t.Cleanup(r.finishAgent)
			r.must(r.join(ctx, sandbox.Tender{Binary: binary, Dir: box.Dir}, server))
			continue
		}
		documents, err := fleet.ClusterDocuments(server.Name, server.Address)
		r.must(err)
		if server.Name == management {
			twin, err := fleet.ClusterDocuments("mgmt", server.Address)
			r.must(err)
			documents += "---\n" + strings.NewReplacer("namespace: default", "namespace: mgmt", "env: test", "env: mgmt").Replace(twin)
		}
		_, err = fleet.Run(ctx, documents, "apply", "-f", "-")
		r.must(err)
	}
	return r
}

func finish(t *testing.T, fleet *sandbox.Fleet) {
	if t.Failed() {
		units, err := fleet.Run(context.Background(), "", "get", "units", "-A", "-o", "wide")
		t.Logf("repeat with -seed %d. Units: %v\n%s", *seed, err, units)
	}
	fleet.Close()
	members := fleet.Members()
	for i, member := range members {
		if log := member.Log(); strings.Contains(log, "\ngoroutine ") || t.Failed() && i >= len(members)-30 {
			t.Errorf("log of %s:\n%s", member, log[max(0, len(log)-8000):])
		}
	}
}

func (r *run) finishAgent() {
	if r.agent.Agent != nil {
		r.agent.Close()
	}
	for i, process := range r.agent.processes {
		if log := process.Log(); strings.Contains(log, "\ngoroutine ") || r.t.Failed() && i >= len(r.agent.processes)-3 {
			r.t.Errorf("log of agent %d:\n%s", i+1, log[max(0, len(log)-8000):])
		}
	}
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) note(what any) { r.t.Helper(); r.t.Log(time.Now().Format("15:04:05.000"), what) }

// round has each fault strike while an edit is carried out, and last into the edits and faults that follow.
func (r *run) round(faults int) {
	var mending errgroup.Group
	defer func() { _ = mending.Wait() }() // After a failure, nothing may outlive the test.
	steps := r.nextSteps()
	for struck := range faults {
		f, delay := r.choose(r.t.Context(), r.random), time.Duration(r.random.IntN(150))*time.Millisecond
		f.lock.Lock()
		for _, step := range steps[struck*len(steps)/faults : (struck+1)*len(steps)/faults] {
			step()
		}
		r.send(r.edit())
		time.Sleep(delay)
		r.note(f)
		mend, err := f.strike()
		r.must(err)
		mending.Go(func() error {
			defer f.lock.Unlock()
			time.Sleep(f.lasts)
			return mend()
		})
		r.send(r.edit())
	}
	r.must(mending.Wait())
	// This one meets the last process on its way back.
	r.send(r.edit())
}

// send returns once the edit is acknowledged.
func (r *run) send(e edit) {
	r.t.Helper()
	r.note(e.about)
	for i, w := range r.recorders {
		r.must(w.announceEdit(r.t.Context()))
		r.wishes[i] = append(r.wishes[i], r.wishOf(r.clusters[i]))
	}
	r.edits++
	said := ""
	r.must(persist(r.t.Context(), func() error {
		_, err := r.Run(r.t.Context(), e.stdin, e.args...)
		if err != nil && err.Error() != said {
			said = err.Error()
			r.failures++
			r.note(said)
		}
		return err
	}))
}

// endRound waits until Tender says that all is done, and stops the run if anything has gone wrong.
func (r *run) endRound() {
	ctx := r.t.Context()
	for _, step := range r.closing {
		step()
	}
	r.closing = nil
	// Any edit may have been a mass removal, which a worker may report only now.
	r.must(persist(ctx, func() error {
		_, err := r.Run(ctx, "", "wait", "--timeout", "2s")
		if err != nil {
			_, unapproved := r.Run(ctx, "", approval.args...)
			err = errors.Join(err, unapproved)
		}
		return err
	}))
	r.must(persist(ctx, r.checkPlacement))
	for i, w := range r.recorders {
		history, err := w.endRound(ctx)
		r.must(err)
		last := r.wishes[i][len(r.wishes[i])-1]
		faults := slices.Concat(review(r.wishes[i], history, &r.tally), r.checkAudit(w, r.wishes[i]))
		releases, err := w.releases(ctx)
		r.must(err)
		if !slices.Equal(releases, last.releases) {
			faults = append(faults, fmt.Sprintf("it has the releases %v, not %v", releases, last.releases))
		}
		if len(faults) > 0 {
			r.t.Errorf("cluster %s:\n%s\nhistory: %v\nwishes: %v\nwrites:\n%s", w.Name, strings.Join(faults, "\n"), history, r.wishes[i], r.writesTo(w))
		}
		r.wishes[i] = []wish{last}
	}
	r.began = time.Now()
	if r.t.Failed() {
		r.t.FailNow()
	}
	r.note("all is as wanted")
}

func (r *run) checkPlacement() error {
	placement, err := r.Placement(r.t.Context())
	if err != nil {
		return err
	}
	for _, c := range r.clusters {
		if !slices.ContainsFunc(r.seats, func(s *seat) bool { return s.member == placement[c.name] && s.shard == c.shard }) {
			return fmt.Errorf("cluster %s of the shard %q is served by %v", c.name, c.shard, placement[c.name])
		}
	}
	return nil
}

func (r *run) writesTo(w *recorder) sandbox.Requests {
	requests, err := r.Requests(w.Cluster)
	r.must(err)
	ofAgent, err := w.Audit.By(agentUser)
	r.must(err)
	return append(requests, ofAgent.WithoutLeases()...).Since(r.began).Writes()
}

// checkAudit looks at who has written in the round, and at what the recorder does not watch.
func (r *run) checkAudit(w *recorder, wishes []wish) (faults []string) {
	for _, write := range r.writesTo(w) {
		shard, _ := r.shards.Load(write.User)
		shared := strings.Contains(write.URI, "/"+sharedPrefix)
		if !shared && write.User != agentUser && !slices.ContainsFunc(wishes, func(w wish) bool { return w.shard == shard }) {
			faults = append(faults, fmt.Sprintf("a worker of the shard %q sent %s %s", shard, write.Verb, write.URI))
		}
		if write.Verb == "deletecollection" || write.Verb == "delete" && write.Resource != "configmaps" && write.Resource != "secrets" {
			faults = append(faults, fmt.Sprintf("a worker sent %s %s", write.Verb, write.URI))
		}
	}
	return faults
}

// sabotage deletes a wanted object by hand, to show that the recorder and the judge would have noticed.
func (r *run) sabotage() {
	before, b, w := r.documents(), r.newBundle(), r.recorders[0]
	r.profiles = append(r.profiles, &profile{name: "victim", group: "victim", bundles: []*bundle{b}})
	r.send(r.applying(did("add a victim"), before))
	r.clusters[0].groups["victim"] = true
	r.send(editingCluster("label", r.clusters[0], "victim=member"))
	r.endRound()

	object := r.someObject(b)
	r.must(w.Client.CoreV1().ConfigMaps(namespace).Delete(r.t.Context(), object, metav1.DeleteOptions{}))
	history, err := w.endRound(r.t.Context())
	r.must(err)
	if faults := review(r.wishes[0], history, &tally{}); len(faults) != 2 || faults[0] != object+" was deleted while it was wanted" {
		r.t.Errorf("want the deletion of %s and its lack to be noticed, got %q", object, faults)
	}
}
