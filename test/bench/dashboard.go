package main

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
)

const pagePatience = time.Minute

// awaitPage is a function for the browser. It gives the time at which a frame has been drawn with the text in the part.
const awaitPage = `async (part, text) => {
	const frame = () => new Promise(requestAnimationFrame);
	while (!document.querySelector(part)?.textContent.includes(text)) await frame();
	await frame();
	await new Promise(resolve => setTimeout(resolve));
	return performance.now();
}`

// pages times the dashboard in a browser: each page from the click on its link, and the first from a reload.
func (r *statusRig) pages(tab context.Context) (questions []timedQuestion, err error) {
	inPage := func(script string, first ...chromedp.Action[chromedp.Void]) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(tab, pagePatience)
		defer cancel()
		if err := chromedp.Do(ctx, first...); err != nil {
			return 0, err
		}
		ms, err := chromedp.Run(ctx, chromedp.Evaluate[float64]("(async shown => {"+script+"})("+awaitPage+")", chromedp.EvalAwaitPromise))
		return time.Duration(ms * float64(time.Millisecond)), err
	}
	signIn := fmt.Sprintf(`await shown('form', 'Sign in'); token.value = %q; token.form.requestSubmit(); return shown('nav', 'Overview')`, r.token)
	if _, err := inPage(signIn, chromedp.EmulateViewport(1400, 900), chromedp.Navigate(r.gateway.HTTP)); err != nil {
		return nil, fmt.Errorf("sign in to the dashboard: %w", err)
	}
	const cluster, profile = "SveltosCluster/fleet/edge-00047", "ClusterProfile/addon-07"
	for _, page := range []struct{ name, path, part, text string }{
		{"matrix", "matrix", ".grid", "edge-00024"},
		{"matrix, filtered", "matrix?selector=env=bench&state=Failed", ".grid", "edge-00047"},
		{"graph", "graph", "main", "addon-49"},
		{"releases", "releases", ".releases", "addon-49"},
		{"group", "ClusterGroup/fleet/all", "[aria-label=Clusters]", "edge-00019"},
		{"profile", profile, "[aria-label=Clusters]", "edge-00019"},
		{"cluster", cluster, ".findings", "the quota of edge-00047"},
		{"unit", "units?profile=" + profile + "&cluster=" + cluster, ".unit", "the quota of edge-00047"},
		{"workers", "workers", "main", "Backlog"},
		{"overview", "", ".findings", "the quota of"},
	} {
		script := fmt.Sprintf(`location.hash = '#/nowhere'; const began = await shown('main', 'no such page');
			location.hash = %q; return await shown(%q, %q) - began`, "#/"+page.path, page.part, page.text)
		questions = append(questions, timedQuestion{"Page: " + page.name, func() (time.Duration, error) { return inPage(script) }})
	}
	return append(questions, timedQuestion{"Page: overview, reloaded", func() (time.Duration, error) {
		return inPage(`return shown('.findings', 'the quota of')`, chromedp.Reload())
	}}), nil
}
