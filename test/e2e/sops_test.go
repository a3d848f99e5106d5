package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// sopsKey is a Secret that gives Tender an age identity.
func sopsKey(namespace, name string, key sandbox.SOPSFile) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s, labels: {%s: 'true'}}\nstringData: {identity.agekey: %q}\n",
		namespace, name, api.LabelSOPSKey, key.Text())
}

// tampered gives an encrypted file another time, which its MAC covers.
func tampered(file string) string {
	return regexp.MustCompile(`lastmodified: "\d+`).ReplaceAllString(file, `lastmodified: "1999`)
}

func TestEncryptedSourcesDeployAndKeysRotate(t *testing.T) {
	f := newStoppedFleet(t, "--log-level=debug")
	// The server must not take this for a key of its own.
	f.tender.Env = []string{"SOPS_AGE_KEY=" + sandbox.SOPSKey.Text()}
	f.start()
	f.tender.Env = nil
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{
		"open/a.yaml":       configMap("open", "1"),
		"plain/a.yaml":      configMap("beside", "1"),
		"plain/secret.yaml": "\uFEFF" + strings.ReplaceAll(sandbox.SOPSSecret.Named("$NS", "plain"), "\n", "\r\n"),
		"built/kustomization.yaml": "{namespace: $NS, resources: [a.yaml, secret.yaml], patches: [{path: patch.yaml}], " +
			"secretGenerator: [{name: generated, envs: [a.env], files: [values.yaml], options: {disableNameSuffixHash: true}}]}",
		"built/a.yaml":      configMap("patched", "1"),
		"built/patch.yaml":  sandbox.SOPSConfigMap.Named("$NS", "patched"),
		"built/secret.yaml": sandbox.SOPSSecret.Named("$NS", "built"),
		"built/a.env":       sandbox.SOPSDotenv.Text(),
		"built/values.yaml": sandbox.SOPSValues.Text(),
		"built/unread.yaml": tampered(sandbox.SOPSSecret.Named("$NS", "unread")),
	})
	const plainUnit, fromGit = "GitRepository/default/platform:plain", "{kind: GitRepository, namespace: default, name: platform, path: %s}"
	f.apply(fluxSource("GitRepository", "platform", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 1s"),
		profile("open", everywhere, "policyRefs: ["+fmt.Sprintf(fromGit, "open")+"]"),
		profile("plain", everywhere, "policyRefs: ["+fmt.Sprintf(fromGit, "plain")+"]"),
		profile("built", everywhere, "kustomizationRefs: ["+fmt.Sprintf(fromGit, "built")+"]"),
		chartProfile(release{name: "inline", values: sandbox.SOPSValues.Text()}),
		chartProfile(release{name: "file", more: "valuesFrom: [" + fmt.Sprintf(fromGit, "built/values.yaml") + "]"}))
	c.awaitUnit("plain", plainUnit, api.StateFailed, "file plain/secret.yaml is encrypted with SOPS for age1", api.LabelSOPSKey)
	c.await(values{"open": "1"})

	f.deploy(sopsKey("keys", "first", sandbox.SOPSKey))
	deployed := values{"open": "1", "beside": "1", "patched": "sealed-setting", "inline": "sealed-value", "file": "sealed-value"}
	c.want(deployed)
	equal(f, "from policyRefs", c.secretData("plain")["password"], sandbox.SOPSPassword)
	equal(f, "from Kustomize", c.secretData("built")["password"], sandbox.SOPSPassword)
	equal(f, "generated", c.secretData("generated"), map[string]string{"password": "sealed-variable", "values.yaml": "value: sealed-value\n"})
	equal(f, "marks", []string{c.configMap("beside").Annotations["tender.dev/confidential"], c.configMap("open").Annotations["tender.dev/confidential"]}, []string{"true", ""})

	// A file with a bad MAC fails its unit, which prunes nothing. Then the same plain text comes back under another key.
	c.settle()
	settled := time.Now()
	repo.git("rm", "plain/a.yaml")
	repo.commit(tree{"plain/secret.yaml": tampered(sandbox.SOPSSecret.Named("$NS", "plain"))})
	c.awaitUnit("plain", plainUnit, api.StateFailed, "file plain/secret.yaml is encrypted with SOPS and fails its MAC")
	f.apply(sopsKey("keys", "second", sandbox.SOPSSecondKey))
	repo.commit(tree{"plain/a.yaml": configMap("beside", "1"), "plain/secret.yaml": sandbox.SOPSRotatedSecret.Named("$NS", "plain")})
	c.awaitUnit("plain", plainUnit, api.StateProvisioned)
	f.restart()
	f.wait()
	c.wantNoWrites(settled)

	// A diff shows what was not encrypted, and neither it nor an error shows the rest.
	next := join(profile("next", everywhere, kustomizationRef("next", "")), f.treeSource("next", tree{
		"kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": configMap("next", "readable"), "b.yaml": sandbox.SOPSConfigMap.Named("$NS", "hidden"),
	}))
	planned := f.try(join(next, chartProfile(release{name: "inline", values: sandbox.SOPSFailingValues.Text()})), "plan", "-f", "-").String()
	f.mentions(planned, "value: readable", "hidden", "would fail")
	f.omits(planned, sandbox.SOPSPrefix)
	reviewed := f.try(next, append(f.reviewer(), "plan", "-f", "-")...).String()
	f.mentions(reviewed, "value: readable", "value: stand-in-")
	f.omits(reviewed, sandbox.SOPSPrefix, "would fail")
	f.apply(chartProfile(release{name: "failing", values: sandbox.SOPSFailingValues.Text()}, onceOnly))
	c.awaitUnit("failing", releaseUnit("failing"), api.StateFailed)
	f.mentions(f.run("explain", "failing", "a", "--reveal"), "sealed-failure")
	f.wantUnseen(sandbox.SOPSPrefix, sandbox.SOPSPassword, "AGE-SECRET-KEY")
}

func TestCommandLineDecryptsWithTheUsersKeys(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	secret := f.file("fleet/secret.yaml", sandbox.SOPSValuesSecret.Named("default", "values"))
	web := f.file("fleet/web.yaml", chartProfile(release{name: "web", more: "valuesFrom: [{kind: Secret, name: values}]"}))
	run := func(variable string, command string, more ...string) result {
		f.tender.Env = []string{"XDG_CONFIG_HOME=" + f.tender.Dir + "/files/none", variable}
		defer func() { f.tender.Env = nil }()
		return f.try("", append([]string{command, "-f", secret, "-f", web}, more...)...)
	}
	wantExit := func(r result, code int, parts ...string) {
		t.Helper()
		equal(f, "exit code of:\n"+r.String(), r.code, code)
		f.mentions(r.String(), parts...)
		f.omits(r.String(), sandbox.SOPSPrefix)
	}
	noKey, wrongKey := "SOPS_AGE_KEY=", "SOPS_AGE_KEY="+sandbox.SOPSSecondKey.Text()
	keyFile := "SOPS_AGE_KEY_FILE=" + f.file("config/sops/age/keys.txt", sandbox.SOPSKey.Text())

	wantExit(run(wrongKey, "apply"), 1, "secret.yaml is encrypted with SOPS for age1", "SOPS_AGE_KEY_FILE")
	wantExit(run(noKey, "validate"), 0, "secret/values is valid, as far as", "its MAC are not checked")
	wantExit(run(noKey, "plan"), 1, "Secret default/values is new and encrypted")
	f.mentions(f.fail(run(noKey, "validate", "-o", "yaml").stdout, "apply", "-f", "-"), "only stands in for an encrypted Secret")

	wantExit(run(keyFile, "apply", "--wait", timeoutFlag()), 0, "secret/values created")
	c.want(values{"web": "sealed-stored"})
	wantExit(run("XDG_CONFIG_HOME="+f.tender.Dir+"/files/config", "apply"), 0, "secret/values unchanged")
	wantExit(run(noKey, "plan"), 0, "is taken to stay as it is")

	whole := f.file("whole.yaml", sandbox.SOPSWholeSecret.Text())
	wantExit(run(noKey, "plan", "-f", whole), 0, "the file is left out")
	wantExit(run(noKey, "validate", "-f", whole), 0, "the file is left out")
	wantExit(run(noKey, "plan", "-f", whole, "--prune", "-l", "a=b"), 2, "cannot be read at all without its key")
	wantExit(run(keyFile, "apply", "-f", whole), 0, "secret/whole created")

	// With no key, a Secret's values are unknown, and those of a source's file have stand-ins.
	sealed := f.file("fleet/sealed.yaml", join(source("sealed", sandbox.SOPSConfigMap.Named("$NS", "sealed")), profile("sealed", everywhere, policyRefs("sealed"))))
	rendered := func(key string, parts ...string) {
		t.Helper()
		r := run(key, "render", "-f", sealed, "--label", "env=test")
		wantExit(r, 0, parts...)
		f.omits(r.stdout, "stand-in")
	}
	rendered(keyFile, "data:\n  value: '***'\n  version", "data:\n  value: '***'\nkind")
	rendered(noKey, "data:\n  value: '***'\nkind", "are left out", "content.yaml is encrypted with SOPS for age1")

	f.file("fleet/secret.yaml", tampered(sandbox.SOPSValuesSecret.Named("default", "values")))
	wantExit(run(keyFile, "apply"), 1, "secret.yaml is encrypted with SOPS and fails its MAC")
	f.file("fleet/secret.yaml", sandbox.SOPSConfigMap.Named("default", "settings"))
	wantExit(run(keyFile, "apply"), 1, "make it a Secret")
	f.mentions(f.fail(strings.Replace(sopsKey("default", "key", sandbox.SOPSKey), "AGE-SECRET", "AGE", 1), "apply", "-f", "-"), "line 3 is not an age identity")
}

func TestAFollowedRepositoryIsDecryptedOnceItsKeyArrives(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{
		"secret.yaml": sandbox.SOPSValuesSecret.Named("default", "values"),
		"web.yaml":    chartProfile(release{name: "web", more: "valuesFrom: [{kind: Secret, name: values}]"}),
	})
	awaitSync := func(reason string, message ...string) {
		t.Helper()
		f.eventually(func() error {
			sync := get[api.FleetSync](f, "fleetsync", "fleet")
			return missing(fmt.Sprint(sync.Ready().Reason, sync.Status.Refused), append(message, reason)...)
		})
	}
	f.apply(sopsKey("other", "key", sandbox.SOPSKey), syncOf("fleet", "GitRepository", "fleet"),
		fluxSource("GitRepository", "fleet", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 1s"))
	awaitSync(api.ReasonCommitRefused, "secret.yaml", "no age key fits; store one in the namespace default")

	f.apply(sopsKey("default", "key", sandbox.SOPSKey))
	c.await(values{"web": "sealed-stored"})

	// A pull request is checked with no key.
	checkout := f.tender.Dir + "/files/checkout"
	repo.git("clone", ".", checkout)
	f.file("checkout/web.yaml", chartProfile(release{name: "web", values: "extra: [added]", more: "valuesFrom: [{kind: Secret, name: values}]"}))
	request := f.try("", append(f.reviewer(), "plan", "-f", checkout, "--sync", "fleet")...)
	equal(f, "exit code of:\n"+request.String(), request.code, 1)
	f.mentions(request.stdout, "added")
	f.omits(request.String(), sandbox.SOPSPrefix)

	repo.git("rm", "web.yaml")
	repo.commit(tree{"secret.yaml": tampered(sandbox.SOPSValuesSecret.Named("default", "values"))})
	awaitSync(api.ReasonCommitRefused, "secret.yaml", "fails its MAC")
	c.settle()
	c.want(values{"web": "sealed-stored"})
	f.omits(f.run("get", "fleetsyncs", "-o", "json")+f.run("history", "web", "--diff"), sandbox.SOPSPrefix)
	f.wantUnseen(sandbox.SOPSPrefix)
}
