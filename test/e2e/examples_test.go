package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const examplesDir = "../../examples"

// serveExamples starts the servers that the examples name, and returns what puts their addresses in.
func (f *fleet) serveExamples() *strings.Replacer {
	f.t.Helper()
	chart, err := sandbox.LoadChart(os.DirFS(examplesDir), "demo/charts/database")
	f.must(err)
	registry := sandbox.NewRegistry()
	f.must(registry.PushChart("charts", chart))
	f.must(f.repo.Publish(chart))
	oci := f.serveHTTPS(behindPassword(registry))
	f.apply(credentials("registry", "username", "ann", "password", sitePassword, "ca.crt", oci.ca()))

	repo, files, folder := f.newGit(), tree{}, os.DirFS(filepath.Join(examplesDir, "git/repository"))
	f.must(fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files[path] = string(content)
		return err
	}))
	repo.commit(files)
	return strings.NewReplacer("http://charts.example", f.repo.URL(), "oci://registry.example/charts", oci.oci("charts"),
		"https://git.example/platform.git", f.serveHTTP(repo).URL+sandbox.GitPath,
		"https://downloads.example", f.serveHTTP(http.FileServer(http.Dir(filepath.Join(examplesDir, "remote-url/site")))).URL)
}

func TestExamples(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("staging", workloads)
	c.useToken()
	f.apply(c.secret())
	f.run("apply", "-f", filepath.Join(examplesDir, "credentials"))
	f.run("apply", "-f", filepath.Join(examplesDir, "demo/profiles/baseline.yaml"))
	addresses := f.serveExamples()
	examples := []struct{ name, object, field, want string }{
		{"kustomize", "configmap/shop-settings", ".data.site", "staging"},
		{"git", "configmap/settings", ".data.logLevel", "debug"},
		{"oci", "secret/sh.helm.release.v1.orders.v1", ".metadata.labels.status", "deployed"},
		{"remote-url", "configmap/settings", ".data.release", "v1"},
		{"helm-options", "secret/sh.helm.release.v1.orders.v1", ".metadata.labels.team", "shop"},
		{"templates", "configmap/settings", ".data.owner", "shop-staging"},
		{"lua", "serviceaccount/shop", ".metadata.name", "shop"},
		{"patches", "deployment/web", ".spec.replicas", "1"},
		{"one-time", "configmap/settings", ".data.seed", "first"},
		{"dry-run", "configmap/settings", ".metadata.name", ""},
		{"drift", "deployment/web", ".spec.template.spec.containers[0].image", "nginx"},
		{"reloader", "deployment/web", ".metadata.generation", "2"},
		{"tiers", "configmap/settings", ".data.logLevel", "debug"},
		{"checks", "deployment/web", ".status.readyReplicas", "2"},
		{"pacing", "deployment/web", ".status.readyReplicas", "2"},
		{"namespaced", "configmap/settings", ".data.team", "shop"},
		{"v1alpha1", "configmap/settings", ".data.age", "old"},
	}
	var documents []string
	for _, example := range examples {
		content, err := os.ReadFile(filepath.Join(examplesDir, example.name, "profile.yaml"))
		f.must(err)
		documents = append(documents, addresses.Replace(string(content)))
	}
	f.apply(documents...)
	c.awaitUnit("tiers-standard", sourceUnit("tiers-standard"), api.StateConflict, "tiers-incident")
	f.withdraw("tiers-standard")
	f.wait()
	c.awaitReport("dry-run", actions{"settings": api.ActionCreate})
	c.kubectl("", "-n", "drift", "set", "image", "deployment/web", "web=edited")
	c.kubectl("", "-n", "reloader", "patch", "configmap/settings", "-p", `{"data": {"logLevel": "debug"}}`)
	for _, example := range examples {
		f.eventually(func() error {
			got := c.kubectl("", "-n", example.name, "get", example.object, "--ignore-not-found", "-o", "jsonpath={"+example.field+"}")
			return unless(got == example.want, "examples/%s: %s of %s is %q, want %q", example.name, example.field, example.object, got, example.want)
		})
	}
	// The first token, of an hour, is renewed before it ends, and so is no cause for a warning.
	equal(f, "warning", c.awaitStatus("known to expire", func(s api.ClusterStatus) bool { return s.CredentialExpiryTime.After(time.Now()) }).Status.Warning, "")
	f.run("delete", "clusterprofiles", "--all", "--yes", "--wait", timeoutFlag())
}
