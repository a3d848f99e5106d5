package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

func TestACheckoutIsPlannedAsTheNextCommit(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	reviewer := f.reviewer()
	repo := f.newGit()
	const inGit = "{kind: GitRepository, namespace: default, name: fleet, path: "
	repo.commit(tree{
		"README.md": "# The fleet", "values/web.yaml": "value: one", "values/secret.yaml": sandbox.SOPSValues.Text(),
		"edited/a.yaml": configMap("edited", "1"), "untouched/a.yaml": configMap("untouched", "1"),
		"fleet/old.yaml": addon("old", "1", everywhere), "fleet/secret.yaml": sandbox.SOPSValuesSecret.Named("default", "sealed"),
		"fleet/web.yaml": join(
			chartProfile(release{name: "web", more: "valuesFrom: [" + inGit + "values/web.yaml}]"}, "policyRefs: ["+inGit+"edited}, "+inGit+"untouched}]"),
			chartProfile(release{name: "db", more: "valuesFrom: [{kind: Secret, namespace: default, name: sealed}]"})),
	})
	url := f.serveHTTP(behindPassword(repo)).URL + sandbox.GitPath
	f.apply(credentials("login", "username", "ann", "password", sitePassword), sopsKey("default", "key", sandbox.SOPSKey),
		fluxSource("GitRepository", "fleet", url, "secretRef: {name: login}"),
		syncOf("fleet", "GitRepository", "fleet", "path: fleet", "objects: {kinds: [ClusterProfile, ConfigMap, Secret], namespaces: [default]}"))
	f.wait()
	c.want(values{"web": "one", "edited": "1", "untouched": "1", "old": "1", "db": "sealed-stored"})
	deployed := time.Now()

	checkout := filepath.Join(f.tender.Dir, "files", "checkout")
	repo.git("clone", ".", checkout)
	plan := func(code int, flags ...string) string {
		t.Helper()
		r := f.try("", append([]string{"plan", "-f", filepath.Join(checkout, "fleet")}, flags...)...)
		if r.code != code {
			t.Fatalf("tender plan %v: exit code %d, want %d\n%s", flags, r.code, code, r)
		}
		return r.String()
	}
	bothSay := func(code int, parts ...string) (reviewers string) {
		t.Helper()
		for _, flags := range [][]string{nil, reviewer} {
			reviewers = plan(code, flags...)
			f.inOrder(reviewers, parts...)
			f.omits(reviewers, "untouched", sandbox.SOPSPrefix)
		}
		return reviewers
	}
	// Nothing says yet that the checkout is of the followed repository.
	equal(f, "with no difference", plan(0, slices.Concat(reviewer, []string{"--sync", "fleet"})...), "Nothing would change.\n")
	f.mentions(plan(2, "--sync", "flete"), "not found")
	repo.git("-C", checkout, "remote", "set-url", "origin", url)

	f.file("checkout/README.md", "# Our fleet")
	bothSay(1, "1 file would change, which reaches 0 clusters")

	f.file("checkout/values/web.yaml", "\uFEFFvalue: two\r\n")
	f.file("checkout/edited/a.yaml", configMap("edited", "2"))
	f.must(os.Remove(filepath.Join(checkout, "fleet/old.yaml")))
	f.omits(bothSay(1, "Resources/ConfigMap/default/old of old is removed from 1 cluster", "clusterprofile/old is pruned", "web 1.0.0 is reconfigured",
		"the file values/web.yaml would change", "+  value: two", `+  value: "2"`, "delete ConfigMap $NS/old"), "Not checked")

	// The stored key opens these files, and a reviewer's chart gets nothing of them.
	f.publish("curious", tree{"templates/a.yaml": rendering(`{{ .Values.value | upper }}`)})
	f.file("checkout/fleet/new.yaml", join(chartProfile(release{name: "file", chart: "curious", more: "valuesFrom: [" + inGit + "values/secret.yaml}]"}),
		chartProfile(release{name: "inline", chart: "curious", values: sandbox.SOPSValues.Text()}),
		chartProfile(release{name: "stored", chart: "curious", more: "valuesFrom: [{kind: Secret, namespace: default, name: sealed}]"})))
	shown := bothSay(1, "file 1.0.0 is new", "inline 1.0.0 is new", "stored 1.0.0 is new")
	f.inOrder(shown, "$NS/file [diff", "value: STAND-IN-", "$NS/inline [diff", "value: STAND-IN-", "$NS/stored [diff", "value: STAND-IN-")
	f.omits(shown, "SEALED")
	f.file("checkout/fleet/secret.yaml", sandbox.SOPSSecret.Named("default", "sealed"))
	f.mentions(plan(2, reviewer...), "secret/sealed: its values are not compared", "has type Opaque")

	f.file("checkout/fleet/new.yaml", "\n"+sveltosCluster("default", "mine"))
	bothSay(2, "fleet/new.yaml:2: SveltosCluster default/mine: is outside the kinds")
	c.wantNoWrites(deployed)
}
