package limits_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// The kernel ends a process that passes either cap. The time is the processor's, so a busy machine fails no test.
const (
	memoryCapKiB   = 1 << 20
	timeCapSeconds = 20
	cappedVariable = "TENDER_TEST_CAPPED"
)

// capped runs the test again in a process of its own, and reports whether this is that process.
func capped(t *testing.T) bool {
	t.Helper()
	if os.Getenv(cappedVariable) != "" {
		return true
	}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector alone needs more than the caps allow")
	}
	t.Parallel()
	script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$@"`, memoryCapKiB, timeCapSeconds)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", os.Args[0], "-test.v", "-test.run", "/^"+regexp.QuoteMeta(t.Name()[strings.Index(t.Name(), "/")+1:])+"$")
	cmd.Env = append(os.Environ(), cappedVariable+"=1", "GOMAXPROCS=2")
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")) {
		t.Errorf("%v\n%.2000s", err, out)
	}
	return false
}

// filled repeats a piece for as long as a file may be.
func filled(start, piece, end string) []byte {
	text := append(make([]byte, 0, limits.FileBytes), start...)
	for len(text)+len(piece)+len(end) <= limits.FileBytes {
		text = append(text, piece...)
	}
	return append(text, end...)
}

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func admit[Text string | []byte](text Text) error {
	docs, err := document.Read("f", []byte(text))
	if err == nil {
		err = admission.CheckCount(docs)
	}
	if err == nil {
		_, err = admission.Admit(docs, "")
	}
	return err
}

// unpack makes an archive of files that hold zeros.
func unpack(files, size int) error {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	writer, zeros := tar.NewWriter(zipper), make([]byte, size)
	for i := range files {
		_ = writer.WriteHeader(&tar.Header{Name: fmt.Sprint(i), Size: int64(size)})
		_, _ = writer.Write(zeros)
	}
	_, _ = writer.Close(), zipper.Close()
	_, err := archive.Unpack(packed.Bytes())
	return err
}

func render(text string) error {
	_, err := template.Render("t", text, template.Scope{})
	return err
}

func build(files map[string]string) error {
	var tree []archive.File
	for path, text := range files {
		tree = append(tree, archive.File{Path: path, Data: []byte(text)})
	}
	_, err := kustomize.Build(tree, ".", nil)
	return err
}

func TestPastALimitComesARefusalUnderCapsOnMemoryAndTime(t *testing.T) {
	const (
		head       = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
		manyValues = "more than the limit of 2000000 keys and values"
		aliases    = "aliases expand to more than 32 MiB"
	)
	laughs := "a0: &a0 [x]\n" + numbered(40, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d, *a%[1]d]\n")
	for name, c := range map[string]struct {
		try  func() error
		want string
	}{
		"a large file":        {func() error { return admit(make([]byte, limits.FileBytes+1)) }, "larger than the limit of 64 MiB"},
		"a long JSON list":    {func() error { return admit(filled("[", "0,", "0]")) }, manyValues},
		"a long YAML list":    {func() error { return admit(filled("a: [", "0,", "0]")) }, manyValues},
		"keys with no values": {func() error { return admit(filled("a: {", "a,", "a}")) }, manyValues},
		"empty list items":    {func() error { return admit(filled("", "-\n", "")) }, manyValues},
		"many documents":      {func() error { return admit(filled("", "--- [0,0,0,0,0,0,0,0,0]\n", "")) }, manyValues},
		"deep JSON":           {func() error { return admit(filled("", "[", "")) }, "nested more than 500 levels"},
		"deep YAML":           {func() error { return admit(filled("a: ", "{a: ", "")) }, "nested more than 500 levels"},
		"aliases of aliases":  {func() error { return admit(laughs) }, aliases},
		"aliases of a List": {func() error {
			return admit("- &a {kind: List, items: [], " + numbered(100_000, "k%d: %d, ") + "}\n" + strings.Repeat("- *a\n", 100_000))
		}, aliases},
		"aliases of manifests in a string": {func() error {
			return admit("- &a ['#" + strings.Repeat("x", 1<<20) + "']\n" + strings.Repeat("- *a\n", 100_000))
		}, "within strings come to more than 64 MiB"},
		"merges within merges": {func() error {
			return admit("a: " + strings.Repeat("{<<: ", 400) + "{" + numbered(100_000, "k%d: %d, ") + strings.Repeat("}", 401))
		}, manyValues},
		"duplicates under a long key": {func() error {
			return admit(head + "? " + strings.Repeat("x", 1<<20) + "\n: {" + strings.Repeat("a: 1, ", 100_000) + "}")
		}, "is written a second time"},
		"many objects": {func() error {
			return admit(numbered(limits.ChangeObjects+1, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d-%d"}}`))
		}, "more than the limit of 50000 objects"},
		"many problems":     {func() error { return admit(head + numbered(100_000, "field%d: %d\n")) }, "there are more problems"},
		"a large ConfigMap": {func() error { return admit(head + "data: {a: " + strings.Repeat("x", limits.DataBytes+1) + "}") }, "the limit is 1 MiB"},

		"a large archive":        {func() error { return unpack(200, 1<<20) }, "larger than 100 MiB unpacked"},
		"an archive of nothings": {func() error { return unpack(limits.TreeFiles+1, 0) }, "more than 50000 files"},

		"endless output":      {func() error { return render(`{{ range 100000 }}{{ repeat 1000000 "x" }}{{ end }}`) }, "16 MiB"},
		"a vast value":        {func() error { return render(`{{ repeat 100000000000 "x" }}`) }, "16 MiB"},
		"a value that grows":  {func() error { return render(`{{ $a := "x" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}`) }, "16 MiB"},
		"an endless loop":     {func() error { return render(`{{ range 100000000000 }}{{ end }}`) }, "limit of"},
		"endless calls":       {func() error { return render(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`) }, "limit of 100"},
		"aliases in fromYaml": {func() error { return render("{{ fromYaml `" + laughs + "` }}") }, "16 MiB"},

		"a patch that doubles its object": {func() error {
			object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "A", "a": map[string]any{"b": strings.Repeat("x", 1<<10)}}}
			doubling := api.Patch{Target: &api.Target{Kind: "A"}, Patch: numbered(60, "- {op: copy, from: /a, path: /a/c%d-%d}\n")}
			_, err := patch.Apply([]*unstructured.Unstructured{object}, []patch.Named{{Patch: doubling}}, patch.Options{})
			return err
		}, "larger than 16 MiB"},
		"aliases in a Kustomize tree": {func() error {
			return build(map[string]string{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": head + laughs})
		}, aliases},
	} {
		t.Run(name, func(t *testing.T) {
			if !capped(t) {
				return
			}
			if err := c.try(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.500v, want %q", err, c.want)
			}
		})
	}
}
