package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestAnAgentGetsItsContentAndThenOnlyTheLatestPlan(t *testing.T) {
	w := newWorld(t, time.Hour)
	large := make([]byte, 3*wire.AgentWindow)
	rand.Read(large)
	plan := w.hub.plan("a", string(large))
	a := w.newAgent(plan)
	r, _ := w.serve(a, plan)
	w.awaitReport(plan.Cluster, "no agent", func(r *wire.Report) bool { return r.Connection.Message == messageNotJoined })

	welcome, offer := a.join(plan)
	if welcome.Record == nil || len(offer.Blobs) != 2 {
		t.Fatalf("a first agent gets the record %v and the blobs %v", welcome.Record, offer.Blobs)
	}
	a.link.Send(agentlink.Message{Want: &agentlink.Want{For: offer.ID, Blobs: []api.Digest{wire.Sum(large)}}})
	if got, err := agentlink.UnpackBlob(a.next().Body); err != nil || !bytes.Equal(got, large) {
		t.Fatalf("the blob has %d bytes, %v", len(got), err)
	}

	offerVersion := func(version wire.PlanVersion) {
		plan.Version = version
		r.Offer(wire.Canonical(plan), trace.SpanContext{})
		for r.offered.Load() != nil {
			a.settle()
		}
	}
	plan.Version = 6
	r.Offer(wire.Canonical(plan), trace.SpanContext{})
	offer = a.next().Offer
	offerVersion(7)
	offerVersion(8)
	a.link.Send(agentlink.Message{Want: &agentlink.Want{For: offer.ID}})
	if got := a.next().Offer.Plan; !bytes.Contains(got, []byte(`"version":8`)) {
		t.Errorf("after plan 6 comes %s", got)
	}

	r.Offer(wire.Canonical(&wire.Plan{Cluster: plan.Cluster, Gone: true}), trace.SpanContext{})
	if got := a.next().Dismissal.Reason; got != agentlink.Deleted {
		t.Errorf("a deleted cluster's agent hears %q", got)
	}
	w.awaitReport(plan.Cluster, "a forgotten cluster", func(r *wire.Report) bool { return r.Gone })
}

func TestAnAgentNeitherReadsNorForgesAnothers(t *testing.T) {
	w := newWorld(t, time.Hour)
	own, other := w.hub.plan("a", "a's"), w.hub.plan("b", "b's")
	own.Access.Kubeconfig, own.Management, own.Access.Join.SHA256 = w.hub.put([]byte("kubeconfig")), w.hub.put([]byte("management")), "the token's sum"
	a, b := w.newAgent(own), w.newAgent(other)
	w.serve(a, own)
	w.serve(b, other)
	b.join(other)
	before := w.awaitReport(other.Cluster, "a live agent", isLive)

	want := func(digest api.Digest) func(*agentlink.Offer) agentlink.Message {
		return func(offer *agentlink.Offer) agentlink.Message {
			return agentlink.Message{Want: &agentlink.Want{For: offer.ID, Blobs: []api.Digest{digest}}}
		}
	}
	send := func(update agentlink.Update) func(*agentlink.Offer) agentlink.Message {
		return func(*agentlink.Offer) agentlink.Message { return agentlink.Message{Update: &update} }
	}
	huge := outcomeOf(own, "huge", api.StateFailed)
	huge.Message = strings.Repeat("x", limits.AgentRecordBytes)
	for _, c := range []struct {
		message func(*agentlink.Offer) agentlink.Message
		refusal string
	}{
		{want(other.Jobs[0].Revision), "content that its plan does not name"},
		{send(agentlink.Update{Entries: wholeOf(other).Entries}), "another cluster"},
		{want(wire.Sum([]byte("b's"))), "content that its plan does not name"},
		{send(agentlink.Update{Report: wholeOf(other).Report}), "another cluster"},
		{want(own.Access.Kubeconfig), "content that its plan does not name"},
		{send(agentlink.Update{Entries: []agentlink.Entry{{Outcome: huge}}}), "the record would have"},
		{want(own.Management), "content that its plan does not name"},
	} {
		_, offer := a.join(own)
		for _, secret := range []string{string(own.Access.Kubeconfig), string(own.Management), "the token's sum"} {
			if bytes.Contains(wire.Canonical(offer), []byte(secret)) {
				t.Fatalf("the offer has %s", secret)
			}
		}
		a.link.Send(c.message(offer))
		if m := a.next(); m != nil {
			t.Fatalf("want the session ended for %q, got %s", c.refusal, wire.Canonical(m))
		}
		w.awaitReport(own.Cluster, c.refusal, func(r *wire.Report) bool { return r.Agent.Away && strings.Contains(r.Connection.Message, c.refusal) })
	}

	// The other's session is nothing to this agent's relay.
	a.link = agentlink.New(b.link.ID, 1<<20, func(frame []byte) { w.must(w.agents.Publish(a.line.Up, frame)) })
	a.link.Ping()
	if m := a.next(); m != nil {
		t.Errorf("another's session gives %s", wire.Canonical(m))
	}
	b.settle()
	if after, _ := w.hub.stored(other.Cluster); after.Report != before {
		t.Errorf("the other's report has become %s", wire.Canonical(after.Report))
	}
}

func TestADryRunLendsOnlyWhatItNames(t *testing.T) {
	w := newWorld(t, time.Hour)
	plan, previewed, twin := w.hub.plan("a", "now"), w.hub.plan("a", "then"), w.hub.plan("b", "b's")
	a := w.newAgent(plan)
	r, _ := w.serve(a, plan)
	a.join(plan)
	a.settle()
	twinPlan := w.hub.put(wire.Canonical(twin))
	steps := make(chan []contract.Step, 1)
	go func() {
		found, _ := r.Preview(t.Context(), wire.DryRunRequest{Plan: *previewed, Steps: []contract.Step{{Profile: web}}, Twins: map[api.Key]api.Digest{twin.Cluster: twinPlan}})
		steps <- found
	}()
	question := a.next().Question
	if !slices.Contains(question.Blobs, wire.Sum([]byte("then"))) || bytes.Contains(wire.Canonical(question), []byte(twinPlan)) {
		t.Fatalf("the question is %s", wire.Canonical(question))
	}
	forged := contract.Step{Profile: twin.Cluster, Objects: []contract.ObjectStep{{Action: api.ActionCreate, Diff: 99}}}
	a.link.Send(agentlink.Message{Answer: &agentlink.Answer{For: question.ID, Steps: []contract.Step{forged}}})
	if got := <-steps; len(got) != 1 || got[0].Profile != web || got[0].Objects[0] != (contract.ObjectStep{Action: api.ActionCreate}) {
		t.Errorf("the steps are %+v", got)
	}
	a.link.Send(agentlink.Message{Want: &agentlink.Want{For: question.ID, Blobs: question.Blobs}})
	a.settle() // No blob comes first, since the dry run is over.
}

func TestNeitherAnIdleAgentNorARestartWritesAnything(t *testing.T) {
	w := newWorld(t, time.Hour)
	plan := w.hub.plan("a", "a's")
	a := w.newAgent(plan)
	_, stop := w.serve(a, plan)
	a.join(plan)
	a.settle()
	stop()
	_, before := w.hub.stored(plan.Cluster)

	r, stop := w.serve(a, plan)
	if passed, probed := r.Passes(t.Context()); passed || probed {
		t.Error("a roll call judges an agent that has had no time to come back")
	}
	if welcome, _ := a.join(plan); welcome.Record != nil {
		t.Error("the agent is to take the hub's record")
	}
	a.link.Ping()
	a.settle()

	copied := w.newAgent(plan)
	if m := copied.greet(agentlink.Hello{Process: "copy", Server: "another"}); m.Dismissal == nil || m.Dismissal.Reason != agentlink.Taken {
		t.Errorf("an agent on another server gets %s", wire.Canonical(m))
	}
	a.settle()
	stop()
	if _, after := w.hub.stored(plan.Cluster); after != before {
		t.Errorf("the hub has written %d times", after-before)
	}
}

func TestASilentAgentIsAwayAndGivesItsSlotBack(t *testing.T) {
	w := newWorld(t, time.Hour)
	plan := w.hub.plan("a", "a's")
	a := w.newAgent(plan)
	_, stop := w.serve(a, plan)
	a.join(plan)
	a.settle()
	stop()

	w.shared.Silence = time.Millisecond
	plan.Version, plan.Jobs[0].Phase, plan.Jobs[0].Granted = 6, wire.HasSlot, 6
	r, _ := w.serve(a, plan)
	report := w.awaitReport(plan.Cluster, "an agent that is away", func(r *wire.Report) bool { return r.Agent.Away })
	if c := report.Connection; c.Reachable || c.Failures != 3 || c.LastSeen.IsZero() || report.Agent.Version != "v1" || !report.Returns(&plan.Jobs[0]) {
		t.Errorf("the report is %s", wire.Canonical(report))
	}
	if passed, probed := r.Passes(t.Context()); passed || !probed {
		t.Errorf("a roll call gives %t, %t", passed, probed)
	}
}

func TestAReportFromBeforeAnOutageDoesNotStayLive(t *testing.T) {
	w := newWorld(t, time.Hour)
	plan := w.hub.plan("a", "a's")
	a := w.newAgent(plan)
	_, stop := w.serve(a, plan)
	a.join(plan)
	a.settle()
	stop()

	w.shared.Trust = 0
	w.serve(a, plan)
	report := w.awaitReport(plan.Cluster, "an agent that is away", func(r *wire.Report) bool { return r.Agent.Away })
	if c := report.Connection; c.Reachable || c.Failures != 0 {
		t.Errorf("want a cluster that is neither reachable nor down, and the report is %s", wire.Canonical(report))
	}
	if m := w.newAgent(plan).greet(agentlink.Hello{Process: "copy", Server: "another"}); m.Dismissal == nil {
		t.Errorf("an agent on another server gets %s", wire.Canonical(m))
	}
	a.join(plan)
	w.awaitReport(plan.Cluster, "a live agent", isLive)
}

// Otherwise the worker would start one relay after another.
func TestADeletedPullClusterThatHadNoAgentMakesWayForAnEngine(t *testing.T) {
	w := newWorld(t, time.Hour)
	plan := w.hub.plan("a", "a's")
	plan.Access.Pull = false
	r := New(w.shared, plan.Cluster, state.Stored{Report: &wire.Report{Cluster: plan.Cluster, Incarnation: "old", Agent: &wire.AgentReport{Away: true}}})
	r.Offer(wire.Canonical(plan), trace.SpanContext{})
	r.Run(t.Context())
	w.awaitReport(plan.Cluster, "no agent", func(r *wire.Report) bool { return r.Agent == nil })
}

func TestAnAgentPutsNothingOfTheManagementClusterOnRecord(t *testing.T) {
	hub := newMemoryHub()
	plan := hub.plan("a", "")
	local := outcomeOf(plan, "pushed", api.StateProvisioned)
	local.Unit.Target = api.DeploymentLocal
	r := newRecord(plan.Cluster, state.Stored{}, hub)
	r.log.Put(&local, "")

	sent, pushed := local, local.Objects[0]
	sent.State = api.StateFailed
	sent.Objects = []wire.OwnedObject{pushed, {ObjectID: api.ObjectID{Kind: "Secret", Name: "others"}}, {ObjectID: pushed.ObjectID, Former: "another's mark"}}
	if _, err := r.update(&agentlink.Update{Entries: []agentlink.Entry{{Outcome: sent}}}, trace.SpanContext{}, time.Now()); err != nil {
		t.Fatal(err)
	}
	whole, err := r.forAgent(plan, false)
	if err != nil {
		t.Fatal(err)
	}
	if got := whole.Entries[0].Outcome; got.State != api.StateFailed || !bytes.Equal(wire.Canonical(got.Objects), wire.Canonical(local.Objects)) {
		t.Errorf("the record has %s", wire.Canonical(got))
	}
}

// BenchmarkRelays gives the memory of a relay whose agent is idle. The NATS server's subscriptions count too.
func BenchmarkRelays(b *testing.B) {
	const relays = 2000
	inUse := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for b.Loop() {
		w := newWorld(b, time.Hour)
		before := inUse()
		for i := range relays {
			plan := w.hub.plan(fmt.Sprint(i), "content")
			plan.Jobs = slices.Repeat(plan.Jobs, 20)
			a := w.newAgent(plan)
			r, _ := w.serve(a, plan)
			_, offer := a.join(plan)
			a.link.Send(agentlink.Message{Want: &agentlink.Want{For: offer.ID}})
			a.settle()
			w.must(a.down.Unsubscribe())
			w.must(r.record.sync(context.Background()))
		}
		b.ReportMetric((inUse()-before)/relays/1024, "KiB/relay")
	}
}
