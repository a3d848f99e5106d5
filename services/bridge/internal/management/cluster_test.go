package management

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

var errNoWrites = errors.New("no writes")

// connect serves faults that a real API server does not make on demand. The value that it returns is the cluster's identity.
func connect(t *testing.T, handler http.HandlerFunc) (*Cluster, *atomic.Int32) {
	t.Helper()
	var life atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/api/v1/namespaces/kube-system" {
			handler(w, r)
			return
		}
		fmt.Fprintf(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"uid": "%d"}}`, life.Load())
	}))
	t.Cleanup(server.Close)
	cluster, err := Connect(t.Context(), &rest.Config{Host: server.URL}, func(context.Context) error { return errNoWrites },
		slog.New(slog.DiscardHandler), func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	return cluster, &life
}

func TestAWriteNeedsLeave(t *testing.T) {
	cluster, _ := connect(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a %s", r.Method) })
	if err := cluster.Objects.Resource(Secrets).Delete(t.Context(), "a", metav1.DeleteOptions{}); !errors.Is(err, errNoWrites) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAWholeListOfTheSameClusterCounts(t *testing.T) {
	cluster, life := connect(t, func(w http.ResponseWriter, r *http.Request) {
		next := ""
		if r.URL.Query().Has("continue") {
			http.Error(w, "the second page fails", http.StatusInternalServerError)
			return
		} else if r.URL.Path == "/api/v1/secrets" {
			next = "more"
		}
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "List", "metadata": {"continue": %q}, "items": []}`, next)
	})
	f := listWatch{resource: Secrets, listed: func([]metav1.Object) { t.Error("it was taken for a list") }}
	if err := cluster.listAndWatch(t.Context(), f); err == nil {
		t.Error("half a list is no error")
	}
	life.Add(1)
	f.resource = configMaps
	if err := cluster.follow(t.Context(), f); !errors.Is(err, ErrReplaced) {
		t.Errorf("got %v", err)
	}
	if stands, err := cluster.HomeUnchanged(t.Context(), cluster.home(Secrets.GroupResource(), definition{})); stands || !errors.Is(err, ErrReplaced) {
		t.Errorf("got %t, %v", stands, err)
	}
}

func TestOnlyTheServersWordOnAnObjectMakesItAbsent(t *testing.T) {
	const status = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 404, "reason": "NotFound", "details": {%s}}`
	for body, want := range map[string]bool{fmt.Sprintf(status, `"name": "a"`): true, fmt.Sprintf(status, ""): false, "404 page not found": false} {
		cluster, _ := connect(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, body)
		})
		if _, err := cluster.Objects.Resource(Secrets).Namespace("ns").Get(t.Context(), "a", metav1.GetOptions{}); isObjectNotFound(err, "a") != want {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
