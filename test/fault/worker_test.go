package fault

import (
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// midRollout has two workers and one cluster, and returns while the holder waits at the gate of a first install.
func midRollout(t *testing.T, flags ...string) (f *fleet, c *cluster, holder, heir *sandbox.Member) {
	t.Helper()
	f = newFleet(t, "planner", "status")
	holder, heir = f.start("deployer", flags...), f.start("deployer", flags...)
	c = f.addClusters(1)[0]
	f.deploy(addon("steady", "1"))
	f.apply(gated("1"))
	if c.awaitGate(holder, heir) == heir {
		holder, heir = heir, holder
	}
	f.equal("history", c.history(), history{"1": "pending-install"})
	return f, c, holder, heir
}

func TestKilledWorkersReleaseIsRecoveredWithNoUninstall(t *testing.T) {
	f, c, holder, heir := midRollout(t)
	holder.Kill()
	killed := time.Now()
	c.awaitGate(heir)
	c.openGate()
	f.wait()

	f.want(values{"steady": "1", "db": "1", "web": "1"})
	f.equal("history", c.history(), history{"1": "failed", "2": "deployed"})
	f.wantNothingDeleted()
	f.none("write to what was in sync", c.requests(killed).Writes().Where(func(r sandbox.Request) bool { return r.Name == "steady" }))
	roster, err := f.Roster(t.Context())
	f.must(err)
	f.equal("workers", roster.Items, []sandbox.WorkerLoad{{Name: heir.WorkerNames()[0], Shard: "default", Clusters: 1}})
}

func TestTerminatedWorkerHandsIdleClustersOverAndFinishesItsWork(t *testing.T) {
	f := newFleet(t, "planner", "status")
	// With this grace, a worker that held its idle clusters until its end would outlast the test's patience.
	leaving := f.start("deployer", "--shutdown-grace", (2 * *patience).String())
	clusters := f.addClusters(4)
	busy, idle := clusters[0], clusters[1:]
	f.apply(gated("1"))
	for _, c := range clusters {
		c.awaitGate(leaving)
	}
	for _, c := range idle {
		c.openGate()
		c.await(values{"db": "1", "web": "1"})
	}
	f.run("", "label", "sveltoscluster", busy.name, "busy=yes")
	f.wait("-l", "!busy")

	signalled, stopped := time.Now(), make(chan error, 1)
	go func() { stopped <- leaving.Stop() }()
	heir := f.start("deployer")
	f.awaitPlacement(f.running("deployer"), func(p sandbox.Placement) bool { return slices.Equal(p.Of(leaving), []string{busy.name}) })
	roster, err := f.Roster(t.Context())
	f.must(err)
	if !slices.Contains(roster.Items, sandbox.WorkerLoad{Name: leaving.WorkerNames()[0], Shard: "default", Clusters: 1, Backlog: 2, Draining: true}) {
		t.Errorf("want a draining worker with one cluster and two units to go, got %+v", roster.Items)
	}

	busy.openGate()
	f.must(<-stopped)
	f.wait()
	f.want(values{"db": "1", "web": "1"})
	f.equal("history", busy.history(), history{"1": "deployed"})
	writes := f.requests(signalled).Writes()
	f.equal("writes of the worker that left", writes.Where(by(leaving)).Names(), []string{"sh.helm.release.v1.db.v1"})
	f.equal("writes of its heir", writes.Where(by(heir)).Names(), []string{"web"})
}

// A worker whose lease has run out has every reason to send: its release's gate opens, and probes are due all the time.
func TestWorkerWithoutItsLeaseSendsNothing(t *testing.T) {
	const probing = "--probe-interval=200ms"
	// One probe may have been let through and not yet sent, or sent and not yet logged.
	wantSilence := func(f *fleet, worker *sandbox.Member, since time.Time) {
		f.t.Helper()
		requests := f.requests(since).Where(by(worker))
		f.none("write", requests.Writes())
		if len(requests) > 1 {
			f.t.Errorf("%s went on without its lease:\n%s", worker, requests)
		}
	}
	// takeOver has the heir deploy a newer revision, and returns when it first sent a request.
	takeOver := func(f *fleet, c *cluster, heir *sandbox.Member) time.Time {
		f.t.Helper()
		c.awaitGate(heir)
		c.openGate()
		f.wait()
		f.deploy(gated("2"))
		return f.requests(time.Time{}).Where(by(heir))[0].Received
	}
	// wantReturn shows that the worker is of use again, and that it has undone nothing.
	wantReturn := func(f *fleet, c *cluster, worker, heir *sandbox.Member, since time.Time) {
		f.t.Helper()
		f.awaitLog(worker, "the worker has joined", 2)
		f.must(heir.Stop())
		c.awaitWorker(worker)
		f.deploy(addon("later", "1", "web"))
		f.want(values{"steady": "1", "db": "2", "web": "2", "later": "1"})
		f.equal("history", c.history()["3"], "deployed")
		f.equal("writes", f.requests(since).Where(by(worker)).Writes().Names(), []string{"later"})
	}

	t.Run("frozen", func(t *testing.T) {
		f, c, holder, heir := midRollout(t, probing)
		f.must(holder.Freeze())
		lapsed := takeOver(f, c, heir)
		f.must(holder.Thaw())
		wantReturn(f, c, holder, heir, lapsed)
	})
	t.Run("frozen, and cut off when it wakes", func(t *testing.T) {
		f, c, holder, heir := midRollout(t, probing)
		f.must(holder.Freeze())
		lapsed := takeOver(f, c, heir)
		holder.SetRoute(sandbox.Refuse)
		f.must(holder.Thaw())
		f.awaitLog(holder, "lost the connection to NATS", 1)
		f.deploy(addon("steady", "2"))
		f.deploy(addon("steady", "1"))
		wantSilence(f, holder, lapsed)
		holder.SetRoute(sandbox.Pass)
		wantReturn(f, c, holder, heir, lapsed)
	})
	for name, mode := range map[string]sandbox.Mode{"NATS refuses it": sandbox.Refuse, "NATS falls silent": sandbox.Hang} {
		t.Run(name, func(t *testing.T) {
			f, c, holder, heir := midRollout(t, probing)
			holder.SetRoute(mode)
			lapsed := takeOver(f, c, heir)
			wantSilence(f, holder, lapsed)
			holder.SetRoute(sandbox.Pass)
			wantReturn(f, c, holder, heir, lapsed)
		})
	}
}
