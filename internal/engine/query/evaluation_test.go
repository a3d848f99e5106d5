package query

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var children = renderer.NewPool(renderer.DefaultLimits())

// counted runs scripts in the renderer's children, and counts the objects that they get.
type counted struct {
	renderer.Renderer
	objects int
	// err is returned in place of the next result.
	err error
}

func (c *counted) Observe(ctx context.Context, s renderer.ObserverScript) ([]renderer.Observed, error) {
	if err := c.err; err != nil {
		c.err = nil
		return nil, err
	}
	for _, pool := range s.Pools {
		c.objects += len(pool.Objects)
	}
	return c.Renderer.Observe(ctx, s)
}

// rig gives an evaluation objects, and a schedule its results.
type rig struct {
	t *testing.T
	*evaluation
	scripts  *counted
	schedule *schedule.Cluster
	fact     wire.Fact
	reports  int
}

func newRig(t *testing.T, kind api.Kind, spec wire.Query) *rig {
	spec.Observer = api.Key{Kind: kind, Name: "observer"}
	if spec.Selectors == nil {
		spec.Selectors = []api.ResourceSelector{{Version: "v1", Kind: "ConfigMap"}, {Version: "v1", Kind: "Secret"}}
	}
	r := &rig{t: t, scripts: &counted{Renderer: renderer.Renderer{Pool: children}}, schedule: schedule.New(api.Key{}, schedule.Settings{}, nil)}
	r.evaluation = newEvaluation(Compile(spec, r.scripts), nil)
	r.schedule.Load(nil, progress.Outcomes{})
	r.schedule.Adopt(schedule.Plan{Plan: &wire.Plan{Queries: map[api.Key]api.Digest{spec.Observer: spec.Digest()}}})
	r.schedule.Connection.Answered(schedule.Answer{})
	return r
}

// news gives each object to the selectors of its kind. One with the field gone has been deleted.
func (r *rig) news(objects ...string) observe.News {
	r.t.Helper()
	news := observe.News{Complete: true, Changes: make([]observe.Changes, len(r.query.filters))}
	for i := range news.Changes {
		news.Changes[i].Items = map[types.NamespacedName]*observe.Item{}
	}
	for _, text := range objects {
		content, err := document.ReadMap("test", []byte(text))
		if err != nil {
			r.t.Fatal(err)
		}
		object := &kube.Object{Object: content}
		item := &observe.Item{JSON: kube.Encode(content), Secret: check.HoldsSecret(object)}
		if content["gone"] != nil {
			item = nil
		}
		for i, filter := range r.query.filters {
			if filter.Kind.Kind == object.GetKind() {
				news.Changes[i].Items[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = item
			}
		}
	}
	return news
}

func (r *rig) take(news observe.News) string {
	r.t.Helper()
	result, err := r.evaluate(r.t.Context(), news)
	if err != nil {
		result = new(schedule.NotKnown(redact.Public(err)))
	}
	if result != nil && r.schedule.Facts.Answer(r.schedule.Facts.Questions()[0], *result) {
		r.fact = r.schedule.TakeEffects().Report.Facts[r.query.Observer]
		r.reports++
	}
	return describe(r.fact)
}

func (r *rig) see(objects ...string) string {
	r.t.Helper()
	return r.take(r.news(objects...))
}

func (r *rig) expect(want string, objects ...string) {
	r.t.Helper()
	if got := r.see(objects...); got != want {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func describe(fact wire.Fact) string {
	if fact.Unknown != "" || fact.Finding == nil {
		return "unknown: " + fact.Unknown
	}
	var words []string
	if fact.Finding.Confidential {
		words = append(words, "confidential")
	}
	if fact.Finding.Matching {
		words = append(words, "matching")
	}
	for _, o := range fact.Finding.Objects {
		words = append(words, strings.Join(strings.Fields(fmt.Sprintf("%s/%s %s %s %s", o.Kind, o.Name, o.Health, o.Message, o.Object)), " "))
	}
	for _, cluster := range fact.Finding.Clusters {
		words = append(words, cluster.String())
	}
	if fact.Finding.Skipped != "" {
		words = append(words, fact.Finding.Skipped)
	}
	return strings.Join(words, ", ")
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: %s}, data: {value: %q}}", name, value)
}

func gone(name string) string {
	return "{kind: ConfigMap, metadata: {namespace: ns, name: " + name + "}, gone: true}"
}

// secret has the password hunter2.
const secret = "{apiVersion: v1, kind: Secret, metadata: {namespace: ns, name: db, labels: {team: red}}, data: {password: aHVudGVyMg==}}"

func evaluate(body string) string { return "function evaluate(all) " + body + " end" }

func TestScripts(t *testing.T) {
	const (
		events, classifier, management, health = api.KindEventSource, api.KindClassifier, api.KindManagementClassifier, api.KindHealthCheck

		password = "base64Decode(all[1].data.password)"
		notList  = " must be a list of tables, with no gap and no named field"
	)
	a, b := configMap("a", "1"), configMap("b", "2")
	for _, c := range []struct {
		name    string
		kind    api.Kind
		script  string
		objects []string
		want    string
	}{
		{"matches are in the order of selectors and names", events, "", []string{secret, b, a}, "confidential, ConfigMap/a, ConfigMap/b, Secret/db"},
		{"a marked object counts as a Secret", events, "", []string{"{kind: ConfigMap, metadata: {name: a, annotations: {tender.dev/confidential: 'true'}}}"}, "confidential, ConfigMap/a"},
		{"a selection keeps its order", events, "return {resources = {resources[2], all[1]}}", []string{a, b}, "ConfigMap/b, ConfigMap/a"},
		{"a selection of an empty pool", events, "return {resources = {{kind = 'Summary', metadata = {name = 'of-' .. #all}}}}", nil, "Summary/of-0"},
		{"no resources", events, "return {}", []string{a}, ""},
		{"an empty table of resources", events, "return {resources = {}}", []string{a}, ""},
		{"a bare list is no selection", events, "return all", []string{a}, "unknown: Lua script aggregatedSelection: must return a table with the field resources, not a list"},
		{"one object is no list", events, "return {resources = all[1]}", []string{a}, "unknown: Lua script aggregatedSelection: the field resources" + notList},
		{"a list with a gap", events, "return {resources = {[2] = all[1]}}", []string{a}, "unknown: Lua script aggregatedSelection: the field resources" + notList},
		{"a match with no kind", events, "return {resources = {{}}}", nil, "unknown: Lua script aggregatedSelection: resources[1] has no kind"},
		{"no result", events, "return", nil, "unknown: Lua script aggregatedSelection: lua script output is not a lua table"},
		{"an error", events, "error('no luck')", nil, "unknown: Lua script aggregatedSelection, line 1: no luck"},

		{"each selector must pick", classifier, "", []string{a}, ""},
		{"an object of each is named", classifier, "", []string{b, a, secret}, "confidential, matching, ConfigMap/a, Secret/db"},
		{"a script replaces that rule", classifier, "return {matching = #all == 2}", []string{a, b}, "matching, ConfigMap/a"},
		{"a script gets an empty pool", classifier, "return {matching = #resources == 0}", nil, "matching"},
		{"a verdict that is text", classifier, "return {matching = 'yes'}", nil, "unknown: Lua script aggregatedClassification: the field matching must be true or false, not a string"},

		{"clusters are sorted and named once, each with any object that mentions it", management, "local c = {kind = 'SveltosCluster', namespace = 'ns', name = all[1].metadata.name} return {c, {kind = 'Cluster', namespace = 'x', name = 'y'}, c}",
			[]string{a}, "/, ConfigMap/a, Cluster x/y, SveltosCluster ns/a"},
		{"no Secret is said to mention a cluster", management, "return {{kind = 'Cluster', namespace = 'x', name = 'db'}}", []string{secret}, "confidential, Cluster x/db"},
		{"no cluster", management, "return {}", []string{a}, ""},
		{"another kind is skipped", management, "return {{kind = 'Pod', namespace = 'x', name = 'y'}}", nil,
			"skipped 1 of the script's entries: each needs a namespace, a name, and the kind SveltosCluster or Cluster"},
		{"wrapped clusters", management, "return {clusters = {}}", nil, "unknown: Lua script classificationLua: the result" + notList},

		{"entries are sorted", health, "return {resources = {{resource = all[2], status = 'Degraded', message = 'down'}, {resource = all[1], status = 'Healthy'}}}",
			[]string{a, b}, "ConfigMap/a Healthy, ConfigMap/b Degraded down"},
		{"a bare list of entries", health, "return {{resource = all[1], healthStatus = 'Suspended'}}", []string{a}, "ConfigMap/a Suspended"},
		{"an ignored entry", health, "return {resources = {{resource = all[1], ignore = true}}}", []string{a}, ""},
		{"an empty pool is healthy", health, "return {resources = {}}", nil, ""},
		{"a verdict on an empty pool", health, "return {status = 'Degraded', message = 'none'}", nil, "ConfigMap/ Degraded none, Secret/ Degraded none"},
		{"that verdict is only for an empty pool", health, "return {status = 'Degraded'}", []string{a}, ""},
		{"an entry with no resource", health, "return {{status = 'Degraded'}}", []string{a}, "unknown: Lua script evaluateHealth: entry 1 has no resource"},
		{"an unknown status", health, "return {{resource = all[1], status = 'Fine'}}", []string{a},
			`unknown: Lua script evaluateHealth: a status must be Healthy, Progressing, Degraded or Suspended, not "Fine"`},

		{"an error quotes no Secret", events, "error(" + password + ")", []string{secret},
			"unknown: Lua script aggregatedSelection, line 1: (the message is not shown, since it may hold data of a Secret)"},
		{"nor does a status", health, "return {{resource = all[1], status = " + password + "}}", []string{secret},
			`unknown: Lua script evaluateHealth: a status must be Healthy, Progressing, Degraded or Suspended, not "(the message is not shown, since it may hold data of a Secret)"`},
		{"a match is not named after a Secret's value", events, "return {resources = {{kind = 'User', metadata = {name = " + password + "}}}}", []string{secret}, "unknown: " + secretName},
		{"nor after a letter of it", events, "return {resources = {{kind = 'User', metadata = {name = " + password + ":sub(2, 2)}}}}", []string{secret}, "unknown: " + secretName},
		{"an entry hides such a name", health, "all[1].kind = " + password + " return {{resource = all[1], status = 'Degraded'}}", []string{secret}, "confidential, ***/db Degraded"},
		{"a name may come from a Secret's name and labels", events, "local m = all[1].metadata return {resources = {{kind = 'User', metadata = {name = m.name .. '-' .. m.labels.team}}}}",
			[]string{secret}, "confidential, User/db-red"},
		{"a Secret may be picked by its value", events, "if " + password + " == 'hunter' .. 2 then return {resources = {all[1], {kind = 'Alarm'}}} end return {}",
			[]string{secret}, "confidential, Secret/db, Alarm/"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := wire.Query{InBatches: c.kind == health}
			if c.script != "" {
				spec.Script = evaluate(c.script)
			}
			newRig(t, c.kind, spec).expect(c.want, c.objects...)
		})
	}
}

func TestAnObjectComesBackFromAScriptAsItWentIn(t *testing.T) {
	const object = `{"kind":"ConfigMap","metadata":{"creationTimestamp":null,"name":"a"},"spec":{"big":9007199254740993,"list":[],"map":{},"nested":[{"list":[]}],"text":"{{ .x }}"}}`
	newRig(t, api.KindEventSource, wire.Query{Collect: true}).expect("ConfigMap/a "+object, object)
	newRig(t, api.KindEventSource, wire.Query{Collect: true, Script: evaluate("return {resources = all}")}).expect("ConfigMap/a "+object, object)
	newRig(t, api.KindEventSource, wire.Query{Collect: true, Script: evaluate("return {resources = {{kind = 'Made', spec = {}, n = 0/0}}}")}).
		expect("unknown: Lua script aggregatedSelection: cannot encode a number that is not finite")
}

func TestCodeThatNamesManagedFieldsGetsThemAndTheFindingDoesNot(t *testing.T) {
	r := newRig(t, api.KindEventSource, wire.Query{Collect: true, Selectors: []api.ResourceSelector{
		{Version: "v1", Kind: "ConfigMap", EvaluateCEL: []api.CELRule{{Name: "managed", Rule: "has(resource.metadata.managedFields)"}}},
	}})
	if !r.query.filters[0].Bookkeeping {
		t.Error("the watch leaves them out")
	}
	r.expect(`ConfigMap/a {"kind":"ConfigMap","metadata":{"name":"a"}}`, "{kind: ConfigMap, metadata: {name: a, resourceVersion: '1', managedFields: []}}")
}

func TestASelectorsRuleOrScriptPicksAndAnErrorIsNeverAnAbsence(t *testing.T) {
	r := newRig(t, api.KindEventSource, wire.Query{Selectors: []api.ResourceSelector{{
		Version: "v1", Kind: "ConfigMap", Evaluate: evaluate("return {matching = obj.data.value + 0 > 5}"),
		EvaluateCEL: []api.CELRule{{Name: "absent", Rule: "resource.spec.x == 1"}, {Name: "all", Rule: `resource.data.value == "all"`}},
	}}})
	r.expect("ConfigMap/a, ConfigMap/c", configMap("a", "all"), configMap("b", "1"), configMap("c", "9"))
	const fault = ": Lua script evaluate of selector 1, line 1: cannot perform add operation between string and number"
	r.expect("unknown: ConfigMap ns/c"+fault, configMap("c", "many"), configMap("d", "few"))
	r.expect("unknown: ConfigMap ns/d"+fault, configMap("c", "9"))
	r.expect("ConfigMap/a, ConfigMap/c", gone("d"))

	r.scripts.err = renderer.DeathError{Stage: renderer.StageLua}
	if got := r.see(configMap("b", "7")); !strings.HasPrefix(got, "unknown: the process that ran the Lua script has ended") {
		t.Errorf("after a child's death: %s", got)
	}
	r.expect("ConfigMap/a, ConfigMap/b, ConfigMap/c")
}

func TestAListingChangesNothingUntilItIsComplete(t *testing.T) {
	r := newRig(t, api.KindEventSource, wire.Query{})
	r.expect("ConfigMap/a", configMap("a", "1"))
	partial := r.news(configMap("b", "1"))
	partial.Complete, partial.Changes[0].Reset = false, true
	if got := r.take(partial); got != "ConfigMap/a" {
		t.Errorf("in the middle of a listing: %s", got)
	}
	r.expect("ConfigMap/b, ConfigMap/c", configMap("c", "1"))
}

func TestAClassifierKeepsTheObjectThatItHasNamed(t *testing.T) {
	r := newRig(t, api.KindClassifier, wire.Query{Selectors: []api.ResourceSelector{{Version: "v1", Kind: "ConfigMap"}}})
	r.expect("matching, ConfigMap/m", configMap("m", ""), configMap("z", ""))
	r.expect("matching, ConfigMap/m", configMap("a", ""))
	r.evaluation = newEvaluation(r.query, r.fact.Finding)
	r.expect("matching, ConfigMap/m", configMap("a", ""), configMap("m", ""), configMap("z", ""))
	r.expect("matching, ConfigMap/a", gone("m"))
	r.expect("", gone("a"), gone("z"))
}

func TestPastALimitTheLastFindingStays(t *testing.T) {
	r := newRig(t, api.KindEventSource, wire.Query{Collect: true})
	small := r.see(configMap("a", "1"))
	for fault, object := range map[string]string{
		tooLarge:           `{"data":"` + strings.Repeat("x", limits.FindingBytes) + `"}`,
		errTooDeep.Error(): `{"spec":` + strings.Repeat("[", limits.CollectedDepth) + strings.Repeat("]", limits.CollectedDepth) + `}`,
	} {
		news := r.news()
		news.Changes[0].Items[types.NamespacedName{Namespace: "ns", Name: "b"}] = &observe.Item{JSON: []byte(object)}
		if got := r.take(news); got != "unknown: "+fault || len(r.fact.Finding.Objects) != 1 {
			t.Errorf("got %.100s, want %s", got, fault)
		}
		r.expect(small, gone("b"))
	}
}

func TestAScriptRunsUnderTheRenderersLimits(t *testing.T) {
	tight := renderer.DefaultLimits()
	tight.Light.Time, tight.Heavy.Time = 50*time.Millisecond, 100*time.Millisecond
	r := newRig(t, api.KindEventSource, wire.Query{Script: evaluate("while true do end")})
	r.scripts.Pool = renderer.NewPool(tight)
	r.expect("unknown: Lua script aggregatedSelection: used more than the limit of 100ms of processor time", secret)
}

// byValue returns each object that is not healthy, and asks to see those again that are progressing.
var byValue = wire.Query{InBatches: true, Script: evaluate(`
	local entries = {}
	for _, o in ipairs(all) do
		if o.data.value ~= "Healthy" then table.insert(entries, {resource = o, status = o.data.value, reEvaluate = o.data.value == "Progressing"}) end
	end
	return entries`)}

func healthy(count int) (objects []string) {
	for i := range count {
		objects = append(objects, configMap(fmt.Sprint("m", i), "Healthy"))
	}
	return objects
}

func TestAChangeInALargePoolCostsOneObject(t *testing.T) {
	r := newRig(t, api.KindHealthCheck, byValue)
	r.expect("", healthy(limits.BatchObjects+1)...)
	r.scripts.objects = 0
	r.expect("ConfigMap/m7 Progressing", configMap("m7", "Progressing"))
	if !r.asksAgain() {
		t.Error("the script is not to be run again")
	}
	r.timePassed()
	r.expect("ConfigMap/m7 Progressing")
	r.expect("", configMap("m7", "Healthy"))
	if r.scripts.objects != 3 || r.asksAgain() || r.reports != 3 {
		t.Errorf("the script has got %d objects for %d reports, and is to be run again: %v", r.scripts.objects, r.reports, r.asksAgain())
	}
}

func TestAScriptThatComparesObjectsGetsThemAll(t *testing.T) {
	counting := evaluate("return {{resource = all[1], status = 'Healthy', message = #all}}")
	newRig(t, api.KindHealthCheck, wire.Query{Script: counting, InBatches: true}).expect("ConfigMap/m0 Healthy 500", healthy(limits.BatchObjects)...)
	newRig(t, api.KindHealthCheck, wire.Query{Script: counting}).expect("ConfigMap/m0 Healthy 501", healthy(limits.BatchObjects+1)...)
}

func TestAResultDoesNotDependOnTheWayToIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := newRig(t, api.KindHealthCheck, byValue)
	// The pool's size wanders to both sides of the limit of one batch.
	present := healthy(limits.BatchObjects - 2)
	r.see(present...)
	wandering, sides := make([]string, 4), map[bool]bool{}
	for step := range 40 {
		i := random.IntN(len(wandering))
		name := fmt.Sprint("w", i)
		if wandering[i] = gone(name); random.IntN(3) > 0 {
			wandering[i] = configMap(name, []string{"Healthy", "Degraded", "Suspended", "Degraded", "wrong"}[random.IntN(5)])
		}
		got := r.see(wandering[i])
		sides[r.alone == nil] = true
		if step%4 > 0 {
			continue
		}
		all := slices.DeleteFunc(slices.Concat(present, wandering), func(object string) bool { return object == "" })
		if want := newRig(t, api.KindHealthCheck, byValue).see(all...); got != want {
			t.Fatalf("step %d: got %s, and from the start %s", step, got, want)
		}
	}
	if len(sides) != 2 {
		t.Error("the pool has stayed on one side of the limit")
	}
}
