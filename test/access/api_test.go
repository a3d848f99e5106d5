package access

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/nats-io/nats.go"
)

func TestATokenWorksUntilItIsRevokedOrReplaced(t *testing.T) {
	s := newSite(t)
	viewer, publisher := s.token("wall", "viewer"), s.token("ci", granted)
	s.want(s.call(viewer, http.MethodPost, "/api/v1/objects", `{"KIND":"Secret"}`), http.StatusForbidden)
	s.want(s.ask(publisher, "whoami"), http.StatusOK, `"name":"ci"`, `"namespaces":["shop"]`, `"eventsPerSecond":100`)

	s.admin().run("token revoke wall")
	s.want(s.ask(viewer, "whoami"), http.StatusUnauthorized, "revoked")
	s.admin().fail("", "token create ci --role viewer", "--replace")
	renewed := s.token("ci", "viewer --replace")
	s.want(s.ask(publisher, "whoami"), http.StatusUnauthorized)
	s.want(s.ask(renewed, "whoami"), http.StatusOK, `"role":"viewer"`)
	if listed := s.admin().run("token list -o yaml"); strings.Contains(listed+s.server.Log(), renewed) || !strings.Contains(listed, "sha256") {
		t.Errorf("a secret is kept, or its sum is not:\n%s", listed)
	}
}

func TestBadQuestionsAreNamed(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(cluster, "apply -f -")
	for question, want := range map[string]struct {
		status int
		cause  string
	}{
		"objects?knid=Profile":                   {http.StatusBadRequest, "use change, after, kind"},
		"objects?kind=Profile&limit=many":        {http.StatusBadRequest, "not a whole number"},
		"objects?kind=Profile&after=yesterday":   {http.StatusBadRequest, "position"},
		"objects?kind=Profile&kind=Secret":       {http.StatusBadRequest, "more than once"},
		"progress?objects=web":                   {http.StatusBadRequest, "Kind/name"},
		"objects":                                {http.StatusUnprocessableEntity, "kind is required"},
		"objects?kind=Profile&limit=-1":          {http.StatusUnprocessableEntity, "negative"},
		"objects?kind=Profile&continue=x":        {http.StatusUnprocessableEntity, "continue"},
		"objects?kind=Profile&selector=a%20b":    {http.StatusUnprocessableEntity, "label selector"},
		"receipt?id=1":                           {http.StatusUnprocessableEntity, "source and id"},
		"overview?of=SveltosCluster/default/eu1": {http.StatusNotFound, "did you mean"},
	} {
		s.want(s.ask(s.root, question), want.status, want.cause)
	}
	s.want(s.call(s.root, http.MethodPost, "/api/v1/objects", `{"knid":"Profile"}`), http.StatusBadRequest, "knid")
}

func TestPagesSkipAndRepeatNothing(t *testing.T) {
	s := newSite(t)
	var documents []string
	for _, name := range strings.Fields("b c d e f") {
		documents = append(documents, configMap("shop", name, ""))
	}
	s.admin().pipe(strings.Join(documents, "\n---\n"), "apply -f -")
	var page struct {
		Items              []struct{ Metadata struct{ Name string } }
		Total              int
		Continue, Position string
	}
	turn := func(more string) (names string) {
		query := "objects?kind=ConfigMap&limit=2&continue=" + url.QueryEscape(page.Continue) + more
		page.Continue = ""
		s.must(json.Unmarshal([]byte(s.want(s.ask(s.root, query), http.StatusOK).text), &page))
		for _, item := range page.Items {
			names += item.Metadata.Name
		}
		return fmt.Sprint(names, page.Total)
	}
	equal(s, "the first page", turn(""), "bc5")
	s.admin().run("delete cm -n shop b c")
	before := page.Position
	equal(s, "the page after a deletion", turn("&after="+before), "de3")
	equal(s, "the position has moved", page.Position != before, true)
	equal(s, "the last page", turn("")+page.Continue, "f3")
}

func TestTheContractIsValidAndCatchesWhatDiffers(t *testing.T) {
	s := newSite(t)
	document := get(openapi3.NewLoader().LoadFromData([]byte(s.ask(s.root, "openapi.json").text)))(s)
	s.must(document.Validate(t.Context()))

	conn := s.connect(s.root)
	heard := get(conn.SubscribeSync("tender.verdict.*"))(s)
	s.must(conn.Flush())
	s.admin().pipe(cluster+"\n---\n"+secret, "apply -f -")
	s.must(conn.Publish("tender.event.x", []byte("no event")))
	accepted, refused := get(heard.NextMsg(patience))(s), get(heard.NextMsg(patience))(s)
	s.mentions(string(refused.Data), "Malformed")
	s.must(s.contract.Message(accepted))
	s.must(s.contract.Message(refused))

	for wrong, right := range map[string]string{`"effect":"made"`: `"effect":"created"`, `"outcomes"`: `"results"`} {
		changed := &nats.Msg{Subject: accepted.Subject, Header: accepted.Header, Data: []byte(strings.Replace(string(accepted.Data), right, wrong, 1))}
		if s.contract.Message(changed) == nil {
			t.Errorf("the contract takes a verdict with %s", wrong)
		}
	}
}
