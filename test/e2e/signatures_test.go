package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func (f *fleet) newCosign() *sandbox.Cosign {
	f.t.Helper()
	cosign, err := sandbox.NewCosign(f.t.Context(), suite.box.Tools, f.t.TempDir())
	f.must(err)
	return cosign
}

func TestChartsAndArtifactsMustBeSignedWithCosign(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	cosign, stranger, registry := f.newCosign(), f.newCosign(), sandbox.NewRegistry()
	sigstore, err := sandbox.NewSigstore()
	f.must(err)
	defer sigstore.Close()
	other, err := sandbox.NewSigstore()
	f.must(err)
	other.Close()
	// Cosign signs through the open door, and Tender needs a password and a CA.
	open, guarded := f.serveHTTP(registry), f.serveHTTPS(behindPassword(registry))
	at := func(name string) string { return open.Listener.Addr().String() + "/" + name }
	for _, version := range []string{"1.0.0", "1.1.0+up4", "2.0.0", "2.1.0", "3.0.0"} {
		f.must(registry.PushChart("charts", suite.app.At(version)))
	}
	_, err = registry.PushFiles("files", "latest", f.expandTree(tree{"a.yaml": configMap("files", "signed")}))
	f.must(err)
	ctx := t.Context()
	f.must(cosign.Sign(ctx, at("charts/app:1.0.0"), sandbox.CosignBundle))
	f.must(cosign.Sign(ctx, at("charts/app:1.1.0_up4"), sandbox.CosignTag))
	f.must(cosign.SignKeyless(ctx, at("charts/app:2.0.0"), sandbox.CosignBundle, sigstore, "ann@example.org"))
	f.must(cosign.SignKeyless(ctx, at("charts/app:2.1.0"), sandbox.CosignTag, sigstore, "ann@example.org"))
	f.must(cosign.SignKeyless(ctx, at("files:latest"), sandbox.CosignBundle, sigstore, "ann@example.org"))

	const withKey = "signatureVerification: {provider: PublicKey, secretRef: {name: key}}"
	signers := func(root, subject string) string {
		return fmt.Sprintf("trustedRootSecretRef: {name: %s}, matchOIDCIdentity: [{issuer: %q, subject: %q}]", root, sandbox.SigstoreIssuer, subject)
	}
	keyless := func(root, subject string) string {
		return "signatureVerification: {provider: Keyless, " + signers(root, subject) + "}"
	}
	chart := func(name, version, verification string) string {
		return chartProfile(release{name: name, repository: guarded.oci("charts"), version: version,
			more: "registryCredentialsConfig: {credentials: {name: login}, ca: {name: login}}, " + verification})
	}
	f.deploy(credentials("login", "username", "ann", "password", sitePassword, "ca.crt", guarded.ca()), credentials("key", "cosign.pub", cosign.PublicKey),
		credentials("root", "trusted_root.json", sigstore.TrustedRoot()), credentials("other", "trusted_root.json", other.TrustedRoot()),
		chart("bundle", "1.0.0", ""), chart("unsigned", "3.0.0", ""), chart("range", "1.x", withKey),
		chart("keyless", "2.0.0", keyless("root", `.*@example\.org`)), chart("older", "2.1.0", keyless("root", "ann@example.org")),
		fluxSource("OCIRepository", "files", open.oci("files"), "insecure: true", "interval: 300ms", "verify: {"+signers("root", "ann@.*")+"}"),
		profile("files", everywhere, "policyRefs: [{kind: OCIRepository, name: files}]"))
	deployed := values{"bundle": "default", "unsigned": "default", "range": "default", "keyless": "default", "older": "default", "files": "signed"}
	c.want(deployed)
	equal(f, "version in the range", c.configMap("range").Data["version"], "1.1.0+up4")

	// Adding the field checks what is deployed. Neither a pass nor a failure writes anything.
	since := time.Now()
	_, logs, _ := strings.Cut(sigstore.TrustedRoot(), `"tlogs"`)
	withCertificateLog := strings.TrimSuffix(sigstore.TrustedRoot(), "}") + `, "ctlogs"` + logs
	f.deploy(chart("bundle", "1.0.0", withKey))
	_, err = registry.PushFiles("files", "latest", f.expandTree(tree{"a.yaml": configMap("files", "forged")}))
	f.must(err)
	f.apply(chart("unsigned", "3.0.0", withKey), chart("part", "2.0.0", keyless("root", "ann@example")),
		chart("foreign", "2.0.0", keyless("other", ".*")), chart("foreign-older", "2.1.0", keyless("other", ".*")), chart("keyed", "1.0.0", keyless("root", ".*")),
		credentials("strict", "trusted_root.json", withCertificateLog), chart("unlogged", "2.0.0", keyless("strict", ".*")))
	for name, cause := range map[string]string{
		"unsigned": "it is not signed", "part": `by "ann@example.org"`, "foreign": "trust root", "foreign-older": "trust root", "keyed": "trust root",
		"unlogged": "signed certificate timestamp",
	} {
		c.awaitUnit(name, releaseUnit(name), api.StateFailed, "verification failed", cause)
	}
	c.awaitUnit("files", "OCIRepository/default/files", api.StateFailed, "it is not signed")
	f.mentions(f.try("", "status").String(), "verification failed")
	f.mentions(f.try("", "explain", "unsigned", "a").String(), "it is not signed")
	f.awaitNotice("unit.failed", "it is not signed")

	// So does another key. After a restart, a new cluster gets only what passes.
	f.apply(credentials("key", "cosign.pub", stranger.PublicKey))
	c.awaitUnit("bundle", releaseUnit("bundle"), api.StateFailed, "not made with a trusted key")
	f.restart()
	late := f.addCluster("b", spare)
	late.await(values{"keyless": "default", "older": "default"})
	for _, name := range []string{"bundle", "range", "unsigned"} {
		late.awaitUnit(name, releaseUnit(name), api.StateFailed, "verification failed")
	}
	f.apply(credentials("key", "cosign.pub", stranger.PublicKey+cosign.PublicKey))
	late.await(values{"keyless": "default", "older": "default", "bundle": "default", "range": "default"})
	c.awaitUnit("bundle", releaseUnit("bundle"), api.StateProvisioned)
	c.want(deployed)
	equal(f, "writes", len(c.writes().Since(since)), 0)
}

func TestChartsMustHaveTheProvenanceThatHelmSigns(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	signer, err := openpgp.NewEntity("ann", "", "ann@example.org", nil)
	f.must(err)
	var private, public strings.Builder
	f.must(signer.SerializePrivate(&private, nil))
	f.must(signer.Serialize(&public))
	folder, served := t.TempDir(), t.TempDir()
	keyring := filepath.Join(folder, "secring.gpg")
	f.must(os.WriteFile(keyring, []byte(private.String()), 0o600))
	f.must(os.CopyFS(filepath.Join(folder, "app"), os.DirFS("testdata/app")))
	pack := func(version string, flags ...string) {
		c.helm(append([]string{"package", filepath.Join(folder, "app"), "--destination", served, "--version", version}, flags...)...)
	}
	signing := []string{"--sign", "--key=ann", "--keyring", keyring}
	pack("1.0.0+up4", signing...)
	pack("2.0.0")
	pack("3.0.0", signing...)
	pack("3.0.0", "--app-version=forged")
	// An old release, with its own signature, under a new version's name.
	for _, ending := range []string{".tgz", ".tgz.prov"} {
		f.must(os.Link(filepath.Join(served, "app-1.0.0+up4"+ending), filepath.Join(served, "app-4.0.0"+ending)))
	}
	index := "apiVersion: v1\nentries:\n  app:\n"
	for _, version := range []string{"1.0.0+up4", "2.0.0", "3.0.0", "4.0.0"} {
		index += fmt.Sprintf("  - {version: %s, urls: [app-%[1]s.tgz]}\n", version)
	}
	f.must(os.WriteFile(filepath.Join(served, "index.yaml"), []byte(index), 0o600))
	url := f.serveHTTP(behindPassword(http.FileServer(http.Dir(served)))).URL
	chart := func(name, version string) string {
		return chartProfile(release{name: name, repository: url, version: version,
			more: "registryCredentialsConfig: {credentials: {name: login}}, provenanceVerification: {keyringSecretRef: {name: keys}}"})
	}
	secrets := join(credentials("login", "username", "ann", "password", sitePassword),
		"{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: keys}, data: {keyring.gpg: "+base64.StdEncoding.EncodeToString([]byte(public.String()))+"}}")
	f.deploy(secrets, chart("good", "1.x"))
	f.apply(chart("unsigned", "2.0.0"), chart("edited", "3.0.0"), chart("renamed", "4.0.0"))
	for name, cause := range map[string]string{"unsigned": "no provenance file", "edited": "the archive has the digest", "renamed": "is not for app-4.0.0.tgz"} {
		c.awaitUnit(name, releaseUnit(name), api.StateFailed, "verification failed", cause)
	}
	c.want(values{"good": "default"})
	f.mentions(f.fail(join(secrets, sveltosCluster("default", "a"), chart("edited", "3.0.0")), "render", "-f", "-"), "verification failed")
}

// sshSigner has git sign with a new key. It returns the public key.
func (g gitRepo) sshSigner() string {
	g.f.t.Helper()
	key := filepath.Join(g.f.t.TempDir(), "key")
	g.f.must(exec.CommandContext(g.f.t.Context(), "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	program, err := exec.LookPath("ssh-keygen")
	g.f.must(err)
	for name, value := range map[string]string{"gpg.format": "ssh", "gpg.ssh.program": program, "user.signingKey": key, "commit.gpgSign": "true"} {
		g.git("config", name, value)
	}
	public, err := os.ReadFile(key + ".pub")
	g.f.must(err)
	return string(public)
}

func gitSigners(keys string) string { return credentials("signers", "all.sshpub", keys) }

const verifiesGit = "verify: {secretRef: {name: signers}}"

func TestWhatAPromotionOrRollbackKeepsIsVerifiedToo(t *testing.T) {
	f := newFleet(t)
	staging, production := f.addToStage("staging", bare), f.addToStage("production", spare)
	repo := f.newGit()
	url := f.serveHTTP(repo).URL + sandbox.GitPath
	platform := func(spec ...string) string {
		return fluxSource("GitRepository", "platform", url, append(spec, "interval: 300ms")...)
	}
	commit := func(value string) {
		repo.commit(tree{"web/a.yaml": configMap("web", value), "plain/a.yaml": configMap("plain", value)})
	}
	const unit = "GitRepository/default/platform:"
	const stageProfile = "web-production"
	commit("unsigned")
	f.apply(platform(), promotion("policyRefs: [{kind: GitRepository, name: platform, path: web}]", twoStages(manualGate)),
		profile("plain", "clusterSelector: {matchLabels: {production: member}}", "policyRefs: [{kind: GitRepository, name: platform, path: plain}]"))
	f.awaitStep(1, "staging", api.StageAwaitingApproval)
	f.promote()
	production.await(values{"web": "unsigned", "plain": "unsigned"})

	// Production's revision has the repository's document from before it had verify.
	first := repo.sshSigner()
	commit("signed")
	production.await(values{"web": "unsigned", "plain": "signed"})
	f.apply(gitSigners(first), platform(verifiesGit))
	staging.await(values{"web": "signed"})
	production.awaitUnit(stageProfile, unit+"web", api.StateFailed, "it is not signed")
	f.run("rollback", "plain", "--to=1")
	production.awaitUnit("plain", unit+"plain", api.StateFailed, "it is not signed")
	late := f.addToStage("production", workloads)
	late.awaitUnit(stageProfile, unit+"web", api.StateFailed, "it is not signed")
	late.awaitUnit("plain", unit+"plain", api.StateFailed, "it is not signed")
	late.want(values{})

	f.awaitStep(f.promotionRun().Revision, "staging", api.StageAwaitingApproval)
	f.promote()
	late.await(values{"web": "signed"})

	// Another key moves nothing past the gate. What production has passes for as long as its own key is trusted.
	second := repo.sshSigner()
	commit("next")
	f.apply(gitSigners(second))
	staging.await(values{"web": "next"})
	late.awaitUnit(stageProfile, unit+"web", api.StateFailed, "which is not trusted")
	f.apply(gitSigners(first + second))
	late.awaitUnit(stageProfile, unit+"web", api.StateProvisioned)
	equal(f, "production's content", late.configMap("web").Data["value"], "signed")
}

func TestFleetSyncTakesOnlySignedCommits(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	url, signers := f.serveHTTP(repo).URL+sandbox.GitPath, repo.sshSigner()
	commit := func(value string) {
		repo.commit(tree{"fleet/web.yaml": addon("web", value, everywhere), "other/a.yaml": "broken: ["})
	}
	commit("signed")
	// The second document follows the same branch, and asks for no signature.
	f.apply(gitSigners(signers), fluxSource("GitRepository", "fleet", url, verifiesGit, "sparseCheckout: [fleet]"), syncOf("fleet", "GitRepository", "fleet"),
		fluxSource("GitRepository", "lax", url, "interval: 300ms"), syncOf("lax", "GitRepository", "lax", "path: lax"))
	c.await(values{"web": "signed"})
	repo.git("config", "commit.gpgSign", "false")
	repo.commit(tree{"fleet/web.yaml": addon("web", "forged", everywhere), "lax/a.yaml": source("lax", configMap("lax", "taken"))})
	f.eventually(func() error { return missing(f.try("", "get", "configmaps").stdout, "lax") })
	f.run("annotate", "gitrepository", "fleet", "polled=yes")
	f.eventually(func() error {
		return missing(f.run("get", "fleetsync", "fleet", "-o", "json"), "it is not signed")
	})
	c.settle()
	c.want(values{"web": "signed"})
	repo.git("config", "commit.gpgSign", "true")
	commit("mended")
	c.await(values{"web": "mended"})
}

func TestACredentialHelperServesOnlyThoseThatItIsFor(t *testing.T) {
	f := newStoppedFleet(t)
	registry, folder := sandbox.NewRegistry(), t.TempDir()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.must(registry.PushChart("charts", suite.app.At(version)))
	}
	server := f.serveHTTP(behindPassword(registry))
	script := fmt.Sprintf("#!/bin/sh\necho '{\"Username\": \"ann\", \"Secret\": %q}'\n", sitePassword)
	f.must(os.WriteFile(filepath.Join(folder, "docker-credential-cloud"), []byte(script), 0o700))
	flag := "--credential-helper=name=cloud registry=" + server.Listener.Addr().String() + "/charts"
	f.mentions(f.fail("", "up", "--http=127.0.0.1:0", "--nats-listen=127.0.0.1:0", flag), "docker-credential-cloud is not on PATH")
	f.flags, f.tender.Env = append(f.flags, flag), append(f.tender.Env, "PATH="+folder+":"+os.Getenv("PATH"))
	f.start()
	c := f.addCluster("a", bare)
	chart := func(version string) string {
		return chartProfile(release{name: "web", repository: server.oci("charts"), version: version, more: plainHTTP})
	}
	f.deploy(chart("1.0.0"))
	c.want(values{"web": "default"})
	f.mentions(f.try(chart("2.0.0"), append([]string{"plan", "-f", "-"}, f.reviewer()...)...).String(), "credential helper is not for reviewers")
	equal(f, "downloads", registry.Downloads(), 1)
	f.wantUnseen(sitePassword)
}
