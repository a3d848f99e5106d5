package decrypt_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/sops/sopstest"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/decrypt"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const (
	password = "hunter2"
	secret   = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: " + password + "}}"
	open     = "{apiVersion: v1, kind: ConfigMap, metadata: {name: open}}"
)

// world has one cluster, and one repository, in the namespace fleet. Every address serves the same files.
type world struct {
	t        *testing.T
	stored   catalog.Catalog
	resolver *resolve.Resolver
	files    []archive.File
	blobs    map[api.Digest][]byte
	// dirty has the clusters that the last change was to plan again.
	dirty map[api.Key]bool
}

func newWorld(t *testing.T, files ...archive.File) *world {
	w := &world{t: t, files: files, blobs: map[api.Digest][]byte{}}
	w.resolver = resolve.New(&w.stored, w)
	w.resolver.Decryption = &resolve.Decryption{Decrypter: decrypt.New(), Files: func(api.Digest) ([]archive.File, error) { return w.files, nil }}
	w.apply("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a, namespace: fleet}}",
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo, namespace: fleet}, spec: {url: 'https://git.invalid/repo'}}")
	return w
}

func (w *world) Want(resolve.Want) *wire.Source {
	return &wire.Source{Revision: "1.0.0", Blob: wire.DigestOf(w.files)}
}

func (w *world) Tree(api.Digest) (archive.Tree, error) {
	return archive.NewTree(slices.Clone(w.files)), nil
}

func (w *world) apply(documents ...string) {
	w.t.Helper()
	draft := change.New(&w.stored, time.Now())
	draft.Apply([]byte(strings.Join(documents, "\n---\n")), "")
	accepted, verdict := draft.Finish()
	if len(verdict.Problems) > 0 {
		w.t.Fatal(verdict.Problems)
	}
	w.dirty = map[api.Key]bool{}
	if accepted == nil {
		return
	}
	touched, err := w.stored.Fold(accepted)
	if err != nil {
		w.t.Fatal(err)
	}
	for _, key := range touched {
		w.resolver.Invalidate(key, w.dirty)
	}
}

// resolve stores a profile, and returns its revision.
func (w *world) resolve(kind api.Kind, spec string) *wire.Revision {
	w.t.Helper()
	key := api.Key{Kind: kind, Name: "p"}
	if kind == api.KindProfile {
		key.Namespace = "fleet"
	}
	w.apply(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: p, namespace: %q}, spec: {%s}}", kind.APIVersion(), kind, key.Namespace, spec))
	cluster := catalog.Lookup[*api.Cluster](&w.stored, api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: "a"})
	result := w.resolver.Use(api.KeyOf(cluster)).Resolve(key, &catalog.Lookup[*api.Profile](&w.stored, key).Spec, cluster)
	maps.Copy(w.blobs, w.resolver.TakeBlobs())
	revision, err := wire.Decode[wire.Revision](w.blobs[result.Revision])
	if err != nil {
		w.t.Fatal(err)
	}
	return revision
}

func (w *world) read(c wire.Content, blob api.Digest) (paths []string, text string) {
	w.t.Helper()
	files, err := archive.Unpack(w.blobs[blob])
	if !c.Tree {
		var keys map[string][]byte
		err = json.Unmarshal(w.blobs[blob], &keys)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			files = append(files, archive.File{Path: key, Data: keys[key]})
		}
	}
	if err != nil {
		w.t.Fatal(err)
	}
	for _, file := range files {
		paths, text = append(paths, file.Path), text+string(file.Data)
	}
	return paths, text
}

func file(path, text string) archive.File { return archive.File{Path: path, Data: []byte(text)} }

func keySecret(namespace string, key sopstest.Key, labelled bool) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: %s, labels: {%s: '%v'}}, stringData: {a.agekey: %s}}",
		namespace, api.LabelSOPSKey, labelled, key.Identity)
}

func holder(kind, text string) string {
	fields := map[string]string{"ConfigMap": "data", "Secret": "type: " + api.SecretTypeProfile + ", stringData"}
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: held, namespace: fleet}, %s: {k: %q}}", kind, fields[kind], text)
}

func chart(fields string) string {
	return "helmCharts: [{repositoryURL: 'https://charts.invalid', repositoryName: r, chartName: c, chartVersion: 1.0.0, releaseNamespace: a, releaseName: a, " + fields + "}]"
}

func TestEachPlaceIsDecrypted(t *testing.T) {
	key, other := sopstest.NewKey(t), sopstest.NewKey(t)
	encrypted := key.Encrypt(t, "a.yaml", secret, sopstest.SecretData)
	files := []archive.File{
		file("plain/z.yaml", encrypted), file("plain/a.yaml", open), file("elsewhere/a.yaml", other.Encrypt(t, "a.yaml", secret, "")),
		file("built/kustomization.yaml", "{resources: [../plain/z.yaml], configMapGenerator: [{name: a, files: [../elsewhere/a.yaml]}]}"),
	}
	const repo = "kind: GitRepository, name: repo, path: "
	for _, c := range []struct {
		spec, place string
		paths       []string
	}{
		{"policyRefs: [{kind: ConfigMap, name: held}]", "ConfigMap fleet/held, key k", []string{"k"}},
		{"policyRefs: [{kind: Secret, name: held}]", "Secret fleet/held, key k", []string{"k"}},
		{"policyRefs: [{" + repo + "plain}]", "GitRepository fleet/repo, file plain/z.yaml", []string{"plain/z.yaml", "plain/a.yaml"}},
		{"policyRefs: [{remoteURL: {url: 'https://site.invalid/a.tgz'}, path: plain}]", "file plain/z.yaml", []string{"plain/z.yaml", "plain/a.yaml"}},
		{"kustomizationRefs: [{" + repo + "built}]", "file plain/z.yaml", []string{"plain/z.yaml", "elsewhere/a.yaml", "built/kustomization.yaml"}},
		{"kustomizationRefs: [{" + repo + "none, valuesFrom: [{kind: ConfigMap, name: held}]}]", "key k", []string{"k"}},
		{chart("valuesFrom: [{kind: ConfigMap, name: held}]"), "key k", []string{"k"}},
		{chart("valuesFrom: [{" + repo + "plain/z.yaml}]"), "file plain/z.yaml", []string{"plain/z.yaml"}},
		{chart("") + ", patchesFrom: [{kind: ConfigMap, name: held}]", "key k", []string{"k"}},
		{chart(fmt.Sprintf("values: %q", encrypted)), "values", nil},
		{chart("") + fmt.Sprintf(", patches: [{patch: %q}]", encrypted), "patches[0]", nil},
	} {
		w := newWorld(t, files...)
		w.apply(holder("ConfigMap", encrypted), holder("Secret", encrypted))
		hold := w.resolve(api.KindClusterProfile, c.spec).Units[0].Hold
		if hold == nil || hold.State != api.StateFailed || !strings.Contains(hold.Message, c.place+" is encrypted with SOPS for "+key.Recipient) {
			t.Errorf("%s: with no key, the hold is %+v", c.spec, hold)
		}

		w.apply(keySecret("keys", key, true))
		if len(w.dirty) != 1 {
			t.Errorf("%s: the key has %d clusters planned again", c.spec, len(w.dirty))
		}
		revision := w.resolve(api.KindClusterProfile, c.spec)
		unit := &revision.Units[0]
		if unit.Hold != nil || !revision.Decrypted(unit) {
			t.Fatalf("%s: with the key, the unit is %+v", c.spec, unit)
		}
		var paths []string
		plain, decoy := fmt.Sprint(revision.Patches), ""
		if unit.Release != nil {
			plain, decoy = plain+unit.Release.Values, unit.Release.DecoyValues
		}
		for _, content := range append(unit.Contents(), revision.PatchesFrom...) {
			if content.Decrypted() {
				paths, plain = w.read(content, content.Blob)
				_, decoy = w.read(content, content.Decoy)
			}
			if content.Decrypted() && !slices.Contains(revision.Blobs(), content.Decoy) {
				t.Errorf("%s: the decoy would be collected", c.spec)
			}
		}
		if !slices.Equal(paths, c.paths) || !strings.Contains(plain, password) || strings.Contains(decoy, password) {
			t.Errorf("%s: the files are %v, with %q and the decoy %q", c.spec, paths, plain, decoy)
		}
		for _, blob := range w.blobs {
			if strings.Contains(string(blob), key.Identity) {
				t.Errorf("%s: a blob has the key", c.spec)
			}
		}
		if stored := wire.Canonical(w.stored.Get(api.Key{Kind: api.KindClusterProfile, Name: "p"}).Object); strings.Contains(string(stored), password) {
			t.Errorf("%s: the stored profile has the password", c.spec)
		}
	}
}

func TestAProfileHasOnlyTheKeysOfItsNamespace(t *testing.T) {
	key := sopstest.NewKey(t)
	w := newWorld(t)
	w.apply(holder("ConfigMap", key.Encrypt(t, "a.yaml", secret, "")))
	for _, step := range []struct {
		secret           string
		profile, cluster bool
	}{
		{keySecret("other", key, true), false, true},
		{keySecret("fleet", key, false), false, true},
		{keySecret("fleet", key, true), true, true},
		{keySecret("other", key, false), true, true},
		{keySecret("fleet", sopstest.NewKey(t), true), false, false},
	} {
		w.apply(step.secret)
		for kind, want := range map[api.Kind]bool{api.KindProfile: step.profile, api.KindClusterProfile: step.cluster} {
			if hold := w.resolve(kind, "policyRefs: [{kind: ConfigMap, name: held}]").Units[0].Hold; (hold == nil) != want {
				t.Errorf("after %s, a %s has the hold %+v", step.secret, kind, hold)
			}
		}
	}
}

func TestDigestsFollowThePlainText(t *testing.T) {
	const spec = "policyRefs: [{kind: GitRepository, name: repo, path: secret}, {kind: GitRepository, name: repo, path: open}], " +
		"kustomizationRefs: [{kind: GitRepository, name: repo, path: open}]"
	units := func(text string) []wire.Unit {
		key := sopstest.NewKey(t)
		w := newWorld(t, file("secret/a.yaml", key.Encrypt(t, "a.yaml", text, "")), file("open/a.yaml", open), file("open/kustomization.yaml", "resources: [a.yaml]"),
			file("open/operator.yaml", strings.Replace(key.Encrypt(t, "a.yaml", secret, sopstest.SecretData), "kind: Secret", "kind: SopsSecret", 1)))
		w.apply(keySecret("fleet", key, true))
		revision := w.resolve(api.KindClusterProfile, spec)

		w.resolver = resolve.New(&w.stored, w)
		for i, without := range w.resolve(api.KindClusterProfile, spec).Units {
			if same := without.Digest == revision.Units[i].Digest; same == (i == 0) {
				t.Errorf("%s has the same digest as with no decryption: %v", without.ID.Name, same)
			}
		}
		return revision.Units
	}
	first := units(secret)[0].Digest
	if again := units(secret)[0].Digest; again != first {
		t.Error("another key gives another digest")
	}
	if changed := units(strings.Replace(secret, password, "other", 1))[0].Digest; changed == first {
		t.Error("another password gives the same digest")
	}
}
