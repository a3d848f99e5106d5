package dashboard

import (
	"testing"

	"github.com/chromedp/chromedp"
)

const storedValues = `Object.values({...localStorage}).concat(Object.values({...sessionStorage})).length`

func TestSignIn(t *testing.T) {
	f := newFleet(t)
	p := f.open(f.server.HTTP, "#/workers")
	p.tolerate("status of 401")
	for token, complaint := range map[string]string{
		"wrong":     "does not know this token",
		"naïve one": "not a token",
		f.run("token", "create", "ci", "--role", "publisher"): "cannot read",
	} {
		p.signIn(token)
		p.see("#problem", complaint)
	}
	p.want(storedValues, "0")

	p.signIn("  " + f.run("token", "create", "reviewer", "--role", "reviewer") + " ")
	p.see("h1", "1 worker in 1 shard")
	p.want(`localStorage.length`, "0")
	p.do(chromedp.Reload())
	p.see("h1", "1 worker")

	other := f.openIn(p.ctx, f.server.HTTP, "")
	other.see("main", "No clusters yet", "tender cluster add")
	other.click("#sign-out")
	for _, each := range []*tab{other, p} {
		each.see("h1", "Sign in")
		each.want(storedValues, "0")
	}

	p.eval(`document.getElementById('remember').checked = true`)
	p.signIn(f.viewer)
	p.want(`localStorage.length`, "1")
	other.tolerate("status of 401")
	f.run("token", "revoke", "viewer")
	p.see("#problem", "no longer accepted")
	p.want(storedValues, "0")
	p.want(`location.hash`, "#/workers")
}

func TestThemes(t *testing.T) {
	p := newFleet(t).signedIn("")
	const light, dark, background = "rgb(245, 246, 249)", "rgb(13, 16, 23)", `getComputedStyle(document.body).backgroundColor`
	p.prefer("dark")
	p.want(background, dark)
	p.prefer("light")
	p.want(background, light)

	p.click("#theme")
	p.want(background, dark)
	p.do(chromedp.Reload())
	p.see(".connection", "Live")
	p.want(background, dark)

	p.press("t")
	p.want(background, light)
	p.prefer("dark")
	p.want(background, dark)
}
