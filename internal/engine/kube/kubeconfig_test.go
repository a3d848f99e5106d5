package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, "apiVersion: v1\nkind: Config\nclusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n", cluster, user)
}

func newClient(t *testing.T, permit *error) *kube.Client {
	t.Helper()
	client := kube.New(func(context.Context) error { return *permit }, func() {})
	t.Cleanup(client.Close)
	return client
}

func TestAKubeconfigCannotReachTheHost(t *testing.T) {
	const server, exec = "server: 'https://cluster.invalid'", "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: "
	for want, config := range map[string][]byte{
		"names a file in certificate-authority": kubeconfig(server+", certificate-authority: ca.crt", ""),
		"names a file in tokenFile":             kubeconfig(server, "tokenFile: token"),
		"--allow-exec other":                    kubeconfig(server, exec+"other}"),
		"--allow-exec ./plugin":                 kubeconfig(server, exec+"./plugin}"),
		`sets "LD_PRELOAD"`:                     kubeconfig(server, exec+"plugin, env: [{name: LD_PRELOAD, value: x}]}"),
		`auth-provider "oidc"`:                  kubeconfig(server, "auth-provider: {name: oidc}"),
		"in the form of a kubeconfig":           []byte("users: secret-token"),
		"<nil>":                                 kubeconfig(server, exec+"plugin}"),
	} {
		if got := fmt.Sprint(newClient(t, new(error)).Use(config, []string{"plugin"})); !strings.Contains(got, want) || strings.Contains(got, "secret-token") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheNextRequestUsesTheNewKubeconfigAndNeedsAPermit(t *testing.T) {
	requests := make(chan string, 8)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path + " " + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	var permit error
	client := newClient(t, &permit)
	for _, name := range []string{"one", "two"} {
		config := kubeconfig(fmt.Sprintf("server: '%s/k8s/%s/', insecure-skip-tls-verify: true", server.URL, name), "token: "+name)
		if err := client.Use(append([]byte("\uFEFF"), config...), nil); err != nil {
			t.Fatal(err)
		}
		if _, err := client.Probe(t.Context()); !strings.Contains(fmt.Sprint(err), "does not accept the kubeconfig's credentials") {
			t.Errorf("the probe's error is %v", err)
		}
		got, want := <-requests, fmt.Sprintf("/k8s/%s/version Bearer %[1]s", name)
		if got != want {
			t.Errorf("the request is %q, want %q", got, want)
		}
	}
	permit = errors.New("no lease")
	if _, err := client.Probe(t.Context()); !errors.Is(err, permit) || len(requests) > 0 {
		t.Errorf("without a permit, %d requests were sent, and the error is %v", len(requests), err)
	}
}

func TestAReadOnlyClientSendsOnlyReadsAndDryRuns(t *testing.T) {
	requests := make(chan string, 8)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Method + " " + r.URL.RawQuery
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	client := newClient(t, new(error))
	client.ReadOnly = true
	if err := client.Use(kubeconfig(fmt.Sprintf("server: '%s', insecure-skip-tls-verify: true", server.URL), "token: t"), nil); err != nil {
		t.Fatal(err)
	}
	namespaces := client.Core().Namespaces()
	_, created := namespaces.Create(t.Context(), &corev1.Namespace{}, metav1.CreateOptions{})
	for _, err := range []error{created, namespaces.Delete(t.Context(), "a", metav1.DeleteOptions{})} {
		if !strings.Contains(fmt.Sprint(err), "read-only") {
			t.Errorf("a write ends with %v", err)
		}
	}
	_, _ = namespaces.Get(t.Context(), "a", metav1.GetOptions{})
	_, _ = namespaces.Create(t.Context(), &corev1.Namespace{}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if len(requests) != 2 || <-requests != "GET " || <-requests != "POST dryRun=All" {
		t.Error("want one read and one dry run to be sent, and nothing else")
	}
}
