package decrypt_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/content/sops/sopstest"
	"github.com/tenderfleet/tender/services/planner/internal/decrypt"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

func newReader() *folder.Reader {
	return &folder.Reader{Build: func(_ context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
		return kustomize.Build(files, dir, nil)
	}}
}

// readWith gives a folder's problems or, if it has none, its objects and what is skipped.
func readWith(t *testing.T, r *folder.Reader, key sopstest.Key, tree map[string]string) string {
	t.Helper()
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		files = append(files, file(name, tree[name]))
	}
	r.Keys = decrypt.New().ForFolder(resolve.Keys{Ring: sopstest.Ring(t, key), Namespace: "fleet"})
	reading := r.Read(t.Context(), files, ".")
	if reading.Problems != nil {
		if text := fmt.Sprint(reading.Problems); strings.Contains(text, password) {
			t.Errorf("the problems have the password: %s", text)
		}
		return fmt.Sprint(reading.Problems)
	}
	var found []string
	for _, doc := range reading.Documents {
		switch object := doc.Object.(type) {
		case *corev1.Secret:
			found = append(found, fmt.Sprintf("Secret %s", object.Data["password"]))
		case *corev1.ConfigMap:
			found = append(found, fmt.Sprintf("ConfigMap %.16s", object.Data["values.yaml"]))
		}
	}
	return strings.Join(append(found, reading.Skipped...), ", ")
}

func TestAFollowedFolderIsDecrypted(t *testing.T) {
	key, other := sopstest.NewKey(t), sopstest.NewKey(t)
	data := func(k sopstest.Key, text string) string { return k.Encrypt(t, "a.yaml", text, sopstest.SecretData) }
	whole := func(k sopstest.Key, text string) string { return k.Encrypt(t, "a.yaml", text, "") }
	const (
		settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: open}, data: {a: " + password + "}}"
		badLabel = "{apiVersion: v1, kind: Secret, metadata: {name: db, labels: {a: '" + password + "!'}}}"
		copies   = "replacements: [{source: {kind: Secret, fieldPath: stringData.password}, targets: [{select: {name: open}, fieldPaths: [data.a], options: {create: true}}]}]"
	)
	values := whole(other, "password: "+password)
	for _, c := range []struct {
		name string
		tree map[string]string
		want string
	}{
		{"a Secret", map[string]string{"a.yaml": data(key, secret)}, "Secret hunter2"},
		{"wholly encrypted", map[string]string{"a.yaml": whole(key, secret)}, "Secret hunter2"},
		{"what is not Tender's needs no key", map[string]string{
			"a.yaml": data(key, secret), "values.yaml": values, "b.yaml": data(other, secret+"\n---\n{apiVersion: apps/v1, kind: Deployment}"),
		}, "Secret hunter2, b.yaml, values.yaml"},
		{"a wrong key", map[string]string{"a.yaml": data(other, secret)}, "a.yaml: is encrypted with SOPS for " + other.Recipient + ", and no age key fits; store one in the namespace fleet"},
		{"a bad MAC", map[string]string{"a.yaml": strings.Replace(data(key, secret), "name: db", "name: web", 1)}, "a.yaml: is encrypted with SOPS and fails its MAC"},
		{"a ConfigMap", map[string]string{"a.yaml": data(key, settings)}, "make it a Secret"},
		{"a fault in an encrypted value", map[string]string{"a.yaml": whole(key, badLabel)}, "may quote an encrypted value"},
		{"a fault beside one", map[string]string{"a.yaml": data(key, strings.Replace(secret, "metadata", "typo: a, metadata", 1))}, "typo: unknown field"},

		{"a tree", map[string]string{
			"kustomization.yaml": "{resources: [a.yaml], secretGenerator: [{name: b, envs: [b.env]}], configMapGenerator: [{name: c, files: [values.yaml]}]}",
			"a.yaml":             whole(key, secret), "b.env": key.Encrypt(t, "b.env", "password=other", ""), "values.yaml": values, "unread.yaml": data(other, secret),
		}, "Secret hunter2, ConfigMap password: ENC[AE, Secret other"},
		{"a wrong key in a tree", map[string]string{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": data(other, secret)}, "a.yaml: is encrypted with SOPS for"},
		{"a patch of a ConfigMap", map[string]string{
			"kustomization.yaml": "{resources: [a.yaml], patches: [{path: b.yaml}]}", "a.yaml": open, "b.yaml": data(key, settings),
		}, "make it a Secret"},
		{"a value that is copied", map[string]string{
			"kustomization.yaml": "resources: [a.yaml, b.yaml]\n" + copies, "a.yaml": open, "b.yaml": data(key, secret),
		}, "make it a Secret"},
		{"a fault of the tree", map[string]string{"kustomization.yaml": "resources: [a.yaml, none.yaml]", "a.yaml": data(key, secret)}, "none.yaml does not exist"},
		{"a fault that quotes a value", map[string]string{"kustomization.yaml": key.Encrypt(t, "a.yaml", "resources: ["+password+"]", "")}, "may quote an encrypted value"},
	} {
		if got := readWith(t, newReader(), key, c.tree); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFolderIsNotReadWithAKeyThatIsGone(t *testing.T) {
	key, r := sopstest.NewKey(t), newReader()
	tree := map[string]string{"a.yaml": key.Encrypt(t, "a.yaml", secret, "")}
	before, after := readWith(t, r, key, tree), readWith(t, r, sopstest.NewKey(t), tree)
	if before != "Secret "+password || !strings.Contains(after, "no age key fits") {
		t.Errorf("got %q, and then %q", before, after)
	}
}
