package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tenderfleet/tender/test/sandbox"
)

func unitsOf(profile, cluster string) string {
	return "#/units?profile=ClusterProfile/" + profile + "&cluster=SveltosCluster/default/" + cluster
}

func TestFromAFailureToItsCause(t *testing.T) {
	f := newFleet(t)
	p := f.signedIn("")
	f.apply(f.cluster("a", "env: prod"), f.cluster("b", "env: prod"), f.clusterAt(sandbox.FreeAddresses(1)[0], "far", "env: edge"),
		group("production", "env: prod"), failing("base", "env: prod", "no licence"), addon("db", "env: none", "base"), addon("shop", "env: prod", "db"))
	p.see(card("Needs attention"), "2 clusters", "no licence", "Unreachable", "far")
	p.see(card("Groups"), "production", "0 / 2", "2 failed")
	p.see(card("Recent notices"), "no licence")

	p.click(card("Groups") + " a")
	p.want(texts(card("Clusters")+" td:first-child"), "a,b")
	p.click(card("Clusters") + " td a")
	p.see(card("About"), "env=prod", "v1.")
	p.click(card("Profiles") + ` a[title="ClusterProfile/shop"]`)
	p.want(texts(".chain b"), "shop,db,base")
	p.see(".chain li:last-child", "first cause", "no licence")
	p.click(".chain li:last-child a")
	p.see(".unit .error", "no licence")
	p.await(`/Trace ID[0-9a-f]{32}/.test(document.querySelector('.unit .facts').textContent)`)
	p.runShown(card("Commands"))

	f.apply(addon("base", "env: prod"))
	p.want(texts(".heading .badge"), "Provisioned")
	p.want(texts(".unit .timeline b"), "Provisioned,Failed")
	p.see(".unit", "1 of 1 object ready", "ConfigMap testfromafailuretoitscause-a/base")
	p.see(card("Why it is here"), "env=prod", "Needed by db, for shop")
	p.click("h1 a")
	p.want(texts(card("Versions")+" .tag"), "v2,v1")
	p.see(card("Dependencies"), "Needed bydb")
	p.runShown(card("Commands"))
	p.see(".heading", "rolled back to 1")

	p.visit(unitsOf("shop", "far"))
	p.see(card("Why it is not here"), "Not met", "The cluster has env=edge")

	p.do(chromedp.EmulateViewport(360, 700))
	for _, fragment := range []string{"#/", "#/matrix", "#/graph", "#/workers", "#/SveltosCluster/default/a", "#/ClusterGroup/default/production", "#/ClusterProfile/base", unitsOf("shop", "a")} {
		p.eval(`window.former = document.querySelector('main')`)
		p.visit(fragment)
		p.await(`!former.isConnected && document.querySelector('main .card')`)
		p.fits()
	}
}

func TestHoldsAndPausesOfferTheirCommands(t *testing.T) {
	f := newFleet(t, "--removal-limit", "1")
	f.apply(f.cluster("a", "env: prod"), f.cluster("b", "env: prod"), addon("old", "env: prod"))
	p := f.signedIn("")
	p.see("h1", "All 2 clusters are ready")

	f.run("pause", "cluster", "a", "--reason", "new nodes")
	p.see(".banner", "Work is paused", "new nodes", "tender resume")
	p.runShown(".banner")
	p.want(texts(".banner"), "")

	f.run("delete", "clusterprofile", "old")
	p.see(".banner", "Removals from 2 clusters wait for approval", "of old off a, b")
	p.runShown(".banner")
	p.see(card("Profiles"), "No profiles here yet")
}

func TestTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)></pre><script>alert(2)</script> &amp; "quoted"`
	long := strings.Repeat("long", 15) + "." + strings.Repeat("name", 15)
	f := newFleet(t)
	f.apply(f.cluster("a", "env: prod"), bareCluster(long, "constructor: toString"),
		failing("constructor", "env: prod", markup+" \u202egnp.exe "+strings.Repeat("x", 600)))
	p := f.signedIn("")
	p.tolerate("status of 4")
	p.see(card("Needs attention"), markup)
	p.see(card("Recent notices"), "<img")
	f.run("pause", "cluster", long, "--reason", markup)
	p.see(".banner", markup)
	p.fits()

	escaped := strings.NewReplacer("&", "%26", "/", "%2F").Replace(markup)
	for _, c := range [][2]string{
		{unitsOf("constructor", "a"), markup + ` \u202egnp.exe`},
		{"#/SveltosCluster/default/" + long, "constructor=toString"},
		{"#/ClusterProfile/" + escaped, "Not found"},
		{"#/matrix?selector=" + escaped + "&state=" + escaped, "That filter cannot be used"},
		{"#/constructor", "no such page"},
		{"#/units", "Go to the overview"},
		{"#/%E0%A4%A", "no such page"},
		{"#/ClusterProfile/constructer", "Go to constructor"},
	} {
		p.visit(c[0])
		p.see("main", c[1])
		p.want(`document.querySelectorAll('main img, body script').length`, "0")
		p.fits()
	}
	p.click(".refused a")
	p.want(texts("h1"), "constructor")
	p.press("/" + markup[:12])
	p.see("#found", "Nothing has a name like that")

	p.tolerate("TrustedHTML")
	p.want(`(() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } })()`, "TypeError")
}

func TestMatrixFiltersAndPages(t *testing.T) {
	const names = ".grid tbody th a"
	f := newFleet(t)
	documents := []string{f.cluster("good", "env: prod"), f.cluster("sick", "env: prod, sick: 'yes'"), addon("web", "env: prod"), failing("broken", "sick: 'yes'", "no"), group("production", "env: prod")}
	for i := range 110 {
		documents = append(documents, bareCluster(fmt.Sprintf("edge-%03d", i), "env: edge"))
	}
	f.apply(documents...)
	p := f.signedIn("#/matrix")
	p.tolerate("status of 422")
	p.see(".matrix h2", "25 of 112 clusters")
	for _, step := range [][2]string{{"last", "edge-025"}, {"last", "edge-050"}, {"first", "edge-025"}} {
		p.click(".pager a:" + step[0] + "-child")
		p.want(texts(names)+"[0]", step[1])
	}

	p.click("input[name=selector]")
	p.press("env in (prod")
	p.see("main", "That filter cannot be used")
	p.press(",test)")
	p.want(texts(names), "good,sick")
	p.press(kb.Tab + "F")
	p.want(texts(names), "sick")
	const cells = `[...document.querySelectorAll('.cell')].map(cell => cell.title.split('\n')[0])`
	p.want(cells, "broken on sick: Failed,web on sick: Provisioned")

	shared := f.signedIn(p.eval(`location.hash`))
	shared.want(texts(names), "sick")
	shared.want(`[...new FormData(document.querySelector('.filters')).values()].join('|')`, "|env in (prod,test)|Failed||")
	shared.visit("#/matrix?group=ClusterGroup/default/production&profile=ClusterProfile/web&name=oo")
	shared.want(cells, "web on good: Provisioned")
	shared.click(".filters .button")
	shared.see(".matrix h2", "25 of 112 clusters")
	shared.want(`[...new FormData(document.querySelector('.filters')).values()].join('')`, "")
}

func TestKeyboardAlone(t *testing.T) {
	const focused = `document.activeElement.title.split(':')[0]`
	f := newFleet(t)
	f.apply(bareCluster("alpha", "x: 'on', z: 'on'"), bareCluster("beta", "z: 'on'"), bareCluster("gamma", "x: 'on'"), addon("first", "x: 'on'"), addon("second", "z: 'on'"))
	p := f.signedIn("")
	p.press("gm")
	p.see(".grid", "gamma", "second")
	p.press("f" + strings.Repeat(kb.Tab, 7)) // Past four more filters and two profiles.
	p.want(focused, "SveltosCluster/default/alpha")
	p.want(`document.querySelector('.filters input').value`, "")
	p.press(kb.ArrowRight + kb.ArrowDown)
	p.want(focused, "first on gamma")
	p.press(kb.Enter)
	p.want(texts("h1"), "first on gamma")
	p.want(`document.activeElement.localName`, "main")

	p.press("/secnod")
	p.see("#found [aria-selected=true]", "second")
	p.press(kb.Enter)
	p.want(`document.title`, "second · Tender")

	p.press("?")
	p.await(`document.querySelector('dialog').open`)
	p.press(kb.Escape)
	p.await(`!document.querySelector('dialog').open`)
	p.press("gw")
	p.want(`document.title`, "Workers · Tender")
}
