package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestUpdatesLeaveTheReaderAlone(t *testing.T) {
	f := newFleet(t)
	var documents []string
	for i := range 40 {
		documents = append(documents, bareCluster(fmt.Sprintf("edge-%02d", i), "env: edge"))
	}
	f.apply(documents...)
	p := f.signedIn("#/matrix")
	p.do(chromedp.EmulateViewport(1400, 500)) // Low enough for one page of clusters to scroll.
	p.see(".matrix h2", "40 clusters")
	p.eval(`(link => {
		link.focus();
		getSelection().selectAllChildren(link);
		document.querySelector('.grid').scrollTop = 100;
		document.querySelector('input[name=name]').value = 'half typed';
	})(document.querySelector('a[title$="edge-20"]'))`)

	f.apply(bareCluster("edge-95", "env: edge"), bareCluster("edge-19a", "env: edge"), addon("web", "env: edge"))
	p.see(".matrix", "42 clusters", "web")
	p.want(`[document.activeElement.textContent, getSelection(), document.querySelector('.grid').scrollTop >= 100, document.querySelector('input[name=name]').value]`,
		"edge-20,edge-20,true,half typed")
}

// front is a proxy that serves Tender under a path, and fails the questions whose names have a prefix.
type front struct {
	url     string
	failing atomic.Pointer[string]
}

func (f *fleet) newFront() *front {
	target, err := url.Parse(f.server.HTTP)
	f.must(err)
	proxy, fr := httputil.NewSingleHostReverseProxy(target), &front{}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.StripPrefix("/tender", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix := fr.failing.Load(); prefix != nil && strings.HasPrefix(r.URL.Path, "/api/v1/"+*prefix) {
			http.Error(w, "<html>Bad gateway</html>", http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	})))
	f.Cleanup(server.Close)
	fr.url = server.URL + "/tender"
	return fr
}

func TestOutagesBehindAProxy(t *testing.T) {
	f := newFleet(t)
	f.apply(bareCluster("a", "env: edge"), addon("web", "env: edge"))
	front := f.newFront()
	front.failing.Store(new("history"))
	p := f.open(front.url, "#/ClusterProfile/web")
	p.tolerate("status of 502")
	p.signIn(f.viewer)
	p.see(card("Versions"), "cannot be read now")
	p.see(".connection", "Live")
	p.see(card("Clusters"), "aPending")

	front.failing.Store(new(""))
	f.apply(bareCluster("b", "env: edge"))
	p.see(".alerts", "Connection lost", "This page is as of")
	p.see(card("Clusters"), "aPending")

	f.apply(bareCluster("c", "env: edge"))
	front.failing.Store(nil)
	p.want(texts(card("Clusters")+" td:first-child"), "a,b,c")
	p.see(card("Versions"), "v1")
	p.want(texts(".lost"), "")
}

func TestHiddenTabAsksNothing(t *testing.T) {
	f := newFleet(t)
	p := f.signedIn("#/matrix")
	// A headless window is always visible. The page's timers and requests are counted, since with none it cannot go on.
	p.eval(`(() => {
		const {fetch, setTimeout, clearTimeout} = window;
		window.pending = new Set();
		window.setTimeout = (run, delay) => { const id = setTimeout(() => { pending.delete(id); run() }, delay); pending.add(id); return id };
		window.clearTimeout = id => { pending.delete(id); clearTimeout(id) };
		window.fetch = (...args) => { const answer = fetch(...args); pending.add(answer); return answer.finally(() => pending.delete(answer)) };
		window.hide = value => { Object.defineProperty(document, 'hidden', {value, configurable: true}); document.dispatchEvent(new Event('visibilitychange')) };
	})()`)
	f.apply(bareCluster("a", ""))
	p.see(".matrix h2", "1 cluster")
	p.await(`pending.size`)
	p.eval(`hide(true)`)
	p.want(`pending.size`, "0")
	f.apply(bareCluster("b", ""))
	p.want(texts(".matrix h2"), "1 cluster")
	p.eval(`hide(false)`)
	p.see(".matrix h2", "2 clusters")
}
