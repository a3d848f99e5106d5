package resolve_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// answering is the pins of a function, and keeps what was wanted.
type answering struct {
	pins
	answer func(resolve.Want) wire.Source
	wants  []resolve.Want
}

func (a *answering) Want(want resolve.Want) *wire.Source {
	a.wants = append(a.wants, want)
	pin := wire.Source{Revision: "1.0.0@sha256:new", Blob: "new"}
	if a.answer != nil {
		pin = a.answer(want)
	}
	pin.ID = want.ID()
	return &pin
}

var profileKey = api.Key{Kind: api.KindClusterProfile, Name: "p"}

func storedWith(t *testing.T, labels, spec string, more ...string) *catalog.Catalog {
	t.Helper()
	stored := new(catalog.Catalog)
	draft := change.New(stored, time.Now())
	profile := fmt.Sprintf("{apiVersion: %s, kind: ClusterProfile, metadata: {name: p, labels: {%s}}, spec: {%s}}", profileKey.Kind.APIVersion(), labels, spec)
	draft.Apply([]byte(strings.Join(append(more, objects, profile), "\n---\n")), "")
	accepted, verdict := draft.Finish()
	if accepted == nil {
		t.Fatal(verdict.Problems)
	}
	if _, err := stored.Fold(accepted); err != nil {
		t.Fatal(err)
	}
	return stored
}

func firstUnit(t *testing.T, stored *catalog.Catalog, pins resolve.Pins) wire.Unit {
	t.Helper()
	resolver := resolve.New(stored, pins)
	cluster := catalog.Lookup[*api.Cluster](stored, api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: "a"})
	result := resolver.Use(api.KeyOf(cluster)).Resolve(profileKey, &catalog.Lookup[*api.Profile](stored, profileKey).Spec, cluster)
	revision, err := wire.Decode[wire.Revision](resolver.Untaken(result.Revision))
	if err != nil {
		t.Fatal(err)
	}
	return revision.Units[0]
}

func chartFrom(address, more string) string {
	return fmt.Sprintf("helmCharts: [{repositoryURL: %q, chartName: c, chartVersion: 1.x, releaseName: r, releaseNamespace: ns, %s}]", address, more)
}

func signingKey(key string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: fleet}, stringData: {cosign.pub: " + key + "}}"
}

const signedWithKey = "signatureVerification: {provider: PublicKey, secretRef: {name: key}}"

func TestSourcesThatUseNoNewFieldKeepTheirIDs(t *testing.T) {
	for spec, want := range map[string]string{
		chartFrom("oci://r.invalid", ""):                                     `{"request":{"chart":{"repositoryURL":"oci://r.invalid","name":"c","version":"1.x"}}}`,
		"policyRefs: [{kind: GitRepository, namespace: addons, name: repo}]": `{"request":{"git":{"url":"https://git.invalid/repo"}},"owner":"GitRepository/addons/repo"}`,
		"policyRefs: [{kind: OCIRepository, namespace: addons, name: late}]": `{"request":{"oci":{"url":"oci://oci.invalid/slow"}},"owner":"OCIRepository/addons/late"}`,
	} {
		pins := &answering{}
		firstUnit(t, storedWith(t, "", spec), pins)
		got := pins.wants[0]
		if got.ID() != wire.DigestOf(json.RawMessage(want)) {
			t.Errorf("got %s, want %s", wire.Canonical(got), want)
		}
	}
}

func TestATenantSharesNoFetchOfAChartOrThatAHelperMayServe(t *testing.T) {
	shop := api.Tenant{Namespace: "addons", Name: "shop"}
	labels := api.LabelTenantNamespace + ": addons, " + api.LabelTenantName + ": shop"
	own := "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: own, namespace: addons, labels: {" + labels + "}}, spec: {url: 'oci://r.invalid/a'}}"
	for _, c := range []struct {
		labels, spec string
		want         api.Tenant
	}{
		{labels, chartFrom("oci://r.invalid", ""), shop},
		{labels, chartFrom("https://r.invalid", ""), shop},
		{labels, "policyRefs: [{kind: OCIRepository, namespace: addons, name: own}]", shop},
		{"", chartFrom("oci://r.invalid", ""), api.Tenant{}},
	} {
		pins := &answering{}
		if unit := firstUnit(t, storedWith(t, c.labels, c.spec, own), pins); len(pins.wants) != 1 || pins.wants[0].Request.Access.Tenant != c.want {
			t.Errorf("%+v: wants %s, with the hold %+v", c, wire.Canonical(pins.wants), unit.Hold)
		} else if want := pins.wants[0]; want.Request.Chart != nil && want.Chart.Tenant != c.want {
			t.Errorf("%+v: the versions are listed for %s", c, want.Chart.Tenant)
		}
	}
}

func TestEachAddressThatATenantNamesIsConfined(t *testing.T) {
	labels := api.LabelTenantNamespace + ": addons, " + api.LabelTenantName + ": shop"
	repository := func(name, labels string) string {
		return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: " + name + ", namespace: addons, labels: {" + labels + "}}, spec: {url: 'https://r.invalid/a'}}"
	}
	const page = "policyRefs: [{remoteURL: {url: 'https://r.invalid/a'}}]"
	for _, c := range []struct {
		labels, spec string
		want         bool
	}{
		{labels, chartFrom("https://r.invalid", ""), true},
		{labels, page, true},
		{labels, "policyRefs: [{kind: GitRepository, namespace: addons, name: own}]", true},
		{labels, chartFrom("gitrepository://addons/platforms/chart", "options: {dependencyUpdate: true}"), true},
		{labels, "policyRefs: [{kind: GitRepository, namespace: addons, name: platforms}]", false},
		{"", chartFrom("https://r.invalid", ""), false},
		{"", page, false},
	} {
		pins := &answering{}
		firstUnit(t, storedWith(t, c.labels, c.spec, repository("own", labels), repository("platforms", "")), pins)
		last := pins.wants[len(pins.wants)-1]
		if confined := last.Pack != nil && last.Pack.Confined || last.Request != nil && last.Request.Access.Confined; confined != c.want {
			t.Errorf("%+v: wants %s", c, wire.Canonical(last))
		}
	}
}

func TestARenderedAddressMustSuitItsVerification(t *testing.T) {
	unit := firstUnit(t, storedWith(t, "", chartFrom(`{{ "https" }}://r.invalid`, signedWithKey), signingKey("a")), &answering{})
	if unit.Hold == nil || !strings.Contains(unit.Hold.Message, "signatureVerification is for") {
		t.Errorf("got the hold %+v", unit.Hold)
	}
}

func TestARollbackBringsBackNoTrustInAnOldKey(t *testing.T) {
	spec, secret := chartFrom("oci://r.invalid", signedWithKey), api.Key{Kind: api.KindSecret, Namespace: "fleet", Name: "key"}
	then, before := storedWith(t, "", spec, signingKey("old")), &answering{}
	firstUnit(t, then, before)
	id := before.wants[0].ID()
	for again, hold := range map[wire.Source]string{
		{Revision: "1.0.0@sha256:kept", Blob: "kept"}: "", {Failure: "not signed"}: "not signed", {Revision: "1.0.0@sha256:kept", Blob: "other"}: "other content",
	} {
		stored := storedWith(t, "", spec, signingKey("new"))
		stored.Get(profileKey).Rollback = &wire.Rollback{
			Objects: map[api.Key]wire.KeptObject{secret: {Object: wire.Canonical(then.Get(secret).Object), Over: resolve.ResourceVersion(stored, secret)}},
			Sources: map[api.Digest]wire.KeptSource{id: {Source: wire.Source{ID: id, Revision: "1.0.0@sha256:kept", Blob: "kept"}}},
		}
		unit := firstUnit(t, stored, &answering{answer: func(want resolve.Want) wire.Source {
			if request := want.Request; request.Chart.Name == "c@sha256:kept" && string(request.Trust.CosignKeys[0]) == "new" {
				return again
			}
			return wire.Source{Revision: "1.1.0@sha256:new", Blob: "new"}
		}})
		passes := unit.Hold == nil && unit.Release.Chart == "kept"
		if hold == "" && !passes || hold != "" && (unit.Hold == nil || !strings.Contains(unit.Hold.Message, hold) || unit.Release.Chart != "") {
			t.Errorf("with %+v: got the chart %q and the hold %+v", again, unit.Release.Chart, unit.Hold)
		}
	}
}

var codeKey = api.Key{Kind: api.KindGitRepository, Namespace: "addons", Name: "code"}

// readersOfCode are the ways in which a profile reads a repository.
var readersOfCode = []string{
	"policyRefs: [{kind: GitRepository, namespace: addons, name: code}]",
	chartFrom("gitrepository://addons/code/chart", ""),
	chartFrom("oci://r.invalid", "valuesFrom: [{kind: GitRepository, namespace: addons, name: code, path: values/a.yaml}]"),
}

func code(spec string) string {
	return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: code, namespace: addons}, spec: {url: 'https://git.invalid/code', " + spec + "}}"
}

func rollBackCode(stored *catalog.Catalog, to api.Object) *wire.Rollback {
	rollback := &wire.Rollback{Objects: map[api.Key]wire.KeptObject{codeKey: {Object: wire.Canonical(to), Over: resolve.ResourceVersion(stored, codeKey)}}}
	stored.Get(profileKey).Rollback = rollback
	return rollback
}

func wantHold(t *testing.T, name string, unit wire.Unit, hold string) {
	t.Helper()
	if (unit.Hold == nil) != (hold == "") || hold != "" && !strings.Contains(unit.Hold.Message, hold) {
		t.Errorf("%s: got the hold %+v, want %q", name, unit.Hold, hold)
	}
}

// oneFile has trees in which only the file of values is, with the tree's digest for its text. "moved" has that of "over".
type oneFile struct{ *answering }

func (oneFile) Tree(digest api.Digest) (archive.Tree, error) {
	return archive.NewTree([]archive.File{{Path: "values/a.yaml", Data: []byte(strings.Replace(string(digest), "moved", "over", 1))}}), nil
}

func TestWhatARollbackKeepsOfARepositoryIsVerifiedHoweverItIsRead(t *testing.T) {
	const signers = "{apiVersion: v1, kind: Secret, metadata: {name: signers, namespace: addons}, stringData: {a.asc: key}}"
	for i, spec := range readersOfCode {
		then, before := storedWith(t, "", spec, code("")), &answering{}
		firstUnit(t, then, before)
		id := before.wants[0].ID()
		overs := []api.Digest{""}
		if isValues := i == len(readersOfCode)-1; isValues {
			overs = append(overs, "over") // A single file stays kept when the source moves on.
		}
		for _, over := range overs {
			for again, hold := range map[wire.Source]string{{Revision: "sha1:kept", Blob: "kept"}: "", {Failure: "not signed"}: "not signed"} {
				stored := storedWith(t, "", spec, code("verify: {secretRef: {name: signers}}"), signers)
				rollBackCode(stored, then.Get(codeKey).Object).Sources = map[api.Digest]wire.KeptSource{
					id: {Source: wire.Source{ID: id, Revision: "main@sha1:kept", Blob: "kept"}, Over: over},
				}
				wantHold(t, spec, firstUnit(t, stored, oneFile{&answering{answer: func(want resolve.Want) wire.Source {
					if want.Request != nil && want.Request.Trust != nil && want.Request.Git.Ref.Commit == "kept" {
						return again
					}
					return wire.Source{Revision: "main@sha1:moved", Blob: "moved"}
				}}}), hold)
			}
		}
	}
}

func TestAnArtifactThatFluxHasNotVerifiedIsNotDeployed(t *testing.T) {
	// An empty verdict stands for a source without verify.
	published := func(digest, verdict string) api.Object {
		spec := `{"verify": {}}`
		if verdict == "" {
			spec = "{}"
		}
		object, err := admission.AdmitMirrored(wire.Mirrored{Key: codeKey, Object: fmt.Appendf(nil,
			`{"metadata": {"name": "code"}, "spec": %s, "status": {"artifact": {"url": "http://flux.invalid", "digest": %q}, "conditions": [{"type": "SourceVerified", "status": %q}]}}`,
			spec, digest, verdict)})
		if err != nil {
			t.Fatal(err)
		}
		return object
	}
	for name, c := range map[string]struct {
		kept, stored api.Object
		hold         string
	}{
		"no verify":                    {nil, published("a", ""), ""},
		"passed":                       {nil, published("a", "True"), ""},
		"failed":                       {nil, published("a", "False"), "verification failed"},
		"not checked yet":              {nil, published("a", "Unknown"), "waits for Flux"},
		"kept, and passed in its time": {published("a", "True"), published("b", "False"), ""},
		"kept, and failed in its time": {published("a", "False"), published("b", "True"), "verification failed"},
		"kept from before verify":      {published("a", ""), published("b", "True"), "from before it had verify"},
		"kept, and passed since":       {published("a", ""), published("a", "True"), ""},
		"kept, and failed since":       {published("a", ""), published("a", "False"), "verification failed"},
	} {
		for _, spec := range readersOfCode {
			stored := storedWith(t, "", spec, code(""))
			c.stored.SetResourceVersion(resolve.ResourceVersion(stored, codeKey))
			stored.Get(codeKey).Object = c.stored
			if c.kept != nil {
				rollBackCode(stored, c.kept)
			}
			wantHold(t, name+", "+spec, firstUnit(t, stored, &answering{}), c.hold)
		}
	}
}
