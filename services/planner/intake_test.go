package planner_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const edge = `{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"SveltosCluster","metadata":{"name":"edge"}}`

func structured(id string, t contract.Type, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","source":"test","id":%q,"type":%q,"data":%s}`, id, t, data)
}

func labelling(id, value string) string {
	return structured(id, contract.TypeClusterLabel, `{"name":"edge","set":{"n":"`+value+`"}}`)
}

func token(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"tender.dev/v1","kind":"Token","metadata":{"name":%q},"spec":{"sha256":%q,%s}}`, name, wire.Sum([]byte(name)), spec)
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// store puts a message in the Events stream as it is.
func (b *bench) store(sender contract.Sender, message string) {
	b.t.Helper()
	js, err := jetstream.New(b.bus.Conn())
	b.must(err)
	_, err = js.PublishMsg(b.ctx, &nats.Msg{Subject: wire.SentBy(sender, "test"), Data: []byte(message)})
	b.must(err)
}

func (b *bench) verdictOf(id string, send func()) contract.Verdict {
	b.t.Helper()
	return *b.awaitVerdict(wire.VerdictSubject("test", id), send)
}

func (b *bench) ask(sender contract.Sender, id string, t contract.Type, data string) contract.Verdict {
	b.t.Helper()
	return b.verdictOf(id, func() { b.store(sender, structured(id, t, data)) })
}

// labels lists the values that the cluster's label has had, in order.
func (b *bench) labels() (values []string) {
	b.t.Helper()
	var stored catalog.Catalog
	_, err := b.bus.Load(b.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllChanges}, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(c *wire.Change) error {
			touched, err := stored.Fold(c)
			if len(touched) == 1 && touched[0].Kind == api.KindCluster && stored.Get(touched[0]).Object.GetLabels()["n"] != "" {
				values = append(values, stored.Get(touched[0]).Object.GetLabels()["n"])
			}
			return err
		})
	}})
	b.must(err)
	return values
}

func TestEventsSentWhileThePlannerIsAwayAreTakenInOrderAndOnce(t *testing.T) {
	b := newBench(t)
	b.store("", structured("edge", contract.TypeApply, edge))
	var want []string
	for i := range 600 {
		want = append(want, fmt.Sprint(i))
		b.store("", labelling(want[i], want[i]))
		if i%100 == 50 {
			b.store("", "no event")
			b.store("", labelling(want[i-1], "repeat within a batch"))
			b.store("", labelling("0", "repeat"))
		}
	}
	var stop func()
	b.verdictOf("599", func() { stop = b.start(slog.DiscardHandler) })
	stop()

	b.store("", labelling("7", "repeat"))
	b.store("", labelling("last", "last"))
	b.verdictOf("last", func() { stop = b.start(slog.DiscardHandler) })
	defer stop()
	if got := strings.Join(b.labels(), " "); got != strings.Join(append(want, "last"), " ") {
		t.Errorf("the label has been %s", got)
	}
}

func TestAVerdictThatACrashHeldBackIsGivenByTheNextPlanner(t *testing.T) {
	b := newBench(t)
	stop := b.start(slog.DiscardHandler)
	first := b.ask("", "edge", contract.TypeApply, edge)
	stop()
	b.must(b.bus.Purge(b.ctx, bus.Verdicts, wire.AllVerdicts, 0))
	again := b.verdictOf("edge", func() { stop = b.start(slog.DiscardHandler) })
	defer stop()
	if fmt.Sprint(again) != fmt.Sprint(first) {
		t.Errorf("the verdicts are %+v and %+v", first, again)
	}
}

func TestARefusalNamesItsCauseAndIsNotRemembered(t *testing.T) {
	b := newBench(t)
	defer b.start(slog.DiscardHandler)()
	grant := `"role":"publisher","objects":{"kinds":["ConfigMap"],"namespaces":["team"]}`
	for i, data := range []string{edge, token("ci", grant), token("billing", `"role":"publisher"`), token("eyes", `"role":"viewer"`)} {
		if verdict := b.ask("", fmt.Sprint(i), contract.TypeApply, data); verdict.Refusal != "" {
			t.Fatal(verdict)
		}
	}
	configMap := func(namespace string) string {
		return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"` + namespace + `"}}`
	}
	for _, c := range []struct {
		sender  contract.Sender
		t       contract.Type
		data    string
		refusal contract.Refusal
		cause   string
	}{
		{"", "", `{}`, contract.Malformed, "type is required"},
		{"", "dev.tender.object.aply.v1", `{}`, contract.Invalid, "no event of type"},
		{"", contract.TypeClusterLabel, `{"name":"edge","labels":{}}`, contract.Invalid, `unknown field "labels"`},
		{"", contract.TypeClusterLabel, `{"name":"edge"}`, contract.Invalid, "needs labels"},
		{"", contract.TypeClusterLabel, `{"name":"absent","set":{"a":"b"}}`, contract.Invalid, "not found"},
		{"", contract.TypeClusterLabel, `{"name":"edge","set":{"a":"b\nc: d"}}`, contract.Invalid, "label value"},
		{"", contract.TypeClusterLabel, `"{\"name\":\"edge\",\"set\":{\"a\":\"b\"}} {}"`, contract.Invalid, "more than one JSON value"},
		{"", contract.TypePause, `{"profile":"ClusterProfile/absent"}`, contract.Invalid, "no profile"},
		{"", "com.example.large", `"` + strings.Repeat("x", limits.ForeignEventBytes) + `"`, contract.TooLarge, "may have 262144"},
		{"gone", "com.example.any", `{}`, contract.Forbidden, "does not exist"},
		{"eyes", "com.example.any", `{}`, contract.Forbidden, "viewer"},
		{"billing", contract.TypeApply, configMap("team"), contract.Forbidden, "no grant"},
		{"ci", contract.TypeApply, configMap("other"), contract.Forbidden, "outside"},
		{"ci", contract.TypeDelete, configMap("other"), contract.Forbidden, "outside"},
		{"ci", contract.TypeApply, token("ci", `"role":"admin"`), contract.Forbidden, "outside"},
		{"ci", contract.TypeLabel, `{"object":"Secret/team/absent","set":{"a":"b"}}`, contract.Forbidden, "outside"},
		{"ci", contract.TypeClusterLabel, `{"name":"edge","set":{"a":"b"}}`, contract.Forbidden, "outside"},
		{"ci", contract.TypeSync, `{}`, contract.Forbidden, "only an admin"},
		{"ci", contract.TypeApprove, `{}`, contract.Forbidden, "only an admin"},
	} {
		if verdict := b.ask(c.sender, "same", c.t, c.data); verdict.Refusal != c.refusal || !strings.Contains(fmt.Sprint(verdict.Problems), c.cause) {
			t.Errorf("%s sends %s %.80s: got %s %v, want %s with %q", c.sender, c.t, c.data, verdict.Refusal, verdict.Problems, c.refusal, c.cause)
		}
	}
	if verdict := b.ask("ci", "same", contract.TypeApply, configMap("team")); verdict.Repeated || len(verdict.Results) != 1 || verdict.Sender != "ci" {
		t.Errorf("within its grant: %+v", verdict)
	}
	// Nobody's refusal may take the place of the verdict by which a repeat is known.
	if verdict := b.ask("eyes", "same", contract.TypeApply, edge); !verdict.Repeated || verdict.Sender != "ci" {
		t.Errorf("another sender's event of that ID: %+v", verdict)
	}
}

func TestARefusalQuotesNoAnnotationThatItsHearersMayNotRead(t *testing.T) {
	b := newBench(t)
	defer b.start(slog.DiscardHandler)()
	b.ask("", "token", contract.TypeApply, token("ci", `"role":"publisher","objects":{"kinds":["ConfigMap"],"namespaces":["default"]}`))
	for kind, sender := range map[string]contract.Sender{"Secret": "", "ConfigMap": "ci"} {
		b.ask("", kind, contract.TypeApply, `{"apiVersion":"v1","kind":"`+kind+`","metadata":{"name":"a","annotations":{"k":"hunter2"}}}`)
		said := fmt.Sprint(b.ask(sender, "edit", contract.TypeAnnotate, `{"object":"`+kind+`/default/a","set":{"k":"v"}}`).Problems)
		if !strings.Contains(said, "already has a value") || strings.Contains(said, "hunter2") {
			t.Errorf("%s: %s", kind, said)
		}
	}
}

// Go reads JSON to a depth of 10,000, and a record and its change add some levels to the data's.
func TestDeepDataStopsNeitherThisPlannerNorTheNext(t *testing.T) {
	b := newBench(t)
	stop := b.start(slog.DiscardHandler)
	const head = `{"apiVersion":"lib.projectsveltos.io/v1beta1","metadata":{"name":"all"},`
	for i, data := range []string{
		head + `"kind":"EventSource","spec":{"messagingMatchCriteria":[{"cloudEventSource":"test"}]}}`,
		head + `"kind":"EventTrigger","spec":{"eventSourceName":"all","destinationClusterSelector":{"matchLabels":{"a":"b"}}}}`,
	} {
		if verdict := b.ask("", fmt.Sprint(i), contract.TypeApply, data); verdict.Refusal != "" {
			t.Fatal(verdict)
		}
	}
	for depth := 9990; depth < 10_000; depth++ {
		verdict := b.ask("", "deep", "com.example.deep", strings.Repeat("[", depth)+strings.Repeat("]", depth))
		if verdict.Refusal != contract.Invalid || !strings.Contains(fmt.Sprint(verdict.Problems), "levels deep") {
			t.Fatalf("%d levels: %+v", depth, verdict)
		}
	}
	stop()
	defer b.start(slog.DiscardHandler)()
	if verdict := b.ask("", "deep", "com.example.deep", `[[{"a":[]}]]`); len(verdict.Results) != 1 {
		t.Errorf("the next event: %+v", verdict)
	}
}

func TestAFloodIsRefusedAndHoldsUpNoOtherSender(t *testing.T) {
	b := newBench(t)
	b.store("", structured("edge", contract.TypeApply, edge))
	b.store("", structured("token", contract.TypeApply, token("loud", `"role":"publisher","clusterLabels":["n"],"eventsPerSecond":1`)))
	const flood = 300
	for i := range flood {
		b.store("loud", labelling(fmt.Sprint(i), fmt.Sprint(i)))
	}
	b.store("", labelling("quiet", "quiet"))
	var stop func()
	b.verdictOf("quiet", func() { stop = b.start(slog.DiscardHandler) })
	defer stop()
	refusals := 0
	_, err := b.bus.Load(b.ctx, bus.Reader{Stream: bus.Verdicts, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(verdict *contract.Verdict) error {
			if verdict.Refusal == contract.TooFrequent {
				refusals++
			}
			return nil
		})
	}})
	b.must(err)
	if labels := b.labels(); len(labels) <= 10 || len(labels)+refusals > flood/2 || refusals < 10 || labels[len(labels)-1] != "quiet" {
		t.Errorf("%d were refused, and the label has been %v", refusals, labels)
	}
}

func TestATenantCannotUseUpTheIDsOfOthers(t *testing.T) {
	b := newBench(t)
	defer b.start(slog.DiscardHandler)()
	b.ask("", "edge", contract.TypeApply, edge)
	tokenOf := func(name string) string {
		return token(name, `"role":"tenant","tenant":{"namespace":"teams","name":"`+name+`"}`)
	}
	order := func(name, id string) contract.Verdict {
		subject := wire.VerdictSubjectOf(api.Tenant{Namespace: "teams", Name: name}, "test", id)
		return *b.awaitVerdict(subject, func() { b.store(contract.Sender(name), structured(id, "order", "{}")) })
	}
	b.ask("", "shop", contract.TypeApply, tokenOf("shop"))
	b.ask("", "bank", contract.TypeApply, tokenOf("bank"))
	for _, c := range []struct {
		name, id string
		repeated bool
	}{{"shop", "1", false}, {"bank", "1", false}, {"shop", "1", true}, {"bank", "1", true}, {"shop", "edge", false}} {
		if v := order(c.name, c.id); v.Refusal != "" || v.Repeated != c.repeated || v.Tenant.Name != c.name {
			t.Errorf("%+v got %+v", c, v)
		}
	}
	if v := b.ask("", "edge", contract.TypeApply, edge); !v.Repeated {
		t.Errorf("the platform's repeat got %+v", v)
	}
	for _, name := range []string{"shop", "bank"} {
		if v := b.ask("", "revoke "+name, contract.TypeDelete, tokenOf(name)); v.Refusal != "" {
			t.Fatal(v)
		}
	}
	b.verdictOf("1", func() { b.store("", labelling("1", "taken")) })
	if got := b.labels(); len(got) != 1 {
		t.Errorf("the platform's event of the same id has set the labels %v", got)
	}
}
