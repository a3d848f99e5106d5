package e2e

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestAHooksVolumeIsAppliedInPlace(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	c.offerVolumes("failed", "default")
	const hook = "helm.sh/hook: 'pre-install,pre-upgrade', revision: '{{ .Release.Revision }}'"
	const onFailure = hook + ", helm.sh/hook-delete-policy: hook-failed"
	f.publish("db", map[string]string{"templates/a.yaml": join(rendering("{{ .Values.value }}"),
		marked(onFailure, claim("failed", "1Gi")), marked(hook, claim("default", "1Gi")), marked(onFailure, job("migrate")))})
	f.deploy(database("db", "value: one"))
	before := []string{c.awaitBound("failed"), c.awaitBound("default")}
	firstRun := c.uid("job", "migrate")

	f.deploy(database("db", "value: two"))
	equal(f, "the claims", []string{c.uid("pvc", "failed"), c.uid("pvc", "default")}, before)
	equal(f, "revision of the hook", c.field("pvc", "failed", ".metadata.annotations.revision"), "2")
	equal(f, "the Job is made again", c.uid("job", "migrate") != firstRun, true)
}

func TestAListCanBeAHook(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	list := func(events string, names ...string) string {
		var items []string
		for _, name := range names {
			items = append(items, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}, data: {value: '{{ .Release.Revision }}'}}")
		}
		return "apiVersion: v1\nkind: List\nmetadata: {name: list, annotations: {helm.sh/hook: '" + events + "'}}\nitems: [" + strings.Join(items, ", ") + "]\n"
	}
	f.publish("db", map[string]string{"templates/a.yaml": join(configMap("own", "{{ .Values.value }}"),
		list("pre-install,pre-upgrade", "before"), list("post-install,post-upgrade", "after", "also"), list("post-install,post-upgrade"))})

	f.deploy(database("db", "value: one"))
	c.want(values{"own": "one", "before": "1", "after": "1", "also": "1"})
	f.deploy(database("db", "value: two"))
	c.want(values{"own": "two", "before": "2", "after": "2", "also": "2"})
}

// addFlakyCluster is addCluster behind a gateway that answers 502 to the requests that fails picks.
func (f *fleet) addFlakyCluster(name string, on plane, fails func(*http.Request) bool) *cluster {
	f.t.Helper()
	return f.addClusterBehind(name, on, func(w http.ResponseWriter, r *http.Request) bool {
		if !fails(r) {
			return false
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
}

// addClusterBehind is addCluster behind a gateway, which passes on the requests that answer has not answered.
func (f *fleet) addClusterBehind(name string, on plane, answer func(http.ResponseWriter, *http.Request) (answered bool)) *cluster {
	f.t.Helper()
	c := f.newCluster(name, on)
	config, err := c.access.REST()
	f.must(err)
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.Address})
	upstream.Transport, err = rest.TransportFor(config)
	f.must(err)
	upstream.FlushInterval = -1
	upstream.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	gateway := f.serveHTTPS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answer(w, r) {
			upstream.ServeHTTP(w, r)
		}
	}))
	// The gateway cannot close while Tender's watches are open.
	f.t.Cleanup(gateway.CloseClientConnections)
	c.access.Address, c.access.Authority, c.access.Credentials = strings.TrimPrefix(gateway.URL, "https://"), []byte(gateway.ca()), clientcmdapi.AuthInfo{}
	c.add()
	return c
}

func TestAnAtomicWaitOutlastsAnErrorOfTheAPIServer(t *testing.T) {
	f := newFleet(t)
	var asked atomic.Int64
	c := f.addFlakyCluster("a", workloads, func(r *http.Request) bool {
		awaits := strings.HasSuffix(r.URL.Path, "/deployments") && r.URL.Query().Has("fieldSelector")
		return awaits && asked.Add(1) == 1
	})
	f.apply(chartProfile(withOptions(release{name: "web", values: "gate: web"}, "wait: true, atomic: true")))
	f.eventually(func() error { return unless(asked.Load() > 1, "the wait has not asked again") })

	c.open("web")
	f.wait()
	c.wantNoDeletes("deployments")
	equal(f, "history", c.history("web"), history{1: "deployed"})
	f.server.Kill()
}

func TestAFailedAtomicInstallRemovesOnlyWhatItMade(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(configMap("adopted", "by hand"))
	refused := release{name: "web", values: "{extra: [adopted], port: 99999}"}
	f.apply(chartProfile(withOptions(refused, "atomic: true, installOptions: {takeOwnership: true}"), "maxConsecutiveFailures: 1"))

	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "maximum number")
	equal(f, "what is there", c.values().names(), []string{"adopted"})
}
