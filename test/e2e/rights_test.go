package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/openapi"
)

// The markers are in the names and the content of each party's objects.
const (
	platformMarker = "platmark"
	shopMarker     = "shopmark"
	rivalMarker    = "rivalmark"
	// secretMarker is the value of a Secret, and kubeconfigMarker the name of one.
	secretMarker     = "correct-horse-battery-staple"
	kubeconfigMarker = "sveltos-kubeconfig"
)

// holder is one of those who try each right.
type holder struct {
	name  string
	role  role
	token string
	// hidden are the markers that it must never be told.
	hidden []string
	// stranger is set for the tenant whose objects the uses do not name.
	stranger bool

	mu   sync.Mutex
	told strings.Builder
}

// company is a fleet with the platform's objects and those of two tenants, shop and rival. Both are given the cluster a.
type company struct {
	*fleet
	spec        *openapi.Contract
	holders     []*holder
	admin, shop *holder
	emptyHome   string
	// variables are those of a use, in pairs, but for the names of the shop's things.
	variables []string
}

func TestEachRoleCanDoWhatItsRowSaysAndNoMore(t *testing.T) {
	co := newCompany(t)
	for _, r := range rights {
		for _, u := range r.uses {
			co.walk(r, u)
		}
	}
	// The markers are in what was asked for, so a leak would have shown.
	co.mentions(co.admin.told.String(), platformMarker, shopMarker, rivalMarker, kubeconfigMarker, "Conflict")
	co.mentions(co.shop.told.String(), shopMarker+"-contest", shopMarker+"-db", "Conflict")
}

// walk has each holder try a use, in each way.
func (co *company) walk(r right, u use) {
	prepare := func() {
		if u.before != nil {
			u.before(co)
		}
	}
	prepare()
	var together sync.WaitGroup
	var inTurn []func()
	for _, h := range co.holders {
		for _, way := range []way{overHTTP, overNATS} {
			may := slices.Contains(r.may, h.role) && (u.only == "" || u.only == way)
			switch {
			case u.route != "" && way == overNATS:
			case h.stranger && u.namesShops() && u.only == "":
				together.Go(func() { co.wantStranger(r, u, h, way) })
			case may && r.changes:
				inTurn = append(inTurn, func() { co.want(u, h, way, done) })
			case may:
				together.Go(func() { co.want(u, h, way, done) })
			default:
				together.Go(func() { co.want(u, h, way, denied) })
			}
		}
	}
	together.Wait()
	for i, try := range inTurn {
		if i > 0 {
			prepare()
		}
		try()
	}
}

var (
	shopsNames  = []string{"$APP", "app", "$HELD", "held", "$NOTE", "note", "$PROMOTION", "web", "$EVENT", "first"}
	unusedNames = []string{"$APP", "zzapp", "$HELD", "zzheld", "$NOTE", "zznote", "$PROMOTION", "zzweb", "$EVENT", "zzfirst"}
)

func (u use) namesShops() bool {
	return strings.NewReplacer(shopsNames...).Replace(u.command+u.input) != u.command+u.input
}

func (u use) String() string {
	return fmt.Sprintf("%s%s%s%s %.100s", u.command, u.question, u.event, u.route, u.input)
}

func (co *company) want(u use, h *holder, way way, want ending) {
	got := co.attempt(u, h, way, shopsNames)
	if want == done && u.fails != "" && got.ending == failed && strings.Contains(got.told, u.fails) {
		return
	}
	if got.ending != want {
		co.t.Errorf("%s, by %s over %s: %s, want %s: %.600s", u, h.name, way, got.ending, want, got.told)
	}
}

var position = regexp.MustCompile(`"position":"[\d.]+"`)

// wantStranger has a tenant try a use that names another's things.
func (co *company) wantStranger(r right, u use, h *holder, way way) {
	got := co.attempt(u, h, way, shopsNames)
	if r.changes || !slices.Contains(r.may, tenant) {
		// A plan answers with the refusal that the change would get.
		if got.ending == done && !strings.Contains(got.told, `"problems"`) {
			co.t.Errorf("%s, by %s over %s: done: %.600s", u, h.name, way, got.told)
		}
		return
	}
	absent := co.attempt(u, h, way, unusedNames)
	absent.told = strings.ReplaceAll(absent.told, "zz", "")
	if got.ending != absent.ending || position.ReplaceAllString(got.told, "") != position.ReplaceAllString(absent.told, "") {
		co.t.Errorf("%s, by %s over %s: %.600v\nbut of what does not exist: %.600v", u, h.name, way, got, absent)
	}
}

// attempt searches all that the holder is told for what is hidden from it.
func (co *company) attempt(u use, h *holder, way way, names []string) (got attempt) {
	fill := co.filler(names)
	c, input := co.callerOf(h, way), fill(u.input)
	switch {
	case u.command != "":
		got = c.command(input, strings.Fields(fill(u.command))...)
	case u.question != "":
		got = c.ask(u.question, input)
	case u.event != "":
		got = c.sendNew(u.event, input)
	default:
		method, path, _ := strings.Cut(fill(u.route), " ")
		got = c.call(method, path, "application/json", input)
	}
	for _, marker := range h.hidden {
		if at := strings.Index(got.told, marker); at >= 0 && !strings.Contains(u.command+u.input, marker) {
			co.t.Errorf("%s, by %s over %s: it is told of %s: %.400s", u, h.name, way, marker, got.told[max(0, at-200):])
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.told.WriteString(got.told)
	return got
}

func (co *company) filler(names []string) func(string) string {
	return strings.NewReplacer(slices.Concat(names, co.variables, []string{"$ID", strings.ToLower(rand.Text())})...).Replace
}

func (co *company) callerOf(h *holder, way way) caller {
	return caller{f: co.fleet, spec: co.spec, token: h.token, way: way, home: co.emptyHome}
}

func newCompany(t *testing.T) *company {
	co := &company{fleet: newFleet(t, "--removal-limit=0"), emptyHome: t.TempDir()}
	co.serve("status") // So each answer is made of two parts.
	rival := co.makeTokens()
	var err error
	co.spec, err = openapi.Fetch(http.DefaultClient, co.server.HTTP, co.admin.token)
	co.must(err)

	a := co.addCluster("a", bare)
	co.run("annotate", "cluster", "a", "note="+platformMarker)
	sink := co.serveHTTP(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	git := co.serveHTTP(http.NotFoundHandler())
	co.variables = []string{
		"$NS", co.ns, "$DIR", t.TempDir(), "$GIT", git.URL + "/fleet.git",
		"$KUBECONFIG", a.kubeconfigFile(), "$QUOTED_KUBECONFIG", fmt.Sprintf("%q", a.kubeconfig()),
	}
	co.deploy(
		source("platmark-addon", configMap("contested", platformMarker)), profile("platmark-addon", a.ref(), policyRefs("platmark-addon")),
		profile("platmark-db", a.ref(), helmCharts(release{name: "platmark-db"})),
		secretSource("platmark-vault", configMap("platmark-vault", secretMarker)),
		document("fleet.cattle.io/v1alpha1", "ClusterGroup", "namespace: default, name: platmark-group", []string{"selector: {}"}),
		document("tender.dev/v1", "WebhookSink", "name: platmark-sink", []string{"url: " + sink.URL, "secretRef: {namespace: default, name: platmark-key}"}),
		"{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: platmark-key}, stringData: {secret: whsec_"+strings.Repeat("A", 32)+", other: "+secretMarker+"}}",
		companyRoles("shop"), companyRoles("rival"))
	// No tenant is given this cluster, though their profiles select it.
	co.apply(sveltosCluster("default", "platmark-b"))

	co.applyAs(rival, tenantAddon("rival", "rivalmark-addon", configMap("rivalmark", rivalMarker)), tenantAddon("rival", "rivalmark-contest", configMap("contested", rivalMarker)))
	co.applyAs(co.shop, tenantAddon("shop", "app", configMap("shopmark", shopMarker)), tenantAddon("shop", "shopmark-contest", configMap("contested", shopMarker)),
		chartProfile(release{name: "shopmark-db"}))
	for profile, state := range map[string]api.State{
		"app": api.StateProvisioned, "shopmark-db": api.StateProvisioned, "rivalmark-addon": api.StateProvisioned,
		"shopmark-contest": api.StateConflict, "rivalmark-contest": api.StateConflict,
	} {
		co.eventually(func() error {
			got := a.summary(profile).State
			return unless(got == state, "%s is %s, want %s", profile, got, state)
		})
	}
	co.bringToGate()
	first := co.callerOf(co.shop, overHTTP).send("first", contract.TypeAnnotate, `{"object": "ClusterProfile/shopmark-contest", "set": {"a": "b"}}`)
	co.must(unless(first.ending == done, "the shop's event: %s", first.told))
	co.run("backup", co.filler(nil)("$DIR/root.backup"))
	return co
}

// makeTokens makes the holders, and returns the rival.
func (co *company) makeTokens() *holder {
	add := func(name string, r role, hidden []string, flags ...string) *holder {
		h := &holder{name: name, role: r, hidden: hidden}
		if flags != nil {
			h.token = strings.TrimSpace(co.run(append([]string{"token", "create", name}, flags...)...))
		}
		co.holders = append(co.holders, h)
		return h
	}
	secrets, platform := []string{secretMarker}, []string{secretMarker, platformMarker, kubeconfigMarker}
	all := slices.Concat(platform, []string{shopMarker, rivalMarker})
	expired := add("expired", nobody, all, "--role=admin", "--expires=1s")
	add("anonymous", nobody, all)
	co.admin = add("platmark-admin", admin, nil, "--role=admin")
	add("viewer", viewer, secrets, "--role=viewer")
	add("reviewer", reviewer, secrets, "--role=reviewer")
	add("granted", granted, secrets, "--role=publisher", "--grant-kinds=ConfigMap,Secret,SveltosCluster", "--grant-namespaces=shop,default", "--grant-labels=tier")
	add("publisher", publisher, secrets, "--role=publisher")
	co.shop = add("shop", tenant, append(platform, rivalMarker), "--tenant=shop/"+co.ns)
	rival := add("rival", tenant, append(platform, shopMarker), "--tenant=rival/"+co.ns)
	rival.stranger = true
	co.eventually(func() error {
		got := co.callerOf(expired, overHTTP).command("", "workers")
		return unless(got.ending == denied, "the token has not expired: %s", got.told)
	})
	return rival
}

// companyRoles lets the tenant of a namespace keep ConfigMaps and releases on the cluster a.
func companyRoles(namespace string) string {
	role := fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {namespace: $NS, name: %s}\n"+
		"rules: [{apiGroups: [''], resources: [configmaps, secrets], verbs: ['*']}]", namespace)
	return join(source("platmark-roles-"+namespace, role), document("lib.projectsveltos.io/v1beta1", "RoleRequest", "name: platmark-"+namespace, []string{
		"serviceAccountNamespace: " + namespace, "serviceAccountName: $NS",
		"clusterSelector: {matchExpressions: [{key: projectsveltos.io/k8s-version, operator: Exists}]}",
		"roleRefs: [{kind: ConfigMap, namespace: default, name: platmark-roles-" + namespace + "}]",
	}))
}

// tenantAddon is an addon whose source is in a tenant's namespace.
func tenantAddon(namespace, name, manifest string) string {
	return strings.ReplaceAll(join(source(name, manifest), profile(name, everywhere, policyRefs(name))), "namespace: default", "namespace: "+namespace)
}

func (co *company) applyAs(h *holder, documents ...string) {
	co.t.Helper()
	co.pipe(join(documents...), "apply", "-f", "-", "--server", co.server.HTTP, "--token", h.token)
}

// sendAs is quicker than a command.
func (co *company) sendAs(h *holder, t contract.Type, data string) attempt {
	return co.callerOf(h, overHTTP).sendNew(t, co.filler(shopsNames)(data))
}

func (co *company) mustSendAs(h *holder, t contract.Type, data string) {
	co.t.Helper()
	sent := co.sendAs(h, t, data)
	co.must(unless(sent.ending == done, "%s by %s: %s", t, h.name, sent.told))
}

func (co *company) putNote() { co.mustSendAs(co.shop, contract.TypeApply, noteJSON) }

// resumeApp is refused if there is no pause.
func (co *company) resumeApp() { co.sendAs(co.admin, contract.TypeResume, ofApp) }

// pauseApp leaves a pause that is the shop's own.
func (co *company) pauseApp() {
	co.resumeApp()
	co.mustSendAs(co.shop, contract.TypePause, ofApp)
}

func (co *company) pauseCluster() {
	co.mustSendAs(co.admin, contract.TypePause, `{"cluster": "SveltosCluster/default/a"}`)
}

func (co *company) makeSpareToken() { co.run("token", "create", "spare", "--role=viewer", "--replace") }

// bringToGate starts a run of the shop's promotion, whose stages have no clusters, and waits until it is at its gate.
func (co *company) bringToGate() {
	co.mustSendAs(co.shop, contract.TypeDelete, `{"apiVersion": "config.projectsveltos.io/v1beta1", "kind": "ClusterPromotion", "metadata": {"name": "web"}}`)
	content := strings.Replace(source("web", configMap("web", shopMarker)), "namespace: default", "namespace: shop", 1)
	co.applyAs(co.shop, content, promotion("policyRefs: [{kind: ConfigMap, namespace: shop, name: web}]", stages(stage("first", manualGate), stage("second"))))
	co.awaitRun("a run at its gate", func(run api.PromotionRunSpec) bool {
		return run.Phase == api.RunProgressing && stageOf(run, "first").Step == api.StageAwaitingApproval
	})
}

// holdRemovals leaves one of the platform's and one of the shop's.
func (co *company) holdRemovals() {
	onA := "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: a}]"
	if !strings.Contains(co.run("approve", "--list"), "platmark-held") {
		co.deploy(addon("platmark-held", "1", onA))
		co.run("delete", "clusterprofile", "platmark-held")
	}
	co.applyAs(co.shop, tenantAddon("shop", "held", configMap("shopmark-held", "1")))
	co.eventually(func() error {
		return missing(co.try("", "get", "clustersummary", "held-sveltos-a", "-o", "json").stdout, `"state": "Provisioned"`, `"status": "True"`)
	})
	co.run("delete", "clusterprofile", "held")
}
