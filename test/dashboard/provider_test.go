package dashboard

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tenderfleet/tender/test/identity"
)

// signInAtProvider returns once the browser has been at the provider, and the dashboard is loaded again.
func (p *tab) signInAtProvider(corp *identity.Provider, person identity.Claims) {
	p.Helper()
	corp.SignIn(person)
	p.await(`document.querySelector('.providers button:enabled')`)
	p.eval(`(window.stayed = true, setTimeout(() => document.querySelector('.providers button').click()))`)
	for deadline := time.Now().Add(*patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		// An evaluation fails while one page replaces another.
		if back, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool](`!window.stayed && document.querySelector('main') !== null`)); back {
			return
		}
	}
	p.Fatalf("the browser has not come back: %s", p.eval(`document.body.innerText`))
}

func TestSignInAtAProvider(t *testing.T) {
	f, corp := newFleet(t), identity.Start(t)
	const rule = `{name: platform, claims: {groups: [platform]}, role: viewer}`
	f.apply(corp.Documents(f.server.HTTP, rule))
	ada := identity.Person("ada", "platform")
	p := f.open(f.server.HTTP, "#/workers")
	p.tolerate("status of 401", "status of 403", "status of 503")
	p.otherOrigins = []string{corp.Issuer()}

	corp.SetDown(true)
	p.click(".providers button")
	p.see("#problem", "the identity provider corp is down")
	corp.SetDown(false)
	for complaint, person := range map[string]identity.Claims{
		"expected audience":     ada.With("aud", "another"),
		"a different provider":  ada.With("iss", corp.Issuer()+"/another"),
		"has expired":           ada.With("exp", time.Now().Add(-time.Minute).Unix()),
		"names bob@example.com": identity.Person("bob", "sales"),
	} {
		p.signInAtProvider(corp, person)
		p.see("#problem", complaint)
		p.want(storedValues, "0")
	}

	corp.Rotate()
	p.signInAtProvider(corp, ada)
	p.see("h1", "1 worker")
	p.see(".who", "corp:ada@example.com", "viewer")
	p.want(`location.hash + document.cookie`, "#/workers")
	corp.SetDown(true)
	p.do(chromedp.Reload())
	p.see(".connection", "Live")
	p.click("#sign-out")
	p.see("h1", "Sign in")
	p.want(storedValues, "0")
	if left := f.run("get", "sessions", "-o", "name"); left != "" {
		t.Errorf("after the sign-out there is %s", left)
	}

	corp.SetDown(false)
	p.signInAtProvider(corp, ada)
	p.see(".connection", "Live")
	f.apply(corp.Documents(f.server.HTTP, strings.Replace(rule, "[platform]", "[operations]", 1)))
	p.see("#problem", "Your session has ended")

	// A link with somebody else's code signs nobody in.
	p.visit("#/signed-in?code=x&state=corp.dashboard.x")
	p.do(chromedp.Reload())
	p.see("#problem", "not begun in this tab")

	// The same browser serves `tender login`.
	corp.SignIn(identity.Person("ada", "operations"))
	login := f.tender.Command(t.Context(), "login", "--server", f.server.HTTP)
	login.Env = append(login.Env, "PATH="+t.TempDir())
	said, err := login.StderrPipe()
	f.must(err)
	f.must(login.Start())
	p.otherOrigins = append(p.otherOrigins, "http://127.0.0.1:")
	p.tolerate("status of 400", "ERR_CONNECTION")
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http") {
			p.do(chromedp.Navigate(address))
			p.see("body", "You can close this tab")
		}
	}
	f.must(login.Wait())
	f.run("status", "--server", f.server.HTTP)
}
