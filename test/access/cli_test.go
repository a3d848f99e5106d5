package access

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

func TestTheCommandLineWorksWithEachRole(t *testing.T) {
	for name, as := range map[string]func(*site, string) user{"HTTP": (*site).overHTTP, "NATS": (*site).overNATS} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			admin := as(s, s.token("ops", "admin"))
			ci := as(s, strings.TrimSpace(admin.run("token create ci --role "+granted)))
			viewer := as(s, admin.run("token create wall --role viewer"))
			var large []string
			for i := range 3 {
				large = append(large, configMap("shop", fmt.Sprint("large", i), strings.Repeat("x", 700<<10)))
			}

			s.mentions(admin.pipe(strings.Join(append(large, secret), "\n---\n"), "apply -f - --wait"), "secret/db created", "Done")
			s.mentions(admin.run("get secrets -A"), "db")
			s.mentions(admin.run("token list"), "ci", "ConfigMap,Profile")
			admin.fail("", "delete cm nothing", "not found")

			s.mentions(ci.pipe(configMap("shop", "a", "1"), "apply -f - --wait"), "configmap/a created", "Done")
			s.mentions(ci.run("label cm a -n shop team=x"), "configmap/a")
			s.mentions(ci.pipe(configMap("shop", "b", "1"), "apply -f - --prune -l team=x"), "configmap/a pruned")
			ci.fail(secret, "apply -f -", "outside the kinds and namespaces")
			if name == "NATS" {
				ci.fail(strings.Join(large, "\n---\n"), "apply -f -", "--server")
			}

			equal(s, "a listing of several messages", len(viewer.run("get cm -A -o json")) > 2100<<10, true)
			s.mentions(viewer.run("wait"), "Done")
			s.mentions(admin.run("token revoke wall"), "token/wall deleted")
			viewer.fail("", "wait", map[string]string{"HTTP": "revoked", "NATS": "Authorization Violation"}[name])
		})
	}
}

func TestAWrongServerIsNamed(t *testing.T) {
	s := newSite(t)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	ci := s.elsewhere("TENDER_TOKEN=" + s.root)
	ci.fail("", "wait --server "+other.URL, "not as a gateway")
	ci.fail("", "wait --server "+strings.Replace(s.server.HTTP, "http", "https", 1), "has no TLS")
	ci.fail("", "wait --server "+strings.TrimPrefix(s.server.HTTP, "http://"), "such as https://")
	s.elsewhere().fail("", "wait --server "+s.server.HTTP, "TENDER_TOKEN")
	ci.run("wait --server " + s.server.HTTP + "/")
	s.elsewhere("TENDER_SERVER=" + other.URL).run("wait --home " + s.tender.Home())
}

func TestAChangeWhoseAnswerIsLostIsMadeOnce(t *testing.T) {
	s := newSite(t)
	var lost atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(get(url.Parse(s.server.HTTP))(s))
	front := httptest.NewServer(http.StripPrefix("/tender", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lost.CompareAndSwap(false, true) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})))
	defer front.Close()
	s.mentions(s.overHTTP(s.root).pipe(configMap("shop", "a", "1"), "apply -f - --server "+front.URL+"/tender"), "configmap/a created")
	front.Close()
	s.overHTTP(s.root).fail(secret, "apply -f - --server "+front.URL, "connection refused")
}

func TestExamples(t *testing.T) {
	s := newSite(t)
	token := s.token("ci", "publisher --grant-kinds ConfigMap --grant-labels tier --grant-namespaces shop,default")
	natsCLI := get(get(tools.Open())(s).Path(t.Context(), tools.NATSClient))(s)
	try := func(command ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = "../../examples/publish"
		cmd.Env = append(os.Environ(), "TENDER_SERVER="+s.server.HTTP, "TENDER_TOKEN="+token, "NATS_URL="+s.server.NATS, "NATS_USER=token-ci",
			"NATS_PASSWORD="+token, "NATS_CONTEXT=", "PATH="+filepath.Dir(natsCLI)+string(os.PathListSeparator)+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w\n%s", command, err, out)
		}
		return string(out), err
	}
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "objects.yaml")
		s.must(os.WriteFile(path, []byte(content), 0o600))
		return path
	}

	get(try("./curl.sh", file(configMap("shop", "a", "curl")), "1"))(s)
	equal(s, "the value", s.value("a"), "curl")
	if out, err := try("./curl.sh", file(secret), "2"); err == nil || !strings.Contains(out, "Forbidden") {
		t.Errorf("a refusal passes: %s", out)
	}
	s.mentions(get(try("go", "run", "./client", file(configMap("shop", "a", "go")), "3"))(s), "Done")
	equal(s, "the value", s.value("a"), "go")
	s.mentions(get(try("go", "run", "./sdk", "acme"))(s), "stored")
	s.want(s.ask(token, "receipt?source=/signup&id=created-acme&wait=80"), http.StatusOK, "com.example.tenant.created")

	s.admin().pipe(cluster, "apply -f -")
	s.mentions(get(try("./nats.sh", "eu", "4"))(s), "TENDER_EVENTS", `"state":"Accepted"`)
	s.mentions(s.admin().run("get clusters -l tier=gold"), "eu")
}
