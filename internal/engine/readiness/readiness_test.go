package readiness

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestOnlySomeKindsHaveAReadiness(t *testing.T) {
	for want, kinds := range map[bool]string{
		true: "Pod PersistentVolumeClaim Deployment.apps DaemonSet.apps Job.batch Certificate.cert-manager.io Gateway.gateway.networking.k8s.io",
		false: "Secret ConfigMap Service Namespace CronJob.batch Role.rbac.authorization.k8s.io Ingress.networking.k8s.io Release.helm.sh " +
			"CustomResourceDefinition.apiextensions.k8s.io",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			var id api.ObjectID
			id.Kind, id.Group, _ = strings.Cut(kind, ".")
			if Applies(id) != want {
				t.Errorf("%s: got %v", kind, !want)
			}
		}
	}
}

func TestJudge(t *testing.T) {
	const deployment, custom = "apiVersion: apps/v1\nkind: Deployment\n", "apiVersion: example.com/v1\nkind: Database\n"
	for document, want := range map[string]string{
		deployment + "spec: {replicas: 2}\nstatus: {replicas: 2, updatedReplicas: 2, availableReplicas: 1}": "NotReady Available: 1/2",
		deployment + "spec: {replicas: 2, paused: true}":                                                    "Ready ",
		"apiVersion: v1\nkind: Pod\nstatus: {phase: Failed}":                                                "NotReady Pod has completed, but not successfully",
		"apiVersion: v1\nkind: Pod\nstatus: {phase: Succeeded}":                                             "Ready ",
		custom: "Ready ",
		custom + "status: {conditions: [{type: Ready, status: 'False', reason: Starting}]}": "NotReady Starting",
		custom + "metadata: {generation: 2}\nstatus: {observedGeneration: 1}":               "NotReady Database generation is 2",
		custom + "status: {conditions: fine}":                                               "Unknown its status cannot be read",
	} {
		var live unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &live); err != nil {
			t.Fatal(err)
		}
		if got := Judge(&live); !strings.HasPrefix(string(got.State)+" "+got.Message, want) {
			t.Errorf("%s\ngot %+v, want %s", document, got, want)
		}
	}
}

func TestAUnitIsAsItsWorstObject(t *testing.T) {
	web, db := api.ObjectID{Group: "apps", Kind: "Deployment", Namespace: "n", Name: "web"}, api.ObjectID{Group: "example.com", Kind: "Database", Name: "db"}
	o := &wire.Outcome{State: api.StateProvisioned, Objects: []wire.OwnedObject{
		{ObjectID: api.ReleaseID("n", "web")}, {ObjectID: api.ObjectID{Kind: "Secret", Name: "s"}}, {ObjectID: web}, {ObjectID: db},
		{ObjectID: api.ObjectID{Kind: "Pod", Name: "old"}, Stale: true},
	}}
	verdicts := map[api.ObjectID]Status{web: {State: api.HealthNotReady, Message: "Available: 0/1"}, db: Gone(db)}
	look := func(id api.ObjectID) Status { return verdicts[id] }
	want := &api.Health{State: api.HealthMissing, Message: "Database db: it does not exist (and 1 more)", Ready: 1, Unready: []api.ObjectHealth{
		web.Health(api.HealthNotReady, "Available: 0/1"), db.Health(api.HealthMissing, "it does not exist"),
	}}
	o.Health = Of(o, look)
	if !reflect.DeepEqual(o.Health, want) {
		t.Errorf("got %+v", o.Health)
	}
	clear(verdicts)
	if !reflect.DeepEqual(Of(o, look), want) {
		t.Errorf("before anything is seen again: got %+v", Of(o, look))
	}
	o.State = api.StateFailed
	if Of(o, look) != nil {
		t.Errorf("with nothing written: got %+v", Of(o, look))
	}
	o.Objects[1].Fields = "written"
	if Of(o, look).Message != "Deployment n/web: it has not been applied (and 1 more)" {
		t.Errorf("half written: got %+v", Of(o, look))
	}
}

func healthOf(message string) *api.Health {
	if message == "" {
		return &api.Health{State: api.HealthReady, Ready: 1}
	}
	return &api.Health{State: api.HealthNotReady, Unready: []api.ObjectHealth{{State: api.HealthNotReady, Message: message}}}
}

type change struct {
	after   time.Duration
	message string
}

// play asks as an engine does, at each change and at each alarm, until all is quiet. It returns the times of the writes.
func play(changes []change) (writes []time.Duration, recorded, live *api.Health) {
	var d Damper
	began := time.Unix(1e9, 0)
	now, alarm := began, time.Time{}
	recorded, live = healthOf(""), healthOf("")
	ask := func() {
		var write bool
		write, alarm = d.Decide(recorded, live, now)
		if write {
			recorded, writes = live, append(writes, now.Sub(began))
		}
	}
	for _, c := range append(changes, change{after: time.Hour, message: changes[len(changes)-1].message}) {
		next := now.Add(c.after)
		for !alarm.IsZero() && alarm.Before(next) {
			now = alarm
			ask()
		}
		now, live = next, healthOf(c.message)
		ask()
	}
	return writes, recorded, live
}

func TestDamper(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		changes []change
		want    []time.Duration
	}{
		"a blip is not written":       {[]change{{0, "down"}, {100 * ms, ""}}, nil},
		"quick steps are one write":   {[]change{{0, "0/3"}, {100 * ms, "1/3"}, {100 * ms, "2/3"}}, []time.Duration{500 * ms}},
		"the second change is slower": {[]change{{0, "down"}, {time.Second, ""}}, []time.Duration{500 * ms, 2000 * ms}},
		"calm starts it over":         {[]change{{0, "down"}, {time.Hour, ""}}, []time.Duration{500 * ms, time.Hour + 500*ms}},
		"new words hold no state up":  {[]change{{0, "0/3"}, {time.Second, "1/3"}, {100 * ms, ""}}, []time.Duration{500 * ms, 2100 * ms}},
	} {
		if got, _, _ := play(c.changes); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAnyFlappingIsBoundedAndEndsOnRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lasted time.Duration
		changes := make([]change, 300)
		for i := range changes {
			changes[i] = change{time.Duration(rapid.IntRange(1, 3000).Draw(t, "ms")) * time.Millisecond, rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "message")}
			lasted += changes[i].after
		}
		writes, recorded, live := play(changes)
		// The delays take fourteen writes to grow to their longest.
		if most := 15 + int(lasted/ofStates.longest); len(writes) > most {
			t.Errorf("%d writes in %s", len(writes), lasted)
		}
		if !reflect.DeepEqual(recorded, live) {
			t.Errorf("%+v is on record, and %+v is so", recorded, live)
		}
	})
}
