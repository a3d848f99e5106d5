package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const (
	someObject = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","generation":9007199254740993,"managedFields":[{"manager":"m",` +
		`"operation":"Apply","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:content":{}}}}]},"data":{"content":"text"},"share":0.5}`
	noObject = `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","message":"configmaps \"a\" not found",` +
		`"reason":"NotFound","details":{"name":"a","kind":"configmaps"},"code":404}`
)

var configMaps = universal[coreV1.WithKind("ConfigMap")]

// answering is a client whose requests go to answer, and no further.
func answering(t testing.TB, answer func(*http.Request) (code int, body string)) *Client {
	t.Helper()
	c := New(func(context.Context) error { return nil }, func() {})
	c.target.Store(&target{base: &url.URL{}, transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		code, body := answer(r)
		header := http.Header{"Content-Type": {"text/plain"}}
		if code == http.StatusTooManyRequests {
			header.Set("Retry-After", "0")
		}
		if strings.HasPrefix(body, "{") {
			header.Set("Content-Type", "application/json")
		}
		return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	})})
	return c
}

func TestGetAndPatchAreThoseOfTheDynamicClient(t *testing.T) {
	widgets := Resource{GroupVersionResource: schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "widgets"}}
	options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, Force: new(true), FieldManager: "a/b", FieldValidation: "Strict"}
	calls := []func(dynamic.ResourceInterface) (*Object, error){
		func(in dynamic.ResourceInterface) (*Object, error) {
			return in.Get(t.Context(), "a", metav1.GetOptions{})
		},
		func(in dynamic.ResourceInterface) (*Object, error) {
			return in.Get(t.Context(), "a:b c?", metav1.GetOptions{ResourceVersion: "0"})
		},
		func(in dynamic.ResourceInterface) (*Object, error) {
			return in.Patch(t.Context(), "a", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		},
		func(in dynamic.ResourceInterface) (*Object, error) {
			return in.Patch(t.Context(), "a", types.ApplyPatchType, []byte(someObject), options, "status")
		},
	}
	for body, code := range map[string]int{
		someObject: 200, noObject: 404, "404 page not found": 404, `{"error":"no route"}`: 404, "bad gateway\n": 502,
		strings.NewReplacer("NotFound", "Forbidden", "404", "403").Replace(noObject): 403,
	} {
		var sent string
		c := answering(t, func(r *http.Request) (int, string) {
			sent = fmt.Sprint(r.Method, r.URL, r.Header)
			if r.Body != nil {
				content, _ := io.ReadAll(r.Body)
				sent += string(content)
			}
			return code, body
		})
		for _, resource := range []Resource{configMaps, widgets} {
			ours := c.In(resource, "space").(direct)
			for _, call := range calls {
				want, wantErr := call(ours.ResourceInterface)
				wantSent := sent
				got, err := call(ours)
				if sent != wantSent || !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) || hasDetails(err) != hasDetails(wantErr) {
					t.Errorf("sent %s\nnot  %s\ngot %v, %v\nnot %v, %v", sent, wantSent, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestAThrottledPatchIsSentAgain(t *testing.T) {
	var bodies []string
	c := answering(t, func(r *http.Request) (int, string) {
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
		if len(bodies) < 3 {
			return http.StatusTooManyRequests, "later"
		}
		return http.StatusOK, someObject
	})
	_, err := c.In(configMaps, "space").Patch(t.Context(), "a", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
	if err != nil || fmt.Sprint(bodies) != "[{} {} {}]" {
		t.Errorf("sent %v, and got %v", bodies, err)
	}
}

func TestGetSendsNothingForABadName(t *testing.T) {
	c := answering(t, func(r *http.Request) (int, string) {
		t.Errorf("sent %s", r.URL)
		return http.StatusOK, someObject
	})
	for _, id := range [][2]string{{"space", ""}, {"space", ".."}, {"space", "a/b"}, {"..", "a"}, {"a/b", "a"}} {
		if _, err := c.In(configMaps, id[0]).Get(t.Context(), id[1], metav1.GetOptions{}); err == nil {
			t.Errorf("%q passed", id)
		}
	}
}

func BenchmarkMissAndApply(b *testing.B) {
	ours := answering(b, func(r *http.Request) (int, string) {
		if r.Method == http.MethodGet {
			return http.StatusNotFound, noObject
		}
		return http.StatusCreated, someObject
	}).In(configMaps, "space").(direct)
	for name, in := range map[string]dynamic.ResourceInterface{"dynamic": ours.ResourceInterface, "direct": ours} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = in.Get(b.Context(), "a", metav1.GetOptions{})
				if _, err := in.Patch(b.Context(), "a", types.ApplyPatchType, []byte(someObject), metav1.PatchOptions{FieldManager: "m", Force: new(true)}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkProbe(b *testing.B) {
	c := answering(b, func(r *http.Request) (int, string) {
		if r.URL.Path == "/version" {
			return http.StatusOK, `{"major":"1","minor":"34","gitVersion":"v1.34.0"}`
		}
		return http.StatusOK, `{"kind":"Namespace","apiVersion":"v1","metadata":{"name":"kube-system","uid":"one"}}`
	})
	for b.Loop() {
		if _, err := c.Probe(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkNewAndUse(b *testing.B) {
	kubeconfig := []byte(`{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}], users: [{name: a, user: {token: a}}]}`)
	for b.Loop() {
		if err := New(nil, nil).Use(kubeconfig, nil); err != nil {
			b.Fatal(err)
		}
	}
}
