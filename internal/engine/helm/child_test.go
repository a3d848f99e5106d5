package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/tenderfleet/tender/internal/content/renderer"
)

// chartWith packs a chart named web that has one file.
func chartWith(t *testing.T, name, content string) *Archive {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipper)
	for name, content := range map[string]string{"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", name: content} {
		_ = writer.WriteHeader(&tar.Header{Name: "web/" + name, Size: int64(len(content))})
		_, _ = writer.Write([]byte(content))
	}
	if err := errors.Join(writer.Close(), zipper.Close()); err != nil {
		t.Fatal(err)
	}
	archive, _ := NewArchive(packed.Bytes())
	return archive
}

func TestAChartsErrorsSayWhere(t *testing.T) {
	r := renderer.Renderer{Pool: renderer.NewPool(renderer.DefaultLimits())}
	const a = "templates/a.yaml"
	for _, c := range []struct{ file, content, want string }{
		{a, "\n{{ if }}", "chart template web/templates/a.yaml:2"},
		{a, "\n\n{{ .Values.a.b }}", "chart template web/templates/a.yaml:3"},
		{a, `{{ fail "template: web/templates/secret.yaml:7" }}`, "chart template web/templates/a.yaml:1"},
		{a, "a: b\nc: d: e", "output of template web/templates/a.yaml, line 2"},
		{"values.schema.json", `{"required": ["a"]}`, "values schema"},
		{"values.yaml", "[", "chart"},
		{"templates/NOTES.txt", `{{ repeat 34000000 "x" }}`, "chart web: made more than the limit of 32 MiB of output"},
	} {
		request := renderRequest{Release: common.ReleaseOptions{Name: "web", Namespace: "shop"}}
		_, err := renderChart.Run(t.Context(), r, chartWith(t, c.file, c.content).job(), request)
		if failure, is := errors.AsType[*renderer.Error](err); !is || failure.Summary() != c.want {
			t.Errorf("%s: got %#v, want %q", c.content, failure, c.want)
		}
	}
}

func TestEverySecretOfALookupIsSeenAndMayBeEdited(t *testing.T) {
	for body, want := range map[string]int{
		`{"kind":"Secret","data":{"a":"real"}}`:                                       1,
		`{"kind":"SecretList","items":[{"data":{"a":"real"}},{"data":{"b":"real"}}]}`: 2,
		`{"kind":"ConfigMap","data":{"kind":"Secret"}}`:                               0,
	} {
		answer, err := showSecrets([]byte(body), func(secret map[string]any) { secret["data"] = "decoy" })
		if err != nil || strings.Count(string(answer), "decoy") != want || strings.Contains(string(answer), "real") {
			t.Errorf("%s: got %s, %v", body, answer, err)
		}
	}
}
