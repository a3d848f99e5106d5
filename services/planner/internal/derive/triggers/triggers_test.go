package triggers_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/triggers"
)

const (
	billing = `{apiVersion: lib.projectsveltos.io/v1beta1, kind: EventSource, metadata: {name: billing},
  spec: {messagingMatchCriteria: [{subject: tenants, cloudEventSource: '^billing$'}]}}`
	onHubs     = `sourceClusterSelector: {matchLabels: {role: hub}}, `
	everywhere = `destinationClusterSelector: {matchLabels: {env: prod}}, `
	perTenant  = `oneForEvent: true, profileNameFormat: 't-{{ .CloudEvent.subject }}', ` + closing
	closing    = `cloudEventAction: '{{ if hasSuffix ".closed" .CloudEvent.type }}Delete{{ else }}Create{{ end }} ', `
	withKit    = `policyRefs: [{kind: ConfigMap, namespace: default, name: kit, tier: 7}]`
)

func eventTrigger(spec string) string {
	return `{apiVersion: lib.projectsveltos.io/v1beta1, kind: EventTrigger, metadata: {name: space, labels: {app: x}}, spec: {eventSourceName: billing, ` + spec + `}}`
}

func kit(text string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kit, annotations: {projectsveltos.io/instantiate: ok}}, data: {k: %q}}`, text)
}

func hub(name, labels string) string {
	return fmt.Sprintf(`{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, labels: {%s}}}`, name, labels)
}

func tenantEvent(verb, subject, data string) *event.Event {
	e := event.New()
	e.SetID("1")
	e.SetSource("billing")
	e.SetType("com.example.tenant." + verb)
	e.SetSubject(subject)
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = []byte(data)
	return &e
}

var hashes = regexp.MustCompile(`-[0-9a-f]{16}(-[0-9a-f]{8})?`)

// step is do for changes that may be stored in part, with the hashes taken out of names.
func (s *store) step(edit func(*change.Draft)) string {
	s.t.Helper()
	verdict, lines := s.carryOut(edit)
	for _, problem := range verdict.Problems {
		lines = append(lines, "problem: "+problem.Message)
	}
	for _, warning := range verdict.Warnings {
		lines = append(lines, "warning: "+warning.Message)
	}
	return hashes.ReplaceAllString(strings.Join(lines, "; "), "")
}

func (s *store) send(verb, subject, data string) string {
	return s.step(func(d *change.Draft) {
		d.Receive(change.ForeignEvent{NATSSubject: "tender.event.tenants", Event: tenantEvent(verb, subject, data)})
	})
}

func (s *store) remove(document string) string {
	return s.step(func(d *change.Draft) { d.Delete([]byte(document)) })
}

// generated lists what triggers have made, with the data of ConfigMaps and the failures of records.
func (s *store) generated() string {
	var lines []string
	for _, key := range s.Keys() {
		if entry := s.Get(key); entry.Generated != nil {
			switch object := entry.Object.(type) {
			case *corev1.ConfigMap:
				lines = append(lines, key.Name+"="+object.Data["k"])
			case *api.EventRecord:
				if object.Status.FailureMessage != "" {
					lines = append(lines, "failed: "+object.Status.FailureMessage)
				}
			default:
				lines = append(lines, key.Name)
			}
		}
	}
	return hashes.ReplaceAllString(strings.Join(lines, "; "), "")
}

func (s *store) profile(name string) *api.Profile {
	return catalog.Lookup[*api.Profile](&s.Catalog, api.Key{Kind: api.KindClusterProfile, Name: name})
}

func recordOf(p *store, profile string) string {
	return `{apiVersion: tender.dev/v1, kind: EventRecord, metadata: {name: ` + p.Get(api.KeyOf(p.profile(profile))).Generated.Record + `}}`
}

func tenants(t *testing.T) *store {
	s := &store{t: t}
	s.apply(billing, eventTrigger(onHubs+perTenant+withKit), kit("{{ .CloudEvent.data.plan }}"), hub("h", "role: hub"))
	same(t, s.send("opened", "acme", `{"plan": "gold"}`), "t-acme created")
	return s
}

func TestAnIdentityHasOneProfile(t *testing.T) {
	s := tenants(t)
	made := s.profile("t-acme")
	same(t, fmt.Sprint(made.Spec.ClusterRefs[0].Name, *made.Spec.PolicyRefs[0].Tier, made.Spec.PolicyRefs[0].Namespace), "h7projectsveltos")
	same(t, strings.ReplaceAll(fmt.Sprint(made.Labels), "eventtrigger.lib.projectsveltos.io/", ""), "map[cesource:billing cesubject:acme "+
		"clusterNamespace:default clustername:h clustertype:Sveltos eventreportname:billing eventsourcename:billing eventtriggername:space]")
	same(t, s.send("changed", "acme", `{"plan": "gold"}`), "t-acme unchanged")
	same(t, s.send("changed", "acme", `{"plan": "tin"}`), "t-acme configured")
	same(t, s.send("opened", "beta", `{"plan": 12345678}`), "t-beta created")
	same(t, s.generated(), "t-acme; t-beta; space-acme=tin; space-beta=1.2345678e+07")
	same(t, s.send("closed", "acme", `{}`), "t-acme deleted")
	before := s.Number()
	same(t, s.send("closed", "acme", `{}`), "")
	same(t, s.step(func(d *change.Draft) {
		d.Receive(change.ForeignEvent{NATSSubject: "tender.event.orders", Event: tenantEvent("opened", "x", `not JSON`)})
	}), "")
	same(t, s.send("opened", "x", `not JSON`), "problem: is not JSON, though its datacontenttype says so")
	same(t, s.Number(), before)
	same(t, s.generated(), "t-beta; space-beta=1.2345678e+07")
}

func TestEditsRenderAgainInTheirOwnChange(t *testing.T) {
	s := tenants(t)
	same(t, s.apply(kit("{{ .CloudEvent.data.plan }}-{{ .Cluster.metadata.labels.role }}")), "kit configured; t-acme configured")
	same(t, s.generated(), "t-acme; space-acme=gold-hub")
	same(t, s.apply(eventTrigger(onHubs+strings.Replace(perTenant, "t-", "u-", 1)+withKit)), "space configured; t-acme deleted; u-acme created")
	same(t, s.apply(kit(`{{ len .Cluster.metadata.labels }}`)), "kit configured; u-acme configured")
	same(t, s.apply(hub("h", "role: hub, zone: a")), "h configured; u-acme configured")
	same(t, s.generated(), "u-acme; space-acme=3")
	same(t, s.apply(eventTrigger(onHubs+withKit)), "problem: cannot be changed; make a new trigger")
}

func TestWhatNoRecordReadsRendersNothing(t *testing.T) {
	s := tenants(t)
	s.apply(kit("{{ randAlpha 20 }}"))
	drawn := s.generated()
	s.apply(hub("other", "role: hub"), strings.Replace(kit("x"), "name: kit", "name: spare", 1), kit("{{ randAlpha 20 }}"))
	s.apply(strings.TrimSuffix(hub("h", "role: hub"), "}") + ", spec: {paused: true}}")
	same(t, s.generated(), drawn)
}

func TestOnlyIntentRemovesAGeneratedProfile(t *testing.T) {
	s := tenants(t)
	const fault = `template ConfigMap default/kit, key k, line 1: .CloudEvent.data.plan: map has no entry for key "plan"`
	same(t, s.send("changed", "acme", `{}`), "problem: "+fault)
	same(t, s.generated(), "t-acme; space-acme=gold; failed: "+fault)
	same(t, s.remove(kit("")), "kit deleted; warning: policyRefs[0]: ConfigMap default/kit does not exist")
	same(t, s.generated(), "t-acme; space-acme=gold; failed: policyRefs[0]: ConfigMap default/kit does not exist")
	same(t, s.remove(billing), "billing deleted")
	same(t, s.apply(kit("mended")), "kit created; t-acme configured")

	same(t, s.apply(hub("h", "role: spoke")), "h configured; t-acme deleted")
	same(t, s.generated(), "")
	same(t, s.apply(billing, hub("h", "role: hub")), "billing created; h configured; t-acme created")

	for _, document := range []func(*store) string{
		func(*store) string { return eventTrigger("") },
		func(*store) string { return hub("h", "") },
		func(s *store) string { return recordOf(s, "t-acme") },
	} {
		s := tenants(t)
		_, effect, _ := strings.Cut(s.remove(document(s)), "; ")
		same(t, effect+s.generated(), "t-acme deleted")
		same(t, s.Count(api.KindEventRecord), 0)
	}
}

func TestADormantRecordHearsItsEnd(t *testing.T) {
	s := tenants(t)
	s.apply(hub("h", "role: spoke"))
	same(t, s.send("closed", "acme", `{}`)+s.send("opened", "beta", `{"plan": "a"}`), "")
	same(t, s.apply(hub("h", "role: hub")), "h configured")
}

func TestGeneratedObjectsAndUsersKeepApart(t *testing.T) {
	s := tenants(t)
	const refusal = "is generated by EventTrigger space; edit that, or forget the event with: tender delete eventrecord space-acme"
	same(t, s.step(func(d *change.Draft) { d.Force = true; d.Apply([]byte(profile("name: t-acme", "")), "") }), "problem: "+refusal)
	same(t, s.remove(profile("name: t-acme", "")), "problem: "+refusal)
	same(t, s.step(func(d *change.Draft) { d.Label(contract.MetadataEdit{Object: api.KeyOf(s.profile("t-acme"))}) }), "problem: "+refusal)
	same(t, s.step(func(d *change.Draft) { d.Apply([]byte(profile("name: t-beta", "")), api.LabelEventTrigger) }), "t-beta created")

	same(t, s.send("opened", "beta", `{"plan": "a"}`), "problem: ClusterProfile t-beta exists and is not generated, so it is left alone")
	same(t, len(s.profile("t-beta").Spec.PolicyRefs), 0)
	same(t, s.remove(profile("name: t-beta", "")), "t-beta deleted; t-beta configured")
	same(t, len(s.profile("t-beta").Spec.PolicyRefs), 1)

	s.apply(hub("second", "role: hub"))
	same(t, s.send("changed", "acme", `{"plan": "gold"}`), "t-acme unchanged; problem: ClusterProfile t-acme is generated for EventRecord space-acme "+
		"already; give each object, subject and source cluster a name of its own")
	s.remove(hub("h", ""))
	same(t, s.profile("t-acme").Spec.ClusterRefs[0].Name, "second")
}

func TestEventTextCannotNameWhatIsInvalid(t *testing.T) {
	s := tenants(t)
	if got := s.send("opened", "a\nb: {{ 1 }}", `{"plan": "a"}`); !strings.Contains(got, "cannot hold both {{ and punctuation from the event") {
		t.Error(got)
	}
	if got := s.send("opened", "A b", `{"plan": "a"}`); !strings.Contains(got, `metadata.name: "t-A b" is not a valid name`) {
		t.Error(got)
	}
	s.apply(eventTrigger(onHubs + "oneForEvent: true, " + withKit))
	same(t, s.Count(api.KindClusterProfile), 3)
	same(t, s.send("opened", "urn:"+strings.Repeat("/x", 300), `{"plan": "a"}`), "space-urn-x-x-x-x-x-x-x-x-x created")
}

func TestOneProfileForAllEvents(t *testing.T) {
	s := &store{t: t}
	s.apply(billing, eventTrigger(everywhere+closing+withKit), kit("{{ range .CloudEvents }}{{ .subject }}{{ .data }}.{{ end }}"))
	same(t, s.send("opened", "b", `1`)+", "+s.send("opened", "a", `2`), "space created, space configured")
	s.send("changed", "b", `3`)
	same(t, s.generated(), "space; space=a2.b3.")
	s.send("closed", "a", `{}`)
	same(t, s.generated(), "space; space=b3.")
	same(t, s.send("closed", "b", `{}`)+s.generated(), "space deleted")
}

func TestGeneratorsAndOptionalReferences(t *testing.T) {
	s := &store{t: t}
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {k: '{{ .CloudEvent.data }}'}, type: %s}`
	s.apply(billing, hub("h", "role: hub"), kit("{{ .CloudEvent.data }}"), fmt.Sprintf(secret, "Opaque"), eventTrigger(onHubs+perTenant+`
  configMapGenerator: [{name: kit, nameFormat: 'g-{{ .CloudEvent.subject }}'}, {name: absent, nameFormat: never, optional: true}],
  secretGenerator: [{name: key, nameFormat: 's-{{ .CloudEvent.subject }}'}],
  patchesFrom: [{kind: ConfigMap, name: kit}],
  policyRefs: [{kind: ConfigMap, namespace: projectsveltos, name: 'g-{{ .CloudEvent.subject }}'}, {kind: ConfigMap, name: late, optional: true}]`))
	same(t, s.send("opened", "a", `"x"`), "problem: Secret default/key has type Opaque, and a trigger may read it only with type "+api.SecretTypeProfile)
	s.apply(fmt.Sprintf(secret, api.SecretTypeProfile))
	same(t, s.generated(), "t-a; g-a=x; space-a=x; s-a")
	spec := s.profile("t-a").Spec
	same(t, spec.PolicyRefs[0].Name+" "+spec.PolicyRefs[1].Namespace+" "+spec.PatchesFrom[0].Namespace, "g-a default projectsveltos")
	s.apply(strings.Replace(kit("{{ .CloudEvent.subject }}"), "name: kit", "name: late", 1))
	same(t, s.profile("t-a").Spec.PolicyRefs[1].Namespace, "projectsveltos")

	s.apply(eventTrigger(onHubs + perTenant + "secretGenerator: [{name: key, nameFormat: '{{ .CloudEvent.subject }}'}]"))
	same(t, s.send("opened", "sveltos-nats", `1`), "problem: Secret projectsveltos/sveltos-nats says where Tender listens, so no event may make it")
}

func TestEachClusterMayHaveItsOwnEventSource(t *testing.T) {
	s := &store{t: t}
	s.apply(billing, hub("a", "role: hub, hears: billing"), hub("b", "role: hub, hears: orders"), hub("c", "role: hub"),
		strings.Replace(eventTrigger(onHubs), "eventSourceName: billing", "eventSourceName: '{{ .Cluster.metadata.labels.hears }}'", 1))
	same(t, s.send("opened", "x", `{}`), "space-a created")
}

func TestAGeneratedProfileClosesNoCycle(t *testing.T) {
	s := &store{t: t}
	s.apply(billing, profile("name: base", "dependsOn: [t-a]"), eventTrigger(everywhere+perTenant+"dependsOn: [base]"))
	same(t, s.send("opened", "a", `{}`), "problem: dependsOn forms a cycle: t-a -> base -> t-a")
	same(t, s.apply(profile("name: base", "")), "base configured; t-a created")
}

func TestATriggerKeepsOnlySoMuch(t *testing.T) {
	triggers.LowerLimits(t, 2, 1<<20, 1<<20)
	s := tenants(t)
	s.send("opened", "b", `{"plan": "a"}`)
	same(t, s.send("opened", "c", `{"plan": "a"}`),
		"problem: would keep more than 2 identities, which is the limit; send events whose action is Delete, or delete EventRecords")
	large := `{"plan": "b", "pad": "` + strings.Repeat("x", 600<<10) + `"}`
	same(t, s.send("changed", "b", large), "t-b configured")
	same(t, s.send("changed", "acme", large),
		"problem: would keep more than 1 MiB of events, which is the limit; send events whose action is Delete, or delete EventRecords")
	same(t, s.send("closed", "b", `{}`)+", "+s.send("opened", "c", `{"plan": "a"}`), "t-b deleted, t-c created")
}

func TestATriggerOfTheBridgeWaitsForItsTemplates(t *testing.T) {
	s := &store{t: t}
	s.apply(billing)
	const mirrored = `{"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "EventTrigger", "metadata": {"name": "space"}, "spec": {"eventSourceName": "billing",
	  "destinationClusterSelector": {}, "policyRefs": [{"kind": "ConfigMap", "namespace": "default", "name": "kit", "optional": true}]}}`
	s.step(func(d *change.Draft) {
		d.Sync(wire.Sync{Put: []wire.Mirrored{{Key: api.Key{Kind: api.KindEventTrigger, Name: "space"}, Object: []byte(mirrored)}}})
	})
	same(t, s.send("opened", "a", `{}`), "problem: policyRefs[0]: waits for the bridge to read ConfigMap default/kit from the management cluster")
	absent := wire.Sync{Absent: []api.Key{{Kind: api.KindConfigMap, Namespace: "default", Name: "kit"}}}
	same(t, s.step(func(d *change.Draft) { d.Sync(absent) }), "space created")
}

// Whatever the order of edits and events, the result is that of the last template on the last events.
func TestRenderingByIncrementsEqualsAFreshStart(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		spec := func(n int) string {
			return eventTrigger(onHubs + "oneForEvent: true, " + closing + withKit + fmt.Sprint(", tier: ", n))
		}
		text := func(n int) string {
			return kit(fmt.Sprint(n, "-{{ .CloudEvent.data }}-{{ .Cluster.metadata.labels.n }}"))
		}
		labelled := func(n int) string { return hub("h", fmt.Sprintf("role: hub, 'n': '%d'", n)) }
		makers := []func(int) string{spec, text, labelled}
		documents, last := []string{spec(1), text(1), labelled(1), billing}, map[string]string{}
		s := &store{t: t}
		s.apply(documents...)
		for range rapid.IntRange(1, 10).Draw(r, "steps") {
			n, subject := rapid.IntRange(1, 3).Draw(r, "n"), rapid.SampledFrom([]string{"a", "b"}).Draw(r, "subject")
			switch step := rapid.IntRange(0, 6).Draw(r, "step"); step {
			case 0, 1, 2:
				documents[step] = makers[step](n)
				s.apply(documents[step])
			case 3:
				s.remove(documents[1])
			case 4:
				delete(last, subject)
				s.send("closed", subject, "0")
			default:
				last[subject] = fmt.Sprint(n)
				s.send("opened", subject, last[subject])
			}
		}
		s.apply(documents[1])
		fresh := &store{t: t}
		fresh.apply(documents...)
		for subject, data := range last {
			fresh.send("opened", subject, data)
		}
		if s.generated() != fresh.generated() || len(s.Keys()) != len(fresh.Keys()) {
			r.Fatalf("got  %s\nwant %s", s.generated(), fresh.generated())
		}
		for key, entry := range fresh.All(api.KindClusterProfile) {
			same(t, string(wire.Canonical(s.profile(key.Name).Spec)), string(wire.Canonical(entry.Object.(*api.Profile).Spec)))
		}
	})
}

func TestWhatATriggerCannotDoIsRefusedByName(t *testing.T) {
	s := &store{t: t}
	for document, cause := range map[string]string{
		strings.Replace(billing, "spec: {", "spec: {resourceSelectors: [{kind: Pod}], ", 1): "is required",
		strings.Replace(billing, "tenants", "'('", 1):                                       "missing closing )",
		eventTrigger(onHubs + "setRefs: [a]"):                                               "a trigger has clusterSetRefs",
		eventTrigger(onHubs + "clusterSelector: {}"):                                        "a trigger has sourceClusterSelector",
		eventTrigger(onHubs + "cloudEventAction: delete"):                                   `did you mean "Delete"?`,
		eventTrigger(withKit):                                                               "there is no source cluster to stand in",
		"{apiVersion: tender.dev/v1, kind: EventRecord, metadata: {name: a}}":               "can be deleted but not applied",
	} {
		if got := s.apply(document); !strings.Contains(got, cause) {
			t.Errorf("%s\ngot %s, want %s", document, got, cause)
		}
	}
}

func BenchmarkTriggers(b *testing.B) {
	const size = 10_000
	s := &store{t: b}
	documents := []string{billing, kit("{{ .CloudEvent.data }}"), hub("h", "role: hub"), eventTrigger(onHubs + perTenant + withKit)}
	s.apply(documents...)
	for i := range size {
		s.send("opened", fmt.Sprint(i), "1")
		documents = append(documents, hub(fmt.Sprint("c", i), ""))
	}
	s.apply(documents...)
	label := func(value string) {
		key := api.Key{Kind: api.KindCluster, Namespace: "default", Name: "c1"}
		s.step(func(d *change.Draft) {
			d.Label(contract.MetadataEdit{Object: key, Set: map[string]string{"n": value}, Overwrite: true})
		})
	}
	for _, each := range []struct {
		name string
		run  func(value string)
	}{
		{"label", label},
		{"event", func(value string) { s.send("changed", "1", value) }},
		{"template", func(value string) { s.apply(kit(value + "{{ .CloudEvent.data }}")) }},
	} {
		b.Run(each.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				each.run(fmt.Sprint(i))
			}
		})
	}
}

func TestDataTooDeepToBeReadBackIsRefused(t *testing.T) {
	s := tenants(t)
	nested := func(levels int) string {
		return `{"x": ` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + `, "x": "]]", "plan": "tin"}`
	}
	for _, levels := range []int{501, 9_998, 10_000} {
		same(t, s.send("changed", "acme", nested(levels)), "problem: is nested more than 500 levels deep")
	}
	same(t, s.send("changed", "acme", nested(500)), "t-acme configured")
}

func TestASubjectThatIsNotUTF8IsStillOneIdentity(t *testing.T) {
	s := &store{t: t}
	s.apply(billing, eventTrigger(everywhere+`oneForEvent: true, `+closing+withKit), kit("{{ .CloudEvent.data.plan }}"))
	for _, plan := range []string{"gold", "tin"} {
		s.send("opened", "caf\xe9", `{"plan": "`+plan+`"}`)
		same(t, s.generated(), "space-caf; space-caf="+plan)
	}
	s.send("closed", "caf\xe9", `{}`)
	same(t, s.generated(), "")
}

func TestAnEventThatCostsTooMuchIsRefusedWhole(t *testing.T) {
	s := &store{t: t}
	s.apply(billing, eventTrigger(onHubs+`oneForEvent: true, `+withKit), kit("{{ repeat 100 .CloudEvent.data.plan }}"), hub("a", "role: hub"), hub("b", "role: hub"))
	within := func(looks int) string {
		return s.step(func(d *change.Draft) {
			overdue := func() bool { looks--; return looks < 0 }
			d.Receive(change.ForeignEvent{NATSSubject: "tender.event.tenants", Event: tenantEvent("opened", "acme", `{"plan": "gold"}`), Overdue: overdue})
		})
	}
	// Time may run out at any of the two records, or at any of their two renderings.
	for looks := range 4 {
		same(t, within(looks), "problem: the triggers take too long to render the event; give them fewer source clusters, or simpler templates")
	}
	triggers.LowerLimits(t, 100, 1000, 1000)
	same(t, within(100), "problem: the triggers make more than 0 MiB of the event, which is the limit")
	if s.Count(api.KindEventRecord) > 0 || s.generated() != "" {
		t.Errorf("the event has left %s", s.generated())
	}
}

type store struct {
	catalog.Catalog
	t     testing.TB
	fleet fleet
}

// carryOut returns the verdict, and its results as text.
func (s *store) carryOut(edit func(*change.Draft)) (contract.Verdict, []string) {
	s.t.Helper()
	draft := change.New(&s.Catalog, time.Now())
	edit(draft)
	accepted, verdict := draft.Finish(triggers.Derivation(&s.fleet))
	if accepted != nil {
		if _, err := s.Fold(accepted); err != nil {
			s.t.Fatal(err)
		}
	}
	var lines []string
	for _, result := range verdict.Results {
		lines = append(lines, fmt.Sprint(result.Object.Name, " ", result.Effect))
	}
	return verdict, lines
}

func (s *store) apply(documents ...string) string {
	return s.step(func(d *change.Draft) { d.Apply([]byte(strings.Join(documents, "\n---\n")), "") })
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func profile(metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {%s}, spec: {%s}}", metadata, spec)
}
