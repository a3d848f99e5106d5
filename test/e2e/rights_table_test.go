package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// role is a column of the table.
type role string

const (
	admin     role = "admin"
	viewer    role = "viewer"
	reviewer  role = "reviewer"
	granted   role = "publisher with a grant"
	publisher role = "publisher"
	tenant    role = "tenant"
	// nobody has no token, or one that has expired.
	nobody role = "no valid token"
)

var (
	roles   = []role{admin, viewer, reviewer, granted, publisher, tenant, nobody}
	admins  = []role{admin}
	readers = []role{admin, viewer, reviewer}
)

// right is a row of the table in docs/security.md.
type right struct {
	what string
	may  []role
	// changes says that the uses change something, so that only one caller at a time may succeed.
	changes bool
	// whole says that a tenant has the right as the others do, and not just for its own objects.
	whole bool
	uses  []use
}

// use is one way to use a right. Exactly one of command, question, event and route is set.
//
// In any text, $APP, $HELD, $NOTE, $PROMOTION and $EVENT name things of the tenant shop's. Another tenant must then fail to change
// them, and must be answered as if they did not exist. $ID is new for each attempt.
type use struct {
	command, question string
	event             contract.Type
	// route is a method and a path.
	route string
	// shown is the use in the manual, if its name alone would mislead.
	shown string
	// input is a command's standard input, a question's query or an event's data.
	input string
	// before, if set, makes the state that the use needs.
	before func(*company)
	// fails is what a caller with the right is told, if the use cannot succeed here.
	fails string
	// only is set if the other way is closed to all.
	only way
}

const (
	appOnA     = `{"profile": "ClusterProfile/$APP", "cluster": "SveltosCluster/default/a"}`
	ofApp      = `{"profile": "ClusterProfile/$APP"}`
	shopLabels = `"labels": {"` + api.LabelTenantNamespace + `": "shop", "` + api.LabelTenantName + `": "$NS"}`
	noteJSON   = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "$NOTE", ` + shopLabels + `}, "data": {"id": "$ID"}}`
	noteEdit   = `{"object": "ConfigMap/shop/$NOTE", "set": {"id": "$ID"}, "overwrite": true}`
	// appChange would have the shop's profile want an object of the platform's.
	appChange = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "$APP", ` + shopLabels + `}, "data": {"content.yaml": ` +
		`"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: contested}}"}}`
)

// rights says who can do what. To add a command, a question, a type of event or a route, add a use to the row whose roles it
// has, or add a row. TestTheManualHasTheTableOfRights then prints the table for docs/security.md.
var rights = []right{
	{what: "Read objects and status", may: append(readers, tenant), uses: slices.Concat(listsOf(true), []use{
		{command: "get clusterprofiles,clusters,units,configmaps -A -o yaml"},
		{command: "get clusterprofile $APP"},
		{command: "get releases"},
		{command: "status"},
		{command: "status profile $APP"},
		{command: "explain $APP a -o wide"},
		{command: "graph"},
		{command: "wait --timeout=0", fails: "Conflict"},
		{question: "objects", input: `{"kind": "ClusterSummary", "limit": 1}`},
		{question: "objects", input: `{"kind": "ClusterProfile", "name": "$APP"}`},
		{question: "names", input: `{"kinds": ["ClusterProfile", "SveltosCluster", "ClusterGroup", "ConfigMap", "RoleRequest"], "name": "mark"}`},
		{question: "overview", input: `{}`},
		{question: "overview", input: `{"of": "SveltosCluster/default/a"}`},
		{question: "overview", input: `{"of": "ClusterProfile/$APP"}`},
		{question: "overview", input: `{"of": "ClusterProfile/platmarx"}`, fails: "not found"},
		{question: "matrix", input: `{"limit": 1}`},
		{question: "matrix", input: ofApp},
		{question: "graph", input: `{"cluster": "SveltosCluster/default/a"}`},
		{question: "explanation", input: appOnA},
		{question: "releases", input: `{}`},
		{question: "clusterreleases", input: `{}`},
		{question: "progress", input: `{}`},
		{question: "progress", input: `{"objects": ["ClusterProfile/$APP"]}`},
	})},
	{what: "Read versions, and held removals", may: append(readers, tenant), uses: []use{
		{command: "history $APP --show 1"},
		{question: "history", input: ofApp},
		{question: "historydiff", input: ofApp},
		{question: "promotiondiff", input: `{"promotion": "$PROMOTION", "to": 1}`},
		{command: "approve --list", shown: "approve --list", before: (*company).holdRemovals},
		{question: "removals", input: `{}`},
	}},
	{what: "Read notices, workers and health checks", may: readers, uses: []use{
		{command: "events"},
		{command: "workers"},
		{command: "get resources"},
		{question: "notices", input: `{}`},
		{question: "workers", input: `{}`},
		{question: "resources", input: `{}`},
	}},
	{what: "Read Secrets, tokens, sinks, the audit trail, and [what may quote a Secret](#secret-values)", may: admins, uses: slices.Concat(listsOf(false), []use{
		{command: "get secrets -A", shown: "get secrets"},
		{command: "token list"},
		{command: "explain $APP a --reveal", shown: "explain --reveal"},
		{command: "audit"},
		{question: "audit", input: `{}`},
		{question: "secrets", input: `{}`},
		{question: "withheld", input: appOnA},
		{question: "withheldresources", input: `{}`},
	})},
	{what: "Plan a change", may: []role{admin, reviewer, tenant}, changes: true, uses: []use{
		{command: "plan -f -", input: appChange, fails: "would fail on 1"},
		{question: "plan", input: fmt.Sprintf(`{"diffs": true, "data": %q}`, appChange)},
	}},
	{what: "Change objects", may: []role{admin, granted, tenant}, changes: true, uses: []use{
		{command: "apply -f - --wait", input: noteJSON},
		{command: "label configmap $NOTE -n shop --overwrite id=$ID"},
		{command: "annotate configmap $NOTE -n shop --overwrite id=$ID"},
		{command: "delete configmap $NOTE -n shop", before: (*company).putNote},
		{event: contract.TypeApply, input: noteJSON},
		{event: contract.TypeLabel, input: noteEdit},
		{event: contract.TypeAnnotate, input: noteEdit},
		{event: contract.TypeDelete, input: noteJSON, before: (*company).putNote},
	}},
	{what: "Register and label clusters", may: []role{admin, granted}, changes: true, uses: []use{
		{command: "cluster add a --kubeconfig $KUBECONFIG"},
		{event: contract.TypeClusterRegister, input: `{"name": "a", "kubeconfig": $QUOTED_KUBECONFIG}`},
		{event: contract.TypeClusterLabel, input: `{"name": "a", "set": {"tier": "gold"}}`},
	}},
	{what: "Send other systems' events, for triggers", may: []role{admin, granted, publisher, tenant}, changes: true, uses: []use{
		{event: "com.example.ordered", input: `{}`},
	}},
	{what: "Learn what became of one's events", may: []role{admin, granted, publisher, tenant}, uses: []use{
		{question: "receipt", input: `{"source": "` + callersSource + `", "id": "$EVENT"}`},
	}},
	{what: "Steer a profile or a promotion", may: []role{admin, tenant}, changes: true, uses: []use{
		{command: "rollback $APP --to 1"},
		{command: "retry $APP"},
		{command: "redeploy $APP"},
		{command: "pause $APP", before: (*company).resumeApp},
		{command: "resume $APP", before: (*company).pauseApp},
		{command: "promote $PROMOTION --yes", before: (*company).bringToGate},
		{command: "abort $PROMOTION", before: (*company).bringToGate},
		{command: "approve $HELD --yes", before: (*company).holdRemovals},
		{event: contract.TypeApprove, input: `{"profile": "ClusterProfile/$HELD"}`, before: (*company).holdRemovals},
		{event: contract.TypeRollback, input: `{"profile": "ClusterProfile/$APP", "to": 1}`},
		{event: contract.TypeRetry, input: ofApp},
		{event: contract.TypeRedeploy, input: ofApp},
		{event: contract.TypePause, input: ofApp, before: (*company).resumeApp},
		{event: contract.TypeResume, input: ofApp, before: (*company).pauseApp},
		{event: contract.TypePromote, input: `{"promotion": "$PROMOTION", "stage": "first", "revision": 999}`, fails: "999"},
		{event: contract.TypeAbort, input: `{"promotion": "$PROMOTION", "revision": 999}`, fails: "999"},
	}},
	{what: "Steer a cluster or the fleet", may: admins, changes: true, uses: []use{
		{command: "pause cluster a", shown: "pause cluster"},
		{command: "resume cluster a", shown: "resume cluster", before: (*company).pauseCluster},
	}},
	{what: "Administer Tender", may: admins, changes: true, uses: []use{
		{command: "token create t$ID --role viewer"},
		{command: "token revoke spare", before: (*company).makeSpareToken},
		{command: "follow sync$ID $GIT", fails: "is stored"},
		{command: "sink test platmark-sink"},
		{question: "sinktest", input: `{"name": "platmark-sink"}`},
		{command: "backup $DIR/$ID.backup", only: overNATS},
		{command: "restore $DIR/root.backup", only: overNATS, fails: "the store is not empty"},
	}},
	{what: "Put a cluster into pull mode, and make [join tokens](#agents)", may: admins, changes: true, uses: []use{
		{command: "cluster add far --pull --print-token", shown: "cluster add --pull"},
		{event: contract.TypeClusterRegister, input: `{"name": "far", "pullMode": true}`},
		{event: contract.TypeClusterRegister, input: `{"name": "far", "join": {"seconds": 60, "sha256": "` + strings.Repeat("a", 64) + `"}}`},
	}},
	{what: "Ask who one is, sign out, and read the contract", may: []role{admin, viewer, reviewer, granted, publisher, tenant}, whole: true, uses: []use{
		{route: "GET /api/v1/whoami"},
		{route: "POST /signin/out", fails: "no session"},
		{route: "GET /api/v1/openapi.json"},
		{route: "GET /api/v1/asyncapi.json"},
	}},
	{what: "Load the dashboard's files, [sign in](sign-in.md), and probe the gateway", may: roles, whole: true, uses: []use{
		{route: "GET /"},
		{route: "GET /signin/providers", shown: "/signin/"},
		{route: "POST /signin/start", shown: "/signin/", input: `{"provider": "none", "return": "page"}`, fails: "no identity provider"},
		{route: "POST /signin/finish", shown: "/signin/", input: `{"provider": "none", "code": "a", "verifier": "b"}`, fails: "no identity provider"},
		{route: "GET /healthz"},
		{route: "GET /readyz"},
		{route: "GET /metrics", fails: "concurrent requests"},
	}},
}

// withoutRights has the commands and routes that ask nothing of a token, each with the reason.
var withoutRights = map[string]string{
	"up": "starts Tender", "run": "starts a service",
	"completion": "offline", "render": "offline", "validate": "offline", "version": "offline",
	"login": "makes a session", "logout": "ends the session in the home",
	"rotate root-token": "works on the files of a home", "rotate store-key": "works on the files of a home",
	"agent": "logs in with a join token or its key", "link.Path": "admits only agents",
	"issuer.CallbackPath":       "sends a browser on",
	"preflight":                 "reads a management cluster with a kubeconfig",
	"/hooks/{namespace}/{name}": "takes a Git host's signature",
	"/api/":                     "has only the answer 404",
	"/api/v1/":                  "each question is a use",
	"/events":                   "each type of event is a use",
}

// listsOf asks for each kind that viewers may read, or for each other.
func listsOf(viewable bool) (uses []use) {
	for _, kind := range api.KindsWhere(func(row api.KindInfo) bool { return row.Viewable == viewable }) {
		list := use{question: "objects", input: fmt.Sprintf(`{"kind": %q}`, kind)}
		if !viewable {
			list.shown, list.only = "secrets", overHTTP // On NATS an admin asks for secrets.
		}
		uses = append(uses, list)
	}
	return uses
}

// commandNames lists those of the reference, which a test holds equal to the command line's.
func commandNames(t *testing.T) []string {
	return matchesIn(t, "../../docs/cli.md", `(?m)^## tender (.+)$`)
}

// matchesIn returns the first group of each match, in the files of a glob.
func matchesIn(t *testing.T, glob, pattern string) (found []string) {
	t.Helper()
	paths, _ := filepath.Glob(glob) // With a bad glob nothing is found.
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			found = append(found, match[1])
		}
	}
	if found == nil {
		t.Fatalf("nothing in %s matches %s", glob, pattern)
	}
	return found
}

// subject is what a use covers: a command's name, a question's, a type of event or a path.
func (u use) subject(commands []string) string {
	switch {
	case u.question != "":
		return "the question " + u.question
	case u.event != "":
		return string(u.event)
	case u.route != "":
		return strings.Fields(u.route)[1]
	}
	longest := ""
	for _, name := range commands {
		if strings.HasPrefix(u.command+" ", name+" ") && len(name) > len(longest) {
			longest = name
		}
	}
	return longest
}

func TestEachCommandQuestionEventAndRouteHasARight(t *testing.T) {
	commands := commandNames(t)
	all := slices.Concat(commands, matchesIn(t, "../../services/gateway/*.go", `\.Handle(?:Func)?\("?([^",+]+)`))
	for _, question := range contract.Questions() {
		all = append(all, use{question: question.Name}.subject(nil))
	}
	for _, event := range contract.Events() {
		all = append(all, string(event.Type))
	}
	covered := map[string]bool{}
	for _, r := range rights {
		for _, u := range r.uses {
			covered[u.subject(commands)] = true
		}
	}
	for _, name := range all {
		if !covered[name] && withoutRights[name] == "" {
			t.Errorf("%s has no row; the comment on rights says how to add one", name)
		}
	}
	for name := range withoutRights {
		if !slices.Contains(all, name) {
			t.Errorf("withoutRights names %s, which does not exist", name)
		}
	}
}

func TestTheManualHasTheTableOfRights(t *testing.T) {
	commands := commandNames(t)
	table := "| To | Commands | Questions and routes |"
	for _, column := range roles {
		table += " " + strings.ToUpper(string(column[:1])) + string(column[1:]) + " |"
	}
	table += "\n|---|---|---|" + strings.Repeat("---|", len(roles)) + "\n"
	for _, r := range rights {
		table += r.row(commands)
	}
	page, err := os.ReadFile("../../docs/security.md")
	if err != nil || !strings.Contains(string(page), "\n\n"+table+"\n") {
		t.Errorf("want this table in docs/security.md (%v):\n\n%s", err, table)
	}
}

// row names each command, question and route once.
func (r right) row(commands []string) string {
	var typed, asked []string
	for _, u := range r.uses {
		list, name := &asked, cmp.Or(u.shown, u.question)
		switch {
		case u.command != "":
			list, name = &typed, cmp.Or(u.shown, u.subject(commands))
		case u.event != "":
			name = "/events"
		case u.route != "":
			name = cmp.Or(u.shown, strings.TrimPrefix(u.subject(nil), "/api/v1/"))
		}
		if name = "`" + name + "`"; !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
	cells := []string{r.what, strings.Join(typed, ", "), strings.Join(asked, ", ")}
	for _, column := range roles {
		switch {
		case !slices.Contains(r.may, column):
			cells = append(cells, "")
		case column == tenant && !r.whole:
			cells = append(cells, "its own")
		default:
			cells = append(cells, "yes")
		}
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
