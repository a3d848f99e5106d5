package dashboard

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is a page in a browser profile of its own. Its test fails if the page logs an error, asks another origin for
// anything, or puts a token in an address.
type tab struct {
	*fleet

	ctx    context.Context
	origin string

	mu                 sync.Mutex
	requests, problems []string
	// tolerated are parts of the console's messages that the test provokes.
	tolerated []string
	// otherOrigins begin the addresses to which a sign-in may take the tab.
	otherOrigins []string
}

func (f *fleet) open(origin, fragment string) *tab {
	f.Helper()
	return f.openIn(suite.browser, origin, fragment, chromedp.WithNewBrowserContext())
}

func (f *fleet) openIn(parent context.Context, origin, fragment string, options ...chromedp.ContextOption) *tab {
	f.Helper()
	ctx, closeTab := chromedp.NewContext(parent, append(options, chromedp.WithNewWindow(true))...)
	p := &tab{fleet: f, ctx: ctx, origin: origin}
	f.must(chromedp.Do(ctx, chromedp.EmulateViewport(1400, 900)))
	var listeners sync.WaitGroup
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	listeners.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != "debug" {
				p.note(&p.problems, message.String())
			}
		}
	})
	listeners.Go(func() {
		for event, err := range requests {
			if err != nil {
				return
			}
			p.note(&p.requests, event.Request.URL+event.Request.URLFragment)
		}
	})
	f.Cleanup(func() {
		closeTab()
		listeners.Wait()
		p.audit()
	})
	p.do(chromedp.Navigate(origin + "/" + fragment))
	return p
}

func (p *tab) note(list *[]string, entry string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, entry)
}

func (p *tab) audit() {
	for _, problem := range p.problems {
		if !slices.ContainsFunc(p.tolerated, func(part string) bool { return strings.Contains(problem, part) }) {
			p.Errorf("the console says: %s", problem)
		}
	}
	if len(p.requests) == 0 {
		p.Error("no request was seen")
	}
	for _, address := range p.requests {
		known := slices.ContainsFunc(append(p.otherOrigins, p.origin+"/"), func(origin string) bool { return strings.HasPrefix(address, origin) })
		if !known || strings.Contains(address, p.viewer) || strings.Contains(address, "_session-") {
			p.Errorf("the page asked for %s", address)
		}
	}
}

func (p *tab) tolerate(parts ...string) { p.tolerated = append(p.tolerated, parts...) }

// signedIn opens a page and signs in as the viewer.
func (f *fleet) signedIn(fragment string) *tab {
	f.Helper()
	p := f.open(f.server.HTTP, fragment)
	p.signIn(f.viewer)
	p.see(".connection", "Live")
	return p
}

func (p *tab) signIn(token string) {
	p.Helper()
	p.await(`document.activeElement.id === 'token'`)
	p.eval(fmt.Sprintf(`document.execCommand('insertText', false, %q)`, token))
	p.press(kb.Enter)
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, *patience)
	defer cancel()
	p.must(chromedp.Do(ctx, actions...))
}

// press sends a key's text with its keydown, as a keyboard does. chromedp sends it apart, where preventDefault cannot stop it.
func (p *tab) press(keys string) {
	p.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		if events[1].Type == kb.KeyChar {
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event)
			p.must(err)
		}
	}
}

// click aims again if an update has moved or replaced its target on the way. The page does not hear of a click that misses.
func (p *tab) click(selector string) {
	p.Helper()
	const aim = `(() => {
		window.missed = true;
		window.aiming = new AbortController();
		addEventListener('click', event => {
			if (event.target.closest(%q)) {
				missed = false;
			} else if (missed) {
				event.preventDefault();
				event.stopPropagation();
			}
		}, {capture: true, signal: aiming.signal});
	})()`
	ctx, cancel := context.WithTimeout(p.ctx, *patience)
	defer cancel()
	for {
		p.await(fmt.Sprintf(`document.querySelector(%q)`, selector))
		p.eval(fmt.Sprintf(aim, selector))
		err := chromedp.Do(ctx, chromedp.Click(chromedp.CSS(selector)))
		if p.eval(`(window.aiming?.abort(), window.missed)`) != "true" {
			return
		} else if ctx.Err() != nil {
			p.Fatalf("no click has reached %s: %v", selector, err)
		}
	}
}

func (p *tab) visit(fragment string) { p.Helper(); p.eval(fmt.Sprintf(`location.hash = %q`, fragment)) }

// eval returns the value of an expression, as a string.
func (p *tab) eval(expression string) string {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, *patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string](`(async () => String(await (`+expression+`)))()`, chromedp.EvalAwaitPromise))
	p.must(err)
	return value
}

func (p *tab) until(expression string, good func(string) bool, wanted string) {
	p.Helper()
	for deadline := time.Now().Add(*patience); ; time.Sleep(25 * time.Millisecond) {
		got := p.eval(expression)
		if good(got) {
			return
		} else if time.Now().After(deadline) {
			p.Fatalf("%s\nis %q, want %q. The page at %s says:\n%s", expression, got, wanted, p.eval(`location.hash`), p.eval(`document.body.innerText`))
		}
	}
}

// want waits for an expression to have a value.
func (p *tab) want(expression, value string) {
	p.Helper()
	p.until(expression, func(got string) bool { return got == value }, value)
}

func (p *tab) await(condition string) { p.Helper(); p.want(`Boolean(`+condition+`)`, "true") }

// texts is an expression for the text of all that a selector finds, with commas between.
func texts(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent)`, selector)
}

// see waits until what a selector finds has all the parts.
func (p *tab) see(selector string, parts ...string) {
	p.Helper()
	p.until(texts(selector), func(got string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got, part) })
	}, strings.Join(parts, " … "))
}

// card is the selector of the section with a title.
func card(title string) string { return fmt.Sprintf(`section[aria-label=%q]`, title) }

// prefer sets the system's theme.
func (p *tab) prefer(theme string) {
	p.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
	p.must(err)
}

// fits fails if the page is wider than its window.
func (p *tab) fits() {
	p.Helper()
	p.want(`document.documentElement.scrollWidth - document.documentElement.clientWidth`, "0")
}

// runShown runs the first command that a part of the page offers, in a shell.
func (p *tab) runShown(selector string) string {
	p.Helper()
	line := p.eval(texts(selector+" .command code") + "[0]")
	cmd := exec.CommandContext(p.Context(), "/bin/sh", "-c", `tender() { "$0" "$@"; }; `+line, suite.binary)
	cmd.Env = p.tender.Command(p.Context()).Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}
