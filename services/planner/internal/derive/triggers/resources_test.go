package triggers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/triggers"
)

const (
	services   = `resourceSelectors: [{group: "", version: v1, kind: Service}]`
	collected  = services + `, collectResources: true`
	perObject  = `oneForEvent: true, `
	byName     = perObject + `profileNameFormat: 'p-{{ .MatchingResource.Name }}', `
	portOfEach = "{{ .Resource.spec.port }}"
)

var billingKey = api.Key{Kind: api.KindEventSource, Name: "billing"}

func eventSource(spec string) string {
	return `{apiVersion: lib.projectsveltos.io/v1beta1, kind: EventSource, metadata: {name: billing}, spec: {` + spec + `}}`
}

func service(name string, port int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: %q}, spec: {port: %d}}`, name, port)
}

func hubKey(name string) api.Key { return change.ClusterKey("", name) }

// fleet has what the clusters have answered.
type fleet struct {
	facts   map[change.Observed]*wire.Fact
	adopted bool
}

func (f *fleet) Known(cluster, observer api.Key, query api.Digest) *wire.Fact {
	if fact := f.facts[change.Observed{Cluster: cluster, Observer: observer}]; fact != nil && fact.Query == query {
		return fact
	}
	return nil
}

func (f *fleet) HasAdopted(api.Key) bool { return f.adopted }

// findingOf is what an engine would answer if these objects matched.
func findingOf(source *api.EventSource, objects ...string) *wire.Finding {
	finding := &wire.Finding{}
	for _, text := range objects {
		encoded, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			panic(err)
		}
		object := catalog.AsMap(encoded)
		metadata, _ := object["metadata"].(map[string]any)
		var found wire.Found
		found.APIVersion, _ = object["apiVersion"].(string)
		found.Kind, _ = object["kind"].(string)
		found.Namespace, _ = metadata["namespace"].(string)
		found.Name, _ = metadata["name"].(string)
		if source.Spec.CollectResources {
			found.Object = wire.Canonical(object)
		}
		finding.Confidential = finding.Confidential || found.Kind == "Secret"
		finding.Objects = append(finding.Objects, found)
	}
	return finding
}

// answer has a cluster report that just these objects match the EventSource billing.
func (s *store) answer(cluster string, objects ...string) string {
	s.t.Helper()
	return s.answerTo(billingKey, cluster, findingOf(catalog.Lookup[*api.EventSource](&s.Catalog, billingKey), objects...))
}

func (s *store) answerTo(source api.Key, cluster string, finding *wire.Finding) string {
	s.t.Helper()
	at := change.Observed{Cluster: hubKey(cluster), Observer: source}
	if s.fleet.facts == nil {
		s.fleet.facts = map[change.Observed]*wire.Fact{}
	}
	s.fleet.facts[at] = &wire.Fact{Query: catalog.QueryDigest(s.Get(source).Object), Finding: finding}
	return s.step(func(d *change.Draft) {
		d.Observe(&wire.Report{Cluster: at.Cluster})
		d.Learn(at)
	})
}

func (s *store) loseTouch() { clear(s.fleet.facts) }

// shop has a profile for each of the Services web and db.
func shop(t *testing.T) *store {
	s := &store{t: t}
	s.apply(eventSource(collected), eventTrigger(onHubs+byName+withKit), kit(portOfEach), hub("h", "role: hub"))
	same(t, s.answer("h", service("web", 80), service("db", 5432)), "p-db created; p-web created")
	return s
}

const wholeShop = "p-db; p-web; space-db=5432; space-web=80"

func TestWhatTemplatesSeeOfTheMatches(t *testing.T) {
	const (
		references = "{{ range .MatchingResources }}{{ .Name }},{{ end }}"
		objects    = "{{ range .Resources }}{{ if eq .spec.port 12345678 }}{{ .spec.port }}{{ else }}other{{ end }},{{ end }}"
	)
	for name, c := range map[string]struct{ source, trigger, template, want string }{
		"each reference": {services, perObject, "{{ with .MatchingResource }}{{ .APIVersion }}/{{ .Kind }}/{{ .Namespace }}/{{ .Name }}{{ .UID }}{{ end }}",
			"space-db; space-web; space-db=v1/Service/shop/db; space-web=v1/Service/shop/web"},
		"each object": {collected, perObject, "{{ .MatchingResource.Name }}-" + portOfEach, "space-db; space-web; space-db=db-1; space-web=web-12345678"},
		"an object that is not collected": {services, perObject, portOfEach, strings.Repeat(`; failed: template ConfigMap default/kit, key k, line 1: `+
			`.Resource.spec.port: map has no entry for key "spec"; .Resource is empty unless the EventSource has collectResources`, 2)[2:]},
		"all references": {services, "", references + objects, "space-h; space-h=web,db,"},
		"all objects":    {collected, "", references + objects, "space-h; space-h=web,db,12345678,other,"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &store{t: t}
			s.apply(eventSource(c.source), eventTrigger(onHubs+c.trigger+withKit), kit(c.template), hub("h", "role: hub"))
			s.answer("h", service("web", 12345678), service("db", 1), service("web", 12345678))
			same(t, s.generated(), c.want)
			s.answer("h")
			same(t, s.generated(), "")
			same(t, s.Count(api.KindEventRecord), 0)
		})
	}
}

func TestOnlyAChangedMatchIsRenderedAgain(t *testing.T) {
	s := shop(t)
	same(t, strings.ReplaceAll(fmt.Sprint(s.profile("p-web").Labels), catalog.TriggerLabelPrefix, ""), "map[clusterNamespace:default clustername:h "+
		"clustertype:Sveltos eventreportname:billing eventsourcename:billing eventtriggername:space resourcename:web resourcenamespace:shop]")
	s.apply(kit("{{ randAlpha 20 }}"))
	_, web, _ := strings.Cut(s.generated(), "space-web")
	same(t, s.answer("h", service("web", 80), service("db", 1), service("mail", 25)), "p-db configured; p-mail created")
	same(t, strings.HasSuffix(s.generated(), web), true)
	before := s.Number()
	same(t, s.answer("h", service("db", 1), service("mail", 25), service("web", 80)), "")
	same(t, s.Number(), before)
	same(t, s.answer("h", service("web", 80), service("mail", 25)), "p-db deleted")
}

func TestAnIdentityHasTheKindAndNotTheVersion(t *testing.T) {
	s := &store{t: t}
	s.apply(eventSource(services), eventTrigger(onHubs+perObject+withKit), kit("{{ .MatchingResource.APIVersion }}"), hub("h", "role: hub"))
	object := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}}", apiVersion, kind, name)
	}
	long := "system:" + strings.Repeat("x", 200)
	s.answer("h", object("a/v1", "One", "web"), object("a/v1", "Two", "web"), object("b/v1", "One", "web"), object("v1", "Role", long))
	same(t, s.Count(api.KindClusterProfile), 4)
	same(t, s.answer("h", object("a/v2", "One", "web"), object("a/v1", "Two", "web"), object("b/v1", "One", "web"), object("v1", "Role", long)), "space-web configured")
}

func TestAScriptMayMakeUpObjectsWithNoName(t *testing.T) {
	s := &store{t: t}
	s.apply(eventSource(collected+", aggregatedSelection: 'function evaluate() return {} end'"), eventTrigger(onHubs+withKit),
		kit("{{ range .Resources }}{{ .total }}{{ end }}"), hub("h", "role: hub"))
	s.answer("h", "{kind: Sum, total: 1}", "{kind: Sum, total: 2}")
	same(t, s.generated(), "space-h; space-h=12")
}

func TestOneMatchThatFailsStopsNoOther(t *testing.T) {
	s := shop(t)
	const fault = `template ConfigMap default/kit, key k, line 1: .Resource.spec.port: map has no entry for key "spec"`
	s.answer("h", "{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: db}}", service("mail", 25))
	same(t, s.generated(), "p-db; p-mail; space-db=5432; space-mail=25; failed: "+fault)
	same(t, s.answer("h", service("mail", 25)), "p-db deleted")
}

func TestKnownMatchesAreUsedAtOnce(t *testing.T) {
	s := shop(t)
	second := strings.Replace(eventTrigger(onHubs), "name: space", "name: second", 1)
	same(t, s.apply(second), "second created; second-h created")
	s.remove(second)

	same(t, s.apply(hub("h", "role: spoke")), "h configured; p-db deleted; p-web deleted")
	same(t, s.Count(api.KindEventRecord), 0)
	same(t, s.apply(hub("h", "role: hub")), "h configured; p-db created; p-web created")

	s.loseTouch()
	same(t, s.apply(kit("x"+portOfEach)), "kit configured; p-db configured; p-web configured")
	same(t, s.generated(), "p-db; p-web; space-db=x5432; space-web=x80")
}

func TestAPausedSourceClusterIsNotListenedTo(t *testing.T) {
	pause := func(scope api.Scope) [2]func(*change.Draft) {
		return [2]func(*change.Draft){
			func(d *change.Draft) { d.Pause(contract.PauseRequest{Scope: scope}, "me") },
			func(d *change.Draft) { d.Resume(scope) },
		}
	}
	applying := func(document string) func(*change.Draft) {
		return func(d *change.Draft) { d.Apply([]byte(document), "") }
	}
	running := hub("h", "role: hub")
	for name, steps := range map[string][2]func(*change.Draft){
		"spec.paused":  {applying(strings.TrimSuffix(running, "}") + ", spec: {paused: true}}"), applying(running)},
		"annotation":   {applying(strings.Replace(running, "labels:", "annotations: {"+api.AnnotationPaused+": ''}, labels:", 1)), applying(running)},
		"tender pause": pause(api.Scope{Cluster: hubKey("h")}),
		"the fleet":    pause(api.Scope{}),
	} {
		t.Run(name, func(t *testing.T) {
			s := shop(t)
			s.step(steps[0])
			same(t, s.answer("h", service("mail", 25)), "")
			same(t, s.generated(), wholeShop)
			s.step(steps[1])
			same(t, s.generated(), "p-mail; space-mail=25")
		})
	}
}

func TestAnEventSourceThatGoesOrChangesRemovesNothing(t *testing.T) {
	for name, edit := range map[string]func(*store){
		"it is deleted":          func(s *store) { s.remove(billing) },
		"it selects no more":     func(s *store) { s.apply(billing) },
		"it selects other kinds": func(s *store) { s.apply(eventSource(strings.Replace(collected, "Service", "Pod", 1))) },
		"it stops collecting":    func(s *store) { s.apply(eventSource(services)) },
		"another is named": func(s *store) {
			s.apply(strings.Replace(eventTrigger(onHubs+byName+withKit), "eventSourceName: billing", "eventSourceName: later", 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop(t)
			edit(s)
			// The template may be meant for the new query.
			s.apply(kit("new"))
			same(t, s.generated(), wholeShop)
			s.apply(eventSource(collected), eventTrigger(onHubs+byName+withKit))
			same(t, s.generated(), "p-db; p-web; space-db=new; space-web=new")
		})
	}
}

func TestTemplatesWaitForTheAnswerToANewQuery(t *testing.T) {
	s := &store{t: t}
	s.apply(eventSource(services), eventTrigger(onHubs+withKit), kit("{{ len .MatchingResources }}"), hub("h", "role: hub"))
	s.answer("h", service("web", 80))
	same(t, s.apply(eventSource(collected), kit("{{ range .Resources }}{{ .spec.port }}{{ end }}")), "billing configured; kit configured")
	same(t, s.generated(), "space-h; space-h=1")
	s.answer("h", service("web", 80))
	same(t, s.generated(), "space-h; space-h=80")
}

func TestARecordOfAMatchCanBeDeletedOnlyWhileThatIsNotKnown(t *testing.T) {
	s := shop(t)
	same(t, s.remove(recordOf(s, "p-web")),
		"problem: EventRecord space-web would come back, since Service shop/web still matches on SveltosCluster default/h; change that object, the EventSource or the trigger")
	same(t, s.remove(profile("name: p-web", "")), "problem: is generated by EventTrigger space from Service shop/web on SveltosCluster default/h; edit one of those")
	s.loseTouch()
	same(t, s.remove(recordOf(s, "p-web")), "space-web deleted; p-web deleted")
	same(t, s.answer("h", service("web", 80), service("db", 5432)), "p-web created")
	s.remove(recordOf(s, "p-web") + "\n---\n" + eventTrigger(""))
	same(t, s.generated(), "")
}

func TestASourceOfResourcesAndEvents(t *testing.T) {
	both := strings.Replace(billing, "spec: {", "spec: {"+services+", ", 1)
	s := &store{t: t}
	s.apply(both, hub("h", "role: hub"), eventTrigger(onHubs+closing+withKit),
		kit("{{ range .MatchingResources }}{{ .Name }}.{{ end }}{{ range .CloudEvents }}{{ .subject }}.{{ end }}"))
	s.answer("h", service("web", 80))
	s.send("opened", "acme", "{}")
	same(t, s.generated(), "space-h; space-h=web.acme.")
	s.send("closed", "acme", "{}")
	same(t, s.generated(), "space-h; space-h=web.")
	s.send("opened", "beta", "{}")
	s.loseTouch()
	s.apply(hub("h", "role: spoke"))
	s.apply(hub("h", "role: hub"))
	same(t, s.generated(), "space-h; space-h=beta.")
	s.answer("h", service("db", 1))
	s.answer("h")
	same(t, s.generated(), "space-h; space-h=beta.")

	s = &store{t: t}
	s.apply(both, hub("h", "role: hub"), eventTrigger(onHubs+perObject+closing+withKit),
		kit("{{ if .CloudEvent }}event{{ else }}object{{ end }}{{ .MatchingResource.Name }}"))
	s.send("opened", "acme", "{}")
	s.answer("h", service("web", 80))
	same(t, s.generated(), "space-acme; space-web; space-acme=event; space-web=objectweb")
	same(t, s.answer("h"), "space-web deleted")
}

func TestEachClusterMayWatchItsOwnResources(t *testing.T) {
	s := &store{t: t}
	orders := api.Key{Kind: api.KindEventSource, Name: "orders"}
	s.apply(eventSource(services), strings.Replace(eventSource(services), "billing", "orders", 1),
		hub("a", "role: hub, hears: billing"), hub("b", "role: hub, hears: orders"), hub("c", "role: hub"),
		strings.Replace(eventTrigger(onHubs), "eventSourceName: billing", "eventSourceName: '{{ .Cluster.metadata.labels.hears }}'", 1))
	same(t, s.answer("a", service("web", 80))+s.answer("b", service("web", 80))+s.answer("c", service("web", 80)), "space-a created")
	same(t, s.answerTo(orders, "b", &wire.Finding{}), "")
	same(t, s.apply(hub("b", "role: hub, hears: billing")), "b configured; space-b created")
}

func TestAMatchMayChooseItsDestinationAndFillAGenerator(t *testing.T) {
	s := &store{t: t}
	s.apply(eventSource(collected), hub("h", "role: hub"), kit(portOfEach), eventTrigger(onHubs+byName+`
  destinationCluster: {kind: SveltosCluster, name: '{{ .Resource.metadata.name }}-site'},
  configMapGenerator: [{name: kit, nameFormat: 'port-of-{{ .MatchingResource.Name }}'}]`))
	s.answer("h", service("web", 80))
	same(t, s.generated()+"; "+s.profile("p-web").Spec.ClusterRefs[0].Name, "p-web; port-of-web=80; web-site")
}

func TestATriggerOnResourcesNeedsASourceCluster(t *testing.T) {
	s := &store{t: t}
	const warning = "warning: EventSource billing selects resources, and there is no cluster to watch them on; give the trigger a sourceClusterSelector or clusterSetRefs"
	same(t, s.apply(eventTrigger(everywhere)), "space created")
	same(t, s.apply(eventSource(services)), "billing created; "+warning)
	same(t, s.apply(hub("h", "")), "h created")
}

func TestAPlanSaysWhatItCannotKnow(t *testing.T) {
	s := shop(t)
	plan := func(document string) string {
		return s.step(func(d *change.Draft) { d.Preview = true; d.Apply([]byte(document), "") })
	}
	same(t, plan(eventTrigger(onHubs+byName+withKit+", tier: 3")), "space configured; p-db configured; p-web configured")
	same(t, plan(eventSource(services)),
		"billing configured; warning: what will match on 1 of its source clusters is not known yet, so the plan lacks the add-ons that will come and go with that")
}

func TestAFailoverLeavesNoGapAtTheDestination(t *testing.T) {
	for destination, meanwhile := range map[string]string{everywhere: "p-web; space-web=a", "": ""} {
		s := &store{t: t}
		choose := func(cluster string) {
			s.step(func(d *change.Draft) {
				set := api.New(api.KindClusterSet).(*api.Set)
				set.Name = "home"
				set.Status.SelectedClusterRefs = []corev1.ObjectReference{{Kind: string(api.KindCluster), Namespace: "default", Name: cluster}}
				d.Put(&catalog.Entry{Object: set})
			})
		}
		s.apply(eventSource(services), hub("a", ""), hub("b", ""), kit("{{ .Cluster.metadata.name }}"),
			eventTrigger("clusterSetRefs: [home], "+destination+byName+withKit))
		choose("a")
		s.answer("a", service("web", 80))
		s.loseTouch()
		choose("b")
		same(t, s.generated(), meanwhile)
		if got := s.answer("b", service("web", 80)); strings.Contains(got, "deleted") {
			t.Error(got)
		}
		same(t, s.generated(), "p-web; space-web=b")
		same(t, s.Count(api.KindEventRecord), 1)
	}
}

func TestMatchesBeyondTheLimitsWaitForRoom(t *testing.T) {
	triggers.LowerLimits(t, 2, 1<<20, 1<<20)
	const full = "failed: a trigger keeps at most 2 records and 1 MiB, which leaves out 1 of the matches on SveltosCluster default/%s; " +
		"select fewer objects, or do without collectResources"
	s := shop(t)
	s.apply(hub("i", "role: hub"))
	s.answer("i", service("mail", 25))
	same(t, s.generated(), wholeShop+"; "+fmt.Sprintf(full, "i"))
	s.answer("h", service("web", 81))
	same(t, s.generated(), "p-mail; p-web; space-mail=25; space-web=81")

	huge := strings.Replace(service("web", 82), "spec: {", "spec: {pad: "+strings.Repeat("x", 1<<20)+", ", 1)
	s.answer("h", huge)
	same(t, s.generated(), "p-mail; p-web; space-mail=25; space-web=81; "+fmt.Sprintf(full, "h"))

	s = &store{t: t}
	s.apply(eventSource(collected), eventTrigger(onHubs+withKit), kit("{{ len .Resources }}"), hub("h", "role: hub"))
	s.answer("h", service("a", 1), service("b", 1))
	s.answer("h", huge)
	same(t, s.generated(), "space-h; space-h=2; "+fmt.Sprintf(full, "h"))
	s.answer("h", service("a", 1))
	same(t, s.generated(), "space-h; space-h=1")
}

// Whatever the order of edits, answers and outages, a silence removes nothing, and the end is that of a fresh start.
func TestFollowingMatchesEqualsAFreshStart(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		mode := rapid.SampledFrom([]string{"", perObject}).Draw(r, "mode")
		makers := []func(int) string{
			func(n int) string { return eventTrigger(onHubs + mode + withKit + fmt.Sprint(", tier: ", n)) },
			func(n int) string { return kit(fmt.Sprint(n, "{{ toJson (omit . \"Cluster\") | sha1sum }}")) },
			func(n int) string {
				return eventSource(strings.Replace(collected, "kind:", fmt.Sprintf("namespace: n%d, kind:", n), 1))
			},
			func(n int) string {
				return strings.TrimSuffix(hub("h", "role: hub"), "}") + fmt.Sprintf(", spec: {paused: %t}}", n == 2)
			},
		}
		documents := []string{makers[0](1), makers[1](1), makers[2](1), makers[3](1)}
		s := &store{t: t}
		s.apply(documents...)
		var objects []string
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			switch step := rapid.IntRange(0, 6).Draw(r, "step"); {
			case step < len(makers):
				documents[step] = makers[step](rapid.IntRange(1, 2).Draw(r, "n"))
				if got := s.apply(documents[step]); len(s.fleet.facts) == 0 && strings.Contains(got, "deleted") {
					r.Fatalf("with nothing known: %s", got)
				}
			case step == 4:
				s.loseTouch()
			default:
				objects = nil
				for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(r, "names") {
					objects = append(objects, service(name, rapid.IntRange(1, 2).Draw(r, "port")))
				}
				s.answer("h", objects...)
			}
		}
		fresh := &store{t: t}
		documents[3] = makers[3](1)
		for _, each := range []*store{s, fresh} {
			each.apply(documents...)
			each.answer("h", objects...)
		}
		if s.generated() != fresh.generated() || !slices.Equal(s.Keys(), fresh.Keys()) {
			r.Fatalf("got  %s\nwant %s", s.generated(), fresh.generated())
		}
		for key, entry := range fresh.All(api.KindClusterProfile) {
			same(t, *s.profile(key.Name).Spec.Tier, *entry.Object.(*api.Profile).Spec.Tier)
		}
	})
}
