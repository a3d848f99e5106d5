package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const plainHTTP = "registryCredentialsConfig: {plainHTTP: true}"

// chartFiles is a chart's folder with one ConfigMap.
func chartFiles(folder, value string) tree {
	return tree{folder + "/Chart.yaml": "{apiVersion: v2, name: inner, version: 1.0.0}", folder + "/templates/a.yaml": rendering(value)}
}

func TestOCIChartVersionsResolveOnceForTheFleet(t *testing.T) {
	f := newFleet(t)
	clusters := []*cluster{f.addCluster("a", bare), f.addCluster("b", spare)}
	registry := sandbox.NewRegistry()
	for _, version := range []string{"v1.1.0", "1.2.3+up4", "1.3.0", "1.3.7", "2.0.0"} {
		f.must(registry.PushChart("charts", suite.app.At(version)))
	}
	url := f.serveHTTP(registry).oci("charts")
	f.deploy(profile("web", everywhere, helmCharts(
		release{name: "prefixed", repository: url, version: "v1.1.0", more: plainHTTP},
		release{name: "build", repository: url, version: "1.2.3+up4", chart: "test/app", more: plainHTTP},
		release{name: "range", repository: url, version: "1.3.x", more: plainHTTP})))
	for _, c := range clusters {
		for name, version := range map[string]string{"prefixed": "v1.1.0", "build": "1.2.3+up4", "range": "1.3.7"} {
			equal(f, "version of "+name, c.configMap(name).Data["version"], version)
		}
	}
	equal(f, "downloads", registry.Downloads(), 3)

	f.restart()
	f.addCluster("c", workloads)
	f.wait()
	equal(f, "downloads after a restart and a new cluster", registry.Downloads(), 3)
	equal(f, "history", clusters[0].history("range"), history{1: "deployed"})
}

func TestChartsNeedTheirOwnProfilesCredentials(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	registry := sandbox.NewRegistry()
	f.must(registry.PushChart("charts", suite.app))
	oci, index := f.serveHTTPS(behindPassword(registry)), f.serveHTTPS(behindPassword(f.repo))
	docker := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, oci.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("ann:"+sitePassword)))
	from := func(name, url, config string) string {
		return chartProfile(release{name: name, repository: url, more: "registryCredentialsConfig: {" + config + "}"})
	}
	f.deploy(credentials("login", "username", "ann", "password", sitePassword), credentials("ca", "ca.crt", oci.ca()),
		strings.Replace(credentials("docker", ".dockerconfigjson", docker), api.SecretTypeProfile, "kubernetes.io/dockerconfigjson", 1),
		from("docker", oci.oci("charts"), "credentials: {name: docker}, ca: {name: ca}"),
		from("unverified", oci.oci("charts"), "credentials: {name: login}, insecureSkipTLSVerify: true"),
		from("index", index.URL, "credentials: {name: login}, ca: {name: ca}"))

	f.apply(credentials("wrong", "username", "ann", "password", "wrong-horse"),
		from("anonymous", oci.oci("charts"), "ca: {name: ca}"), from("untrusted", oci.oci("charts"), "credentials: {name: login}"),
		from("wrong", index.URL, "credentials: {name: wrong}, ca: {name: ca}"))
	c.awaitUnit("anonymous", releaseUnit("anonymous"), api.StateFailed, "credential")
	c.awaitUnit("untrusted", releaseUnit("untrusted"), api.StateFailed, "certificate")
	c.awaitUnit("wrong", releaseUnit("wrong"), api.StateFailed, "401")
	c.want(values{"docker": "default", "unverified": "default", "index": "default"})
	f.wantUnseen(sitePassword, "wrong-horse")

	f.deploy(credentials("wrong", "username", "ann", "password", sitePassword))
	equal(f, "history once the password is right", c.history("wrong"), history{1: "deployed"})
}

func TestCredentialsReachAnotherHostOnlyWithPassCredentialsAll(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	archives := f.serveHTTP(behindPassword(f.repo))
	index := f.serveHTTP(newPage("apiVersion: v1\nentries:\n  app:\n  - {name: app, version: 1.0.0, urls: ['" + archives.URL + "/app-1.0.0.tgz']}\n"))
	const login = "registryCredentialsConfig: {credentials: {name: login}}"
	f.deploy(credentials("login", "username", "ann", "password", sitePassword),
		chartProfile(release{name: "passing", repository: index.URL, more: login + ", options: {passCredentialsAll: true, enableClientCache: true}"}))
	f.apply(chartProfile(release{name: "keeping", repository: index.URL, more: login}))
	c.awaitUnit("keeping", releaseUnit("keeping"), api.StateFailed, "401")
}

func TestRemoteURLsArePolledAndAnOutagePrunesNothing(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	registry := sandbox.NewRegistry()
	_, err := registry.PushFiles("bundle", "v1", f.expandTree(tree{"a.yaml": configMap("artifact", "1"), "notes.txt": "no manifest"}))
	f.must(err)
	body := newPage(f.expand(join(renderedMap("page", "{{ .Cluster.metadata.name }}"), configMap("dropped", "1"))))
	optional := newPage(f.expand(configMap("optional", "1")))
	guarded, spare := f.serveHTTPS(behindPassword(body)), f.serveHTTP(optional)
	f.deploy(credentials("token", "token", sitePassword, "caFile", guarded.ca()), profile("web", everywhere, fmt.Sprintf(`policyRefs:
- {remoteURL: {url: %q, interval: 200ms}, optional: true}
- remoteURL: {url: %q, plainHTTP: true}
- remoteURL: {url: %q, interval: 200ms, template: true, secretRef: {name: token}}
kustomizationRefs:
- remoteURL: {url: %q}`, spare.URL, f.serveHTTP(registry).oci("bundle:v1"), guarded.URL,
		f.serveHTTP(newPage(string(f.tarball(kustomized(configMap("built", "1")))))).URL)))
	all := values{"page": "a", "dropped": "1", "artifact": "1", "optional": "1", "built": "1"}
	c.want(all)

	optional.set("")
	c.awaitUnit("web", "URL/"+spare.URL, api.StateProvisioned, "503")
	body.set("")
	c.awaitUnit("web", "URL/"+guarded.URL, api.StateFailed, "503")
	c.want(all)

	body.set(f.expand(configMap("page", "2")))
	c.await(values{"page": "2", "artifact": "1", "optional": "1", "built": "1"})
	f.wait()
}

func TestGitRepositoryServesAllFeaturesFromOneDownload(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	repo := f.newGit()
	commit := func(value string) string {
		files := chartFiles("chart", value)
		files["plain/deep/a.yaml"] = renderedMap("plain", value+"-{{ .Cluster.metadata.name }}")
		files["built/kustomization.yaml"], files["built/a.yaml"] = "resources: [a.yaml]", configMap("built", value)
		return repo.commit(files)
	}
	first := commit("one")
	server := f.serveHTTPS(behindPassword(repo))
	platform := func(spec ...string) string {
		return templated(fluxSource("GitRepository", "platform", server.URL+sandbox.GitPath, append(spec, "interval: 300ms", "secretRef: {name: login}")...))
	}
	f.deploy(credentials("login", "username", "ann", "password", sitePassword, "ca.crt", server.ca()), platform(), profile("web", everywhere,
		"helmCharts: [{repositoryURL: 'gitrepository://default/platform/chart', releaseNamespace: $NS, releaseName: chart}]",
		"policyRefs: [{kind: GitRepository, name: platform, path: ./plain/}]", "kustomizationRefs: [{kind: GitRepository, name: platform, path: built}]"))
	a.want(values{"chart": "one", "plain": "one-a", "built": "one"})
	equal(f, "downloads", repo.Downloads(), 1)
	equal(f, "revision", get[api.GitRepository](f, "gitrepository", "platform").Status.Revision, "master@sha1:"+first)

	commit("two")
	b.await(values{"chart": "two", "plain": "two-b", "built": "two"})
	equal(f, "downloads", repo.Downloads(), 2)

	unrelated := repo.commit(tree{"README.md": "Changes no output."})
	f.eventually(func() error { return missing(f.run("get", "gitrepository", "platform", "-o", "json"), unrelated) })
	f.wait()
	equal(f, "history after an unrelated commit", b.history("chart"), history{1: "superseded", 2: "deployed"})

	f.apply(platform("ref: {branch: absent}"))
	a.awaitUnit("web", "GitRepository/default/platform:plain", api.StateFailed, "default/platform", "absent")
	a.want(values{"chart": "two", "plain": "two-a", "built": "two"})
}

func TestGitReferencesPickTheirCommit(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo, hashes := f.newGit(), map[string]string{}
	for _, tag := range []string{"v1.0.0", "v1.1.0", "v2.0.0", "v3.0.0"} {
		hashes[tag] = repo.commit(tree{"a.yaml": configMap("web", tag)})
		repo.git("tag", "--annotate", "--message=Release", tag)
	}
	repo.git("branch", "next", "v3.0.0")
	url := f.serveHTTP(repo).URL + sandbox.GitPath
	web := profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]")
	for ref, want := range map[string]string{"tag: v1.0.0": "v1.0.0", "semver: 1.x": "v1.1.0", "commit: '" + hashes["v2.0.0"] + "'": "v2.0.0", "branch: next": "v3.0.0"} {
		f.deploy(fluxSource("GitRepository", "platform", url, "ref: {"+ref+"}"), web)
		c.want(values{"web": want})
	}
	f.apply(profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform, path: misspelt}]"))
	c.awaitUnit("web", "GitRepository/default/platform:misspelt", api.StateFailed, "misspelt")
	c.awaitUnit("web", "GitRepository/default/platform", api.StateBlocked, "kept")
	equal(f, "ConfigMaps after a slip in the path", c.values().names(), []string{"web"})
}

func TestChartInGitFetchesDependenciesWithDependencyUpdate(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{"chart/Chart.yaml": "{apiVersion: v2, name: outer, version: 1.0.0, dependencies: [{name: app, version: 1.x, repository: '$REPO'}]}"})
	web := release{name: "web", repository: "GitRepository://default/platform/chart", values: "app: {value: inner}"}
	f.apply(fluxSource("GitRepository", "platform", f.serveHTTP(repo).URL+sandbox.GitPath), chartProfile(web))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "app", "dependencyUpdate")
	web.more = "options: {dependencyUpdate: true}"
	f.deploy(chartProfile(web))
	c.want(values{"web": "inner"})
}

func TestOCIRepositoryFollowsItsRangeAndKeepsItsDigest(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	registry := sandbox.NewRegistry()
	push := func(tag string) string {
		files := chartFiles("chart", tag)
		files["plain/a.yaml"] = configMap("plain", tag)
		digest, err := registry.PushFiles("platform", tag, f.expandTree(files))
		f.must(err)
		return digest
	}
	first := push("v1.0.0")
	f.must(registry.PushChart("charts", suite.app))
	server := f.serveHTTP(registry)
	platform := func(ref string) string {
		return fluxSource("OCIRepository", "platform", server.oci("platform"), "insecure: true", "interval: 200ms", ref)
	}
	f.deploy(platform("ref: {semver: 1.x}"), fluxSource("OCIRepository", "packed", server.oci("charts/app"), "insecure: true", "ref: {tag: 1.0.0}"),
		profile("web", everywhere, "policyRefs: [{kind: OCIRepository, name: platform, path: plain}]", helmCharts(
			release{name: "chart", repository: "ocirepository://default/platform/chart"}, release{name: "packed", repository: "ocirepository://default/packed/app"})))
	push("v2.0.0")
	push("v1.1.0")
	c.await(values{"plain": "v1.1.0", "chart": "v1.1.0", "packed": "default"})
	f.deploy(platform("ref: {digest: '" + first + "'}"))
	c.want(values{"plain": "v1.0.0", "chart": "v1.0.0", "packed": "default"})
}

func TestSourcesGoThroughHTTPSProxy(t *testing.T) {
	f := newStoppedFleet(t)
	registry, mux := sandbox.NewRegistry(), http.NewServeMux()
	f.must(registry.PushChart("charts", suite.app))
	mux.Handle("/v2/", registry)
	mux.Handle("/a.yaml", newPage(f.expand(configMap("page", "1"))))
	proxy := f.serveHTTP(&tunnel{to: f.serveHTTPS(mux).Listener.Addr().String()})
	f.tender.Binary = f.file("tender", fmt.Sprintf("#!/bin/sh\nHTTPS_PROXY=%s NO_PROXY= no_proxy= exec '%s' \"$@\"\n", proxy.URL, f.tender.Binary))
	f.must(os.Chmod(f.tender.Binary, 0o700))
	f.start()
	c := f.addCluster("a", bare)
	// Loopback addresses bypass every proxy, so these use a reserved name that only the proxy leads anywhere.
	f.deploy(chartProfile(release{name: "web", repository: "oci://sources.invalid/charts", more: "registryCredentialsConfig: {insecureSkipTLSVerify: true}"},
		"policyRefs: [{remoteURL: {url: 'https://sources.invalid/a.yaml', insecureSkipTLSVerify: true}}]"))
	c.want(values{"web": "default", "page": "1"})
}

func TestSuspendedRepositoryKeepsItsContent(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{"a.yaml": configMap("web", "one")})
	url := f.serveHTTP(repo).URL + sandbox.GitPath
	f.deploy(fluxSource("GitRepository", "platform", url), profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]"))
	f.deploy(fluxSource("GitRepository", "platform", url, "suspend: true", "interval: 100ms"))
	repo.commit(tree{"a.yaml": configMap("web", "two")})
	f.restart()
	c.settle()
	f.wait()
	c.want(values{"web": "one"})
	f.apply(fluxSource("GitRepository", "platform", url))
	c.await(values{"web": "two"})
}
