package access

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/identity"
)

const (
	adminsRule = `{name: admins, claims: {groups: [platform]}, role: admin}`
	shopRule   = `{name: shop, claims: {groups: [shop]}, role: tenant, tenant: {namespace: shop, name: deployer}}`
	staffRule  = `{name: staff, claims: {email: ["*@example.com"]}, role: viewer}`
)

// secondGateway starts one more replica, and returns its address.
func (s *site) secondGateway() string {
	s.Helper()
	return s.keep(s.tender.Serve(s.Context(), "run", "gateway", "--http=127.0.0.1:0")).HTTP
}

// ingress serves some gateways under a path, and gives each request to the next of them.
func (s *site) ingress(gateways ...string) string {
	var turn atomic.Int32
	proxy := httptest.NewServer(http.StripPrefix("/tender", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		gateway, _ := url.Parse(gateways[int(turn.Add(1))%len(gateways)])
		r.SetURL(gateway)
	}}))
	s.Cleanup(proxy.Close)
	return proxy.URL + "/tender"
}

// browse follows redirects as a browser does, and returns the last page.
func (s *site) browse(address string) string {
	s.Helper()
	response, err := http.Get(address)
	s.must(err)
	defer response.Body.Close()
	return string(get(io.ReadAll(response.Body))(s))
}

// login opens the address that the command prints, pastes the last page's last line, and returns all that the command says.
func (u user) login(flags string) string {
	s := u.site
	s.Helper()
	cmd := s.tender.Command(s.Context(), strings.Fields("login "+flags)...)
	cmd.Env = append(append(cmd.Env, u.variables...), "PATH="+s.TempDir()) // It finds no real browser.
	stdin, stdout := get(cmd.StdinPipe())(s), get(cmd.StdoutPipe())(s)
	cmd.Stderr = cmd.Stdout
	s.must(cmd.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if address, isAddress := strings.CutPrefix(lines.Text(), "  http"); isAddress {
			page := strings.Fields(s.browse("http" + address))
			fmt.Fprintf(stdin, " %s\r\n", page[len(page)-1])
		}
	}
	if err := cmd.Wait(); (err == nil) != strings.Contains(said.String(), "Signed in as") {
		s.Errorf("tender login: %v, although it says: %s", err, &said)
	}
	return said.String()
}

// audit gives a line for each entry, from the oldest.
func (s *site) audit(filters string) (lines []string) {
	s.Helper()
	var trail contract.AuditTrail
	s.must(json.Unmarshal([]byte(s.admin().run("audit -o json --limit 0 "+filters)), &trail))
	for _, entry := range trail.Items {
		lines = append([]string{entry.By + " " + string(entry.Action)}, lines...)
	}
	return lines
}

func TestPeopleSignInThroughAnIngressWithTwoGateways(t *testing.T) {
	s, corp := newSite(t), identity.Start(t)
	address := s.ingress(s.server.HTTP, s.secondGateway())
	home := t.TempDir()
	ada, bob := user{s, []string{"TENDER_SERVER=" + address, "TENDER_HOME=" + home}}, s.elsewhere("TENDER_SERVER="+address)
	ada.fail("", "status", "tender login")
	ada.fail("", "login", "no identity provider")
	s.admin().pipe(corp.Documents(address+"/", adminsRule+","+shopRule+","+staffRule), "apply -f -")

	corp.SignIn(identity.Person("ada", "shop", "platform"))
	s.mentions(ada.login(""), "Signed in as corp:ada@example.com (admin, by the rule admins)")
	files := get(filepath.Glob(filepath.Join(home, "*")))(s)
	equal(s, "the files in the home", len(files), 1)
	equal(s, "the mode", get(os.Stat(files[0]))(s).Mode(), 0o600)
	session := strings.TrimSpace(string(get(os.ReadFile(files[0]))(s)))
	ada.fail("", "status --server "+s.server.HTTP, "--server needs a token")
	s.want(s.ask(session, "whoami"), http.StatusOK, `"person":"corp:ada@example.com"`)

	const profile = `{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: web}, spec: {tier: %d}}`
	ada.pipe(fmt.Sprintf(profile, 1), "apply -f -")
	s.overHTTP(session).pipe(fmt.Sprintf(profile, 2), "apply -f -")
	s.overNATS(session).fail(fmt.Sprintf(profile, 3), "apply -f -", "a session works only on the gateway")
	equal(s, "her versions", strings.Count(ada.run("history web"), "corp:ada@example.com"), 2)
	equal(s, "the tokens", s.admin().run("token list -o name"), "")

	// Not even an admin can choose a person's name.
	const forged = `{apiVersion: tender.dev/v1, kind: %s, metadata: {name: x}, spec: {role: admin, sha256: "%064d", signIn: {provider: corp, name: eve}}}`
	ada.fail(fmt.Sprintf(forged, "Token", 0), "apply -f -", "only for a Session")
	ada.fail(fmt.Sprintf(forged, "Session", 0), "apply -f -", "not applied")
	for _, token := range []string{s.root, session} {
		s.want(s.post(token, "", event("forged", "dev.tender.session.open.v1", `{"name":"eve"}`)), http.StatusForbidden, "only a gateway")
	}
	s.admin().fail("", "token create x --role publisher --grant-kinds IdentityProvider", "cannot be granted")

	corp.SignIn(identity.Person("bob", "shop").With("email_verified", false).With("groups", nil))
	s.mentions(bob.login(""), "no rule of the identity provider corp names id-bob", "has not verified the email")
	corp.SignIn(identity.Person("bob", "shop"))
	s.mentions(bob.login("--rule admins"), `no rule called "admins"`)
	s.mentions(bob.login("--no-browser --rule staff"), "(viewer, by the rule staff)")
	bob.fail("", "audit", "only an admin")
	s.mentions(bob.login("--no-browser"), "(tenant shop/deployer, by the rule shop)")
	s.mentions(s.admin().run("get sessions"), "ada@example.com", "bob@example.com")
	equal(s, "the sessions", len(strings.Fields(s.admin().run("get sessions -o name"))), 2)
	bob.pipe(configMap("shop", "a", "1"), "apply -f -")
	s.mentions(bob.run("get cm -n shop a -o yaml"), "serviceaccount-name: deployer")

	s.admin().pipe(corp.Documents(address, adminsRule+","+staffRule), "apply -f -")
	bob.fail("", "status", "the session has ended; sign in again")
	s.mentions(bob.run("logout"), "Signed out")
	ada.run("status")
	s.mentions(ada.run("logout"), "Signed out")
	s.want(s.ask(session, "whoami"), http.StatusUnauthorized, "the session has ended")
	s.mentions(ada.run("logout"), "not signed in")
	const her = "corp:ada@example.com "
	equal(s, "what she did", s.audit("--by ada@example.com"), []string{her + "sign-in", her + "apply", her + "apply", her + "sign-out"})
}

func TestACodeIsOfUseOnlyToItsOwnSignIn(t *testing.T) {
	s, corp := newSite(t), identity.Start(t)
	s.admin().pipe(corp.Documents(s.server.HTTP, adminsRule), "apply -f -")
	begin := func(person identity.Claims) (code, verifier string) {
		corp.SignIn(person)
		var started contract.SignInStarted
		s.must(json.Unmarshal([]byte(s.call("", http.MethodPost, "/signin/start", `{"provider":"corp","return":"page"}`).text), &started))
		page := strings.Fields(s.browse(started.URL))
		return get(url.ParseQuery(page[len(page)-1]))(s).Get("code"), started.Verifier
	}
	finish := func(code, verifier string) reply {
		return s.call("", http.MethodPost, "/signin/finish", fmt.Sprintf(`{"provider":"corp","code":%q,"verifier":%q}`, code, verifier))
	}
	ada := identity.Person("ada", "platform")
	code, verifier := begin(ada)
	otherCode, _ := begin(ada)
	s.want(finish(otherCode, verifier), http.StatusUnauthorized, "does not take the code")
	s.want(finish(code, verifier), http.StatusOK, "ada@example.com")
	s.want(finish(code, verifier), http.StatusUnauthorized, "does not take the code")
	s.want(finish(begin(ada.With("nonce", "another"))), http.StatusUnauthorized, "another sign-in")
	s.want(finish("", ""), http.StatusBadRequest)
	s.want(s.call("", http.MethodPost, "/signin/start", `{"provider":"corp","return":"example.test"}`), http.StatusBadRequest)
	s.want(s.call("", http.MethodPost, "/signin/start", `{"provider":"other","return":"page"}`), http.StatusNotFound)
	s.want(s.call(s.root, http.MethodPost, "/signin/out", ""), http.StatusUnprocessableEntity, "no session")
	for _, path := range []string{"other?code=x&state=corp.page.x", "corp?code=x&state=corp.1@localhost.x", "corp?code=x"} {
		s.mentions(s.browse(s.server.HTTP+"/signin/callback/"+path), "was not begun with this provider")
	}

	documents := corp.Documents(s.server.HTTP, adminsRule)
	s.admin().pipe(strings.Replace(documents, `client-secret: "`, `client-secret: "wrong`, 1), "apply -f -")
	if answer := s.want(finish(begin(ada)), http.StatusServiceUnavailable, "client id or secret"); strings.Contains(answer.text+s.server.Log(), "wrong") {
		s.Errorf("the client's secret is quoted: %s", answer.text)
	}
	s.admin().run("delete secret -n tender corp")
	s.want(finish(begin(ada)), http.StatusServiceUnavailable, "has no key client-secret")
	s.admin().pipe(strings.Replace(documents, corp.Issuer(), corp.Issuer()+"/", 1), "apply -f -")
	s.elsewhere("TENDER_SERVER="+s.server.HTTP).fail("", "login", "has the wrong issuer")
}

func TestJobsPresentIdentityTokens(t *testing.T) {
	s, ci, stranger := newSite(t), identity.Start(t), identity.Start(t)
	s.admin().pipe(`{apiVersion: tender.dev/v1, kind: IdentityProvider, metadata: {name: ci}, spec: {issuer: "`+ci.Issuer()+`", audience: tender, rules: [
		{name: main, claims: {repository: [acme/shop], ref: [refs/heads/main]}, role: publisher, objects: {kinds: [ConfigMap], namespaces: [shop]}},
		{name: pulls, claims: {repository: [acme/*]}, role: reviewer}]}}`, "apply -f -")
	job := identity.Claims{"sub": "repo:acme/shop", "repository": "acme/shop", "ref": "refs/heads/main"}

	ci.SetDown(true)
	second, first := s.secondGateway(), ci.Token(job)
	s.want(s.ask(first, "whoami"), http.StatusServiceUnavailable, "the identity provider ci is down")
	s.overHTTP(first).fail("", "status", "the identity provider ci is down")
	s.elsewhere("TENDER_SERVER="+second, "TENDER_TOKEN="+s.token("stored", "viewer")).run("status")
	ci.SetDown(false)
	s.overHTTP(first).pipe(configMap("shop", "a", "1"), "apply --wait -f -")
	s.overHTTP(first).fail(configMap("other", "a", "1"), "apply -f -", "outside the kinds and namespaces")
	// A gateway that has never reached the provider takes a token that another has taken.
	ci.SetDown(true)
	s.elsewhere("TENDER_SERVER="+second, "TENDER_TOKEN="+first).pipe(configMap("shop", "a", "2"), "apply -f -")
	ci.Rotate()
	s.want(s.ask(ci.Token(job), "whoami"), http.StatusServiceUnavailable, "is down")
	ci.SetDown(false)
	s.want(s.ask(ci.Token(job.With("ref", "refs/pull/1/merge")), "whoami"), http.StatusOK, `"role":"reviewer"`, `"person":"ci:repo:acme/shop"`)

	withdrawn := ci.Token(job)
	ci.Rotate()
	s.want(s.ask(ci.Token(job), "whoami"), http.StatusOK, `"role":"publisher"`)
	parts := strings.Split(first, ".")
	for cause, token := range map[string]string{
		"is for the audience":              ci.Token(job.With("aud", "vault")),
		"takes identity tokens from the":   stranger.Token(job),
		"not signed by a key":              stranger.Token(job.With("iss", ci.Issuer())),
		"that the identity provider ci pu": withdrawn,
		"has expired":                      ci.Token(job.With("exp", time.Now().Add(-time.Minute).Unix())),
		"before the nbf":                   ci.Token(job.With("nbf", time.Now().Add(time.Hour).Unix())),
		`unexpected signature algorithm`:   "eyJhbGciOiJub25lIn0." + parts[1] + ".",
		"cannot be read":                   "ey.not.one",
	} {
		s.want(s.ask(token, "whoami"), http.StatusUnauthorized, cause)
	}
	s.want(s.ask(ci.Token(job.With("repository", "acme-not/shop")), "whoami"), http.StatusForbidden, "no rule")

	traded := s.elsewhere("TENDER_SERVER=" + second)
	s.mentions(traded.run("login --identity-token "+ci.Token(job)), "ci:repo:acme/shop (publisher")
	traded.pipe(configMap("shop", "a", "3"), "apply -f -")
	equal(s, "who applied", s.audit("cm a"), []string{"ci:repo:acme/shop apply", "ci:repo:acme/shop apply", "ci:repo:acme/shop apply"})

	// On a slow machine a brief token ends before it is taken, so each try has a longer one.
	var brief string
	life := time.Second
	s.eventually("a brief token to be taken", func() bool {
		life *= 2
		brief = ci.Token(job.With("sub", "brief").With("exp", time.Now().Add(life).Unix()))
		return s.ask(brief, "whoami").StatusCode == http.StatusOK
	})
	s.eventually("its session to be collected", func() bool { return !strings.Contains(s.ask(s.root, "secrets?kind=Session").text, "brief") })
	s.want(s.ask(brief, "whoami"), http.StatusUnauthorized, "has expired")

	s.admin().run("delete identityprovider ci")
	s.want(s.ask(first, "whoami"), http.StatusUnauthorized, "no identity provider takes")
	traded.fail(configMap("shop", "a", "4"), "apply -f -", "the session has ended")
	equal(s, "the sessions", s.admin().run("get sessions -o name"), "")
}
