package notify_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

const (
	podsOfProd   = "HealthCheck:pods of ClusterHealthCheck prod "
	addonsOfProd = "Addons:addons of ClusterHealthCheck prod "
	appIsDown    = "ClusterProfile app is down on fleet/oslo: Deployment ns/a: Available: 0/1"
	appIsUp      = "ClusterProfile app is ready again on fleet/oslo"
)

// wantWithin lets the time pass, and then shows that a restart tells nothing more.
func (t *leader) wantWithin(duration time.Duration, summaries ...string) {
	t.T.Helper()
	fleettest.Same(t.T, t.after(duration), summaries)
	t.restart()
	fleettest.Same(t.T, t.after(3*time.Minute), nil)
}

func (t *leader) wantNothingFor(duration time.Duration) {
	t.T.Helper()
	fleettest.Same(t.T, t.after(duration), nil)
}

func (t *leader) lapse(cluster string, inRollout bool) {
	t.Outcome(fleettest.LapseOf(cluster, "app", "a", &wire.Lapse{Since: t.clock, InRollout: inRollout}))
}

// withReadyApp has told that app is ready on oslo.
func withReadyApp(t *testing.T) *leader {
	w := newLeader(fleettest.New(t))
	w.Add("oslo", w.Job("app", "a"))
	w.Done("oslo", "app", "a")
	w.after(15 * time.Second)
	return w
}

// rebuilt is the outcome of app while it is deployed anew on a cluster that has been rebuilt.
func rebuilt() *wire.Outcome {
	o := fleettest.OutcomeOf("oslo", "app", "a", api.StateProvisioning)
	o.History = []api.Conclusion{{State: api.StateProvisioned}}
	return o
}

func TestWhenAnAddonIsDown(t *testing.T) {
	down := wire.Connection{Failures: 3, Message: "refused"}
	for name, story := range map[string]func(w *leader){
		"a first start-up is never down": func(w *leader) {
			w.Outcome(fleettest.LapseOf("oslo", "app", "a", nil))
			w.wantWithin(11 * time.Minute)
		},
		"brief restarts do not add up": func(w *leader) {
			for range 5 {
				w.lapse("oslo", false)
				w.wantNothingFor(110 * time.Second)
				w.Done("oslo", "app", "a")
				w.wantNothingFor(time.Second)
			}
			w.wantWithin(11 * time.Minute)
		},
		"an ordinary rollout": func(w *leader) {
			w.lapse("oslo", true)
			w.wantNothingFor(9 * time.Minute)
			w.Done("oslo", "app", "a")
			w.wantWithin(11 * time.Minute)
		},
		"a rollout that never ends": func(w *leader) {
			w.lapse("oslo", true)
			w.wantNothingFor(10 * time.Minute)
			w.wantWithin(2*time.Second, appIsDown)
		},
		"new leaders do not put the notice off": func(w *leader) {
			w.lapse("oslo", false)
			for range 4 {
				w.wantNothingFor(30 * time.Second)
				w.restart()
			}
			w.wantWithin(2*time.Second, appIsDown)
		},
		"a pod that keeps crashing is down once": func(w *leader) {
			w.lapse("oslo", false)
			w.wantWithin(3*time.Minute, appIsDown)
			for range 3 {
				w.Done("oslo", "app", "a")
				w.wantNothingFor(90 * time.Second)
				w.lapse("oslo", false)
				w.wantNothingFor(5 * time.Minute)
			}
			w.Done("oslo", "app", "a")
			w.wantNothingFor(time.Minute)
			w.restart()
			w.wantWithin(3*time.Minute, appIsUp)
		},
		"an outage is the cluster's, and its old health is not believed at once": func(w *leader) {
			w.lapse("oslo", false)
			w.wantNothingFor(time.Minute)
			w.Report(fleettest.ReportOf("oslo", down))
			w.wantWithin(11*time.Minute, "fleet/oslo went down: refused")
			w.Report(fleettest.ReportOf("oslo", fleettest.Reachable))
			fleettest.Same(w.T, w.after(time.Minute), []string{"fleet/oslo came back"})
			w.Done("oslo", "app", "a")
			w.wantWithin(11 * time.Minute)
		},
		"an outage is no recovery": func(w *leader) {
			w.lapse("oslo", false)
			w.wantWithin(3*time.Minute, appIsDown)
			w.Report(fleettest.ReportOf("oslo", down))
			w.wantWithin(11*time.Minute, "fleet/oslo went down: refused")
		},
		"a rebuilt cluster is no recovery": func(w *leader) {
			w.lapse("oslo", false)
			w.wantWithin(3*time.Minute, appIsDown)
			w.Outcome(rebuilt())
			w.wantWithin(11 * time.Minute)
		},
		"the health from before a pause is not believed at once": func(w *leader) {
			w.lapse("oslo", false)
			w.wantNothingFor(time.Minute)
			plan := fleettest.PlanOf("oslo", w.Job("app", "a"))
			paused := *plan
			paused.Paused = "outside its active window"
			w.Plan(&paused)
			w.wantNothingFor(time.Hour)
			w.Plan(plan)
			w.wantNothingFor(time.Minute)
			w.wantWithin(2*time.Minute, appIsDown)
		},
		"a withdrawal ends it": func(w *leader) {
			w.lapse("oslo", false)
			w.wantWithin(3*time.Minute, appIsDown)
			w.Plan(fleettest.PlanOf("oslo"))
			w.wantWithin(2*time.Second, "ClusterProfile app, which was down, is wanted no more on fleet/oslo")
		},
	} {
		t.Run(name, func(t *testing.T) { story(withReadyApp(t)) })
	}
}

func TestTheAddonsCheckIsQuietInAnUpdate(t *testing.T) {
	w := withReadyApp(t)
	w.Put(fleettest.Check(api.LivenessAddons))
	w.want(addonsOfProd + "passes on fleet/oslo")

	updating := fleettest.OutcomeOf("oslo", "app", "a", api.StateProvisioning)
	updating.History, updating.Health = []api.Conclusion{{State: api.StateProvisioned}}, &api.Health{State: api.HealthReady}
	w.Outcome(updating)
	w.wantNothingFor(5 * time.Minute)
	w.lapse("oslo", true)
	w.wantNothingFor(5 * time.Minute)
	w.Done("oslo", "app", "a")
	w.wantWithin(11 * time.Minute)

	w.lapse("oslo", false)
	w.wantWithin(3*time.Minute, appIsDown, addonsOfProd+"fails on fleet/oslo: ClusterProfile app is down: Deployment ns/a: Available: 0/1")
	w.Done("oslo", "app", "a")
	w.wantNothingFor(time.Minute)
	w.wantWithin(2*time.Minute, appIsUp, addonsOfProd+"passes on fleet/oslo")
}

func TestEachTurnOfACheckIsToldOnce(t *testing.T) {
	w := newLeader(fleettest.New(t))
	check := fleettest.Check(api.LivenessHealthCheck)
	w.Put(check, fleettest.Pods())
	w.AddChecked("oslo")
	tell := func(entries ...wire.Found) { w.Tell("oslo", fleettest.Reachable, fleettest.FactOf(entries...)) }
	w.wantNothingFor(time.Minute)
	tell()
	w.want(podsOfProd + "passes on fleet/oslo")

	tell(fleettest.Pod("api-x7k2p", api.StatusDegraded, "3 restarts"))
	w.want(podsOfProd + "fails on fleet/oslo: Pod web/api-x7k2p is Degraded: 3 restarts")
	tell(fleettest.Pod("api-b9zzq", api.StatusDegraded, "out of memory"))
	w.want()
	tell(fleettest.Pod("db", api.StatusDegraded, ""), fleettest.Pod("api-b9zzq", api.StatusDegraded, "out of memory"))
	w.want(podsOfProd + "fails on fleet/oslo: Pod web/db is Degraded")

	broken := fleettest.FactOf()
	broken.Unknown = "the script has failed"
	w.Tell("oslo", fleettest.Reachable, broken)
	w.wantNothingFor(time.Minute)
	tell(fleettest.Pod("db", api.StatusDegraded, ""))
	w.want()
	w.Tell("oslo", fleettest.Reachable, broken)
	w.wantNothingFor(2 * time.Minute)
	w.wantWithin(2*time.Second, podsOfProd+"cannot be judged on fleet/oslo: the script has failed")
	tell()
	w.want(podsOfProd + "passes on fleet/oslo")

	check.Annotations = map[string]string{api.AnnotationPaused: "true"}
	w.Put(check)
	secret := fleettest.FactOf(fleettest.Pod("db", api.StatusDegraded, "hunter2 is wrong"))
	secret.Finding.Confidential = true
	w.Tell("oslo", fleettest.Reachable, secret)
	w.wantWithin(11 * time.Minute)
	check.Annotations = nil
	w.Put(check)
	w.want(podsOfProd + "fails on fleet/oslo: Pod web/db is Degraded: the message may quote a Secret; `tender get resources --reveal` shows it to an admin")
	fleettest.Same(t, bytes.Contains(wire.Canonical(w.notices), []byte("hunter2")), false)

	w.Remove(fleettest.CheckKey)
	w.want("HealthCheck:pods of ClusterHealthCheck prod, which did not pass, applies no more to fleet/oslo")
}

func TestOneTroubleOfManyClustersIsOneNoticeInAnyFold(t *testing.T) {
	world, folds := fleettest.NewDivided(t, 3, func(partition int) int { return partition % 3 })
	w := newLeaderOf(world, folds...)
	w.Put(fleettest.Check(api.LivenessHealthCheck), fleettest.Pods())
	eachSlowly := func(do func(cluster string)) {
		for i := range 300 {
			do(fmt.Sprintf("c%03d", i))
			if i%50 == 0 {
				w.wantNothingFor(4 * time.Second)
			}
		}
	}
	for i := range 300 {
		name := fmt.Sprintf("c%03d", i)
		w.Add(name, w.Job("app", "a"))
		w.Done(name, "app", "a")
	}
	w.after(15 * time.Second)
	eachSlowly(func(cluster string) {
		w.Tell(cluster, fleettest.Reachable, fleettest.FactOf(fleettest.Pod("dns", api.StatusDegraded, ""), fleettest.Pod("of-"+cluster, api.StatusSuspended, "")))
	})
	w.want(podsOfProd + "fails on 300 clusters: Pod web/dns is Degraded")
	var notice contract.HealthCheckNotice
	w.OK(json.Unmarshal(w.notices[len(w.notices)-1].Body, &notice))
	fleettest.Same(t, []any{notice.ClusterHealthCheck, notice.Check, len(notice.Failing), notice.Failing[2]},
		[]any{"prod", "HealthCheck:pods", 10, "on fleet/c001, Pod web/of-c001 is Suspended"})

	eachSlowly(func(cluster string) { w.lapse(cluster, false) })
	w.wantWithin(3*time.Minute, "ClusterProfile app is down on 300 clusters: Deployment ns/a: Available: 0/1")
}

func TestARecordOfTheReleasedFormatOpens(t *testing.T) {
	w := newLeader(fleettest.New(t))
	w.Add("oslo", w.Job("app", "a"))
	w.lapse("oslo", false)
	w.stored[wire.Partition(fleettest.ClusterKey("oslo"))] = []byte(`{"clusters":{"SveltosCluster/fleet/oslo":{"incarnation":"oslo","through":1}}}`)
	w.restart()
	w.wantWithin(3*time.Minute, appIsDown)
}

// Whatever happens, one fold and several tell the same, and a restart finds nothing new.
func TestNewsOfHealthIsNeitherLostNorRepeated(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h, folds := fleettest.NewDividedHistory(t, r)
		for _, w := range append(folds, h.World) {
			w.AlertDelay = time.Second
		}
		whole, divided := newLeader(h.World), newLeaderOf(h.World, folds...)
		actions := h.Actions()
		h.AddHealthActions(actions)
		delete(actions, "a slice of work")
		actions["restart"] = func(r *rapid.T) {
			for _, w := range []*leader{whole, divided} {
				w.after(35 * time.Second)
				w.restart()
				if again := w.after(13 * time.Second); again != nil {
					r.Fatalf("a restart sends %q", again)
				}
			}
			if got, want := ofHealth(divided.notices), ofHealth(whole.notices); !slices.Equal(got, want) {
				r.Fatalf("got  %s\nwant %s", got, want)
			}
		}
		r.Repeat(actions)
	})
}

func ofHealth(notices []wire.PendingNotice) (bodies []string) {
	for _, notice := range notices {
		if strings.Contains(string(notice.Type), ".addon.") || strings.Contains(string(notice.Type), ".healthcheck.") {
			bodies = append(bodies, string(notice.Body))
		}
	}
	return bodies
}
