package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

const siteSize = 16

// freezer leads the clusters of a site, each under a path of its name, to one API server. While it is frozen, it takes
// their requests and answers none.
type freezer struct {
	proxy  *httputil.ReverseProxy
	thawed chan struct{}

	mu sync.Mutex
	// freezesAt, if set, picks the first request that gets no answer.
	freezesAt func(*http.Request) bool
	frozen    bool
	// asked has the clusters with a request that it has held, and true for those where one was more than a probe.
	asked map[string]bool
}

func (z *freezer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cluster, path, _ := strings.Cut(r.URL.Path[1:], "/")
	r.URL.Path = "/" + path
	z.mu.Lock()
	z.frozen = z.frozen || z.freezesAt != nil && z.freezesAt(r)
	frozen := z.frozen
	if frozen {
		z.asked[cluster] = z.asked[cluster] || path != "version" && path != "api/v1/namespaces/kube-system"
	}
	z.mu.Unlock()
	if frozen {
		select {
		case <-z.thawed:
		case <-r.Context().Done():
			return
		}
	}
	z.proxy.ServeHTTP(w, r)
}

func (z *freezer) freezeAt(first func(*http.Request) bool) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.freezesAt = first
}

// held counts the clusters that were asked anything while frozen, and those of them that were given work.
func (z *freezer) held() (asked, working int) {
	z.mu.Lock()
	defer z.mu.Unlock()
	for _, works := range z.asked {
		if works {
			working++
		}
	}
	return len(z.asked), working
}

// addSite registers clusters with the label env=site, which all lead to c's API server.
func (f *fleet) addSite(c *cluster) *freezer {
	config, err := c.access.REST()
	f.must(err)
	z := &freezer{proxy: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.Address}), thawed: make(chan struct{}), asked: map[string]bool{}}
	z.proxy.Transport, err = rest.TransportFor(config)
	f.must(err)
	z.proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := f.serveHTTP(z).URL
	var documents []string
	for i := range siteSize {
		name := fmt.Sprint("site-", i)
		kubeconfig := fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {}}]}", front+"/"+name)
		documents = append(documents,
			document("lib.projectsveltos.io/v1beta1", "SveltosCluster", "name: "+name+", labels: {env: site}", nil),
			fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s-sveltos-kubeconfig}, stringData: {kubeconfig: %q}}", name, kubeconfig))
	}
	f.deploy(documents...)
	return z
}

func TestAFrozenSiteIsGivenNoMoreWorkUntilItAnswers(t *testing.T) {
	for name, first := range map[string]func(*http.Request) bool{
		"before": func(*http.Request) bool { return true },
		"midway": func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/secrets") && r.Method == http.MethodPost
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "--concurrency=2", "--probe-interval=1h")
			healthy, behind := f.addCluster("healthy", bare), f.newCluster("site", spare)
			site := f.addSite(behind)
			site.freezeAt(first)
			// However the test ends, no handler may stay blocked.
			thaw := sync.OnceFunc(func() { close(site.thawed) })
			defer thaw()
			f.apply(profile("site", "clusterSelector: {matchLabels: {env: site}}", helmCharts(release{name: "{{ .Cluster.metadata.name }}"})))

			f.eventually(func() error {
				asked, _ := site.held()
				return unless(asked == siteSize, "%d of the frozen clusters have been asked", asked)
			})
			web := chartProfile(release{name: "web"})
			if name == "midway" {
				// A dry run takes slots too, and is then the first to need the healthy cluster's answer.
				f.mentions(f.try(web, "plan", "-f", "-").String(), "value: default")
			}
			f.deploy(web)
			healthy.want(values{"web": "default"})
			if _, working := site.held(); working > siteSize/2 {
				t.Errorf("%d of %d frozen clusters were given a slot", working, siteSize)
			}

			thaw()
			f.wait()
			equal(f, "releases on the site", len(behind.values()), siteSize)
		})
	}
}
