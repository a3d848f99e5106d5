package document_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/document"
)

const (
	first = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    Grüße 🚢\n    ---\n    end\n"
	other = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n"
	clean = first + "---\n" + other

	firstJSON = `{"apiVersion":"v1","data":{"text":"Grüße 🚢\n---\nend\n"},"kind":"ConfigMap","metadata":{"name":"a"}}`
	otherJSON = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
	bom       = "\uFEFF"
)

func encode[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func read(t *testing.T, text string) []document.Document {
	t.Helper()
	docs, err := document.Read("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func item(marker, text string) string {
	return marker + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
}

func TestAFileAsPeopleSaveItGivesTheSameObjects(t *testing.T) {
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	untyped := strings.NewReplacer("apiVersion: v1\nkind: ConfigMap\n", "")
	for name, text := range map[string]string{
		"clean":                       clean,
		"blanks after ---":            first + "--- \t \n" + other,
		"a comment after ---":         first + "--- # next\n" + other,
		"documents of only comments":  "# head\n---\n# nothing\n---\n" + first + "---\n\n---\n{}\n---\nnull\n---\n" + other + "---\n# end",
		"an end marker":               first + "...\n---\n" + other + "...\n",
		"a directive":                 "%YAML 1.2\n---\n" + clean,
		"a directive after a comment": "# head\n%YAML 1.2\n---\n" + first + "...\n%YAML 1.2\n---\n" + other,
		"no last newline":             strings.TrimSuffix(clean, "\n"),
		"BOM":                         bom + clean,
		"files joined with their BOM": bom + first + bom + "---\n" + bom + other,
		"CRLF":                        windows,
		"CR":                          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":                    wide(bom+windows, binary.LittleEndian),
		"UTF-16BE":                    wide(bom+clean, binary.BigEndian),
		"JSON one after another":      firstJSON + "\n" + otherJSON,
		"JSON between ---":            firstJSON + "\n---\n" + otherJSON,
		"a JSON array with tabs":      "[\n\t" + firstJSON + ",\n\t" + otherJSON + "\n]",
		"JSON with surrogate pairs":   strings.Replace(firstJSON, "🚢", `\ud83d\udea2`, 1) + otherJSON,
		"a JSON List":                 bom + `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + "," + otherJSON + "]}",
		"a List":                      "apiVersion: v1\nitems:\n" + item("- ", first) + item("- ", other) + "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
		"a List in a List":            "kind: List\nitems:\n" + item("- ", "kind: List\nitems:\n"+item("- ", first)) + item("- ", other) + "---\nkind: List\nitems: []",
		"a ConfigMapList":             "apiVersion: v1\nkind: ConfigMapList\nitems:\n" + item("- ", untyped.Replace(first)) + item("- ", untyped.Replace(other)),
		"a list of strings":           item("- |\n  ", first) + item("- |\n  ", other),
		"anchors and merges":          "- <<: &head {apiVersion: v1, kind: ConfigMap}\n" + item("  ", untyped.Replace(first)) + "- <<: *head\n  metadata: {name: b}\n",
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for i, doc := range read(t, text) {
				got = append(got, encode(doc.Content))
				if doc.Origin.Index != i+1 || doc.Duplicates != nil {
					t.Errorf("document %d is %s, with the duplicates %v", i+1, doc.Origin, doc.Duplicates)
				}
			}
			if strings.Join(got, "\n") != firstJSON+"\n"+otherJSON {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAnExportedObjectLosesWhatItsServerAdded(t *testing.T) {
	content := read(t, other+`  uid: x
  resourceVersion: "7"
  generation: 2
  creationTimestamp: 2026-01-02T03:04:05Z
  managedFields: [{manager: kubectl}]
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
`)[0].Content
	document.StripServerFields(content)
	if encode(content) != otherJSON {
		t.Errorf("got %s", encode(content))
	}
}

func TestAResourceWhoseKindEndsInListIsOneObject(t *testing.T) {
	docs := read(t, "kind: AllowList\nmetadata: {name: a}\nitems: [{ip: x}, {ip: z}]")
	if len(docs) != 1 || docs[0].Content["kind"] != "AllowList" {
		t.Errorf("got %v", docs)
	}
}

func TestOriginsAndDuplicatesHaveTheirLines(t *testing.T) {
	docs := read(t, "# head\n"+clean+"spec:\n  list:\n  - {a: 1, a: 2}\n  - <<: {b: 1}\n    b: 2\n")
	if got := fmt.Sprint(docs[0].Origin, "; ", docs[1].Origin, "; ", docs[1].Duplicates); got !=
		"f.yaml, document 1 (line 2); f.yaml, document 2 (line 12); [{spec.list[0].a 18}]" {
		t.Errorf("got %s", got)
	}
}

func TestAliasesShareNoMemory(t *testing.T) {
	content := read(t, "a: &x {k: v}\nb: *x")[0].Content
	content["a"].(map[string]any)["k"] = "changed"
	if encode(content["b"]) != `{"k":"v"}` {
		t.Errorf("got %s", encode(content))
	}
}

func TestFaultsNameTheirLineAndQuoteNothing(t *testing.T) {
	bomb := "a0: &a0 [hunter2]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, want := range map[string]string{
		"a: 1\nb:\n\tc: hunter2":           "line 3: invalid YAML: found character that cannot start any token; indent with spaces",
		"a:\n  b: 1\n  c: 2\n d: hunter2":  "line 4: invalid YAML: did not find expected key; check the indentation",
		"a: 1\nb: *hunter2":                "line 2: invalid YAML: an alias names no anchor",
		"a: 1\n---\nhunter2":               "line 3: expected an object with apiVersion and kind, found a string",
		"a: 1\nb: {{ hunter2 }}":           "line 2: a map cannot be a key",
		"a:\u00a0hunter2\nb: 1":            "has a no-break space",
		"```yaml\na: 1\n```":               "remove the ``` lines",
		"// hunter2\n{\n\"a\": 1}":         "JSON has no comments",
		"a: !!int hunter2":                 "line 1: the value does not fit its tag",
		"a: .inf":                          "line 1: JSON has no infinity",
		"a: 1\n<<: hunter2":                "line 2: << needs a map",
		"a: 1\nb: hunter2\xe9":             "line 2: this is neither UTF-8 nor UTF-16",
		wide(first, binary.LittleEndian):   "line 1: this is neither UTF-8 nor UTF-16 with a byte order mark",
		"\xff\xfea\x00b":                   "ends in half a character",
		"{\"a\": 1,\n\"b\": \"hunter2\"":   "line 2: invalid JSON: the text ends",
		"{\"a\": 1\n\"b\": \"hunter2\"}":   "invalid JSON: check the commas",
		"- |\n  a: 1\n  b: *hunter2":       "line 3: invalid YAML",
		"a: &x [*x]":                       "an anchor contains itself",
		`{"a":` + strings.Repeat("[", 600): "nested more than 500 levels",
		bomb:                               "aliases expand to more than 32 MiB",
	} {
		_, err := document.Read("f.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestReadMap(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "{}",
		"# nothing\n":            "{}",
		"---\nkind: List\n---\n": `{"kind":"List"}`,
		"a: 1\n---\nb: 2":        "v, line 3: a second document begins here, but only one is allowed",
		"- a":                    "v, line 1: expected a map of key: value, found a list",
	} {
		content, err := document.ReadMap("v", []byte(text))
		got := encode(content)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestScalarsResolveAsInKubectl(t *testing.T) {
	scalars := rapid.OneOf(
		rapid.SampledFrom(strings.Fields(`yes No on OFF y n ~ null 2026-01-02 1:30 0644 0o17 0x1F 0b11 1_000 1.0 1.10 1e3 .5 +1 089 "1" 'no' !!str`)),
		rapid.StringMatching(`[-+]?[0-9.][0-9._eExo]{0,5}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		text := []byte("value: " + scalars.Draw(t, "scalar"))
		theirs, err := yaml.YAMLToJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		if ours, err := document.ReadMap("v", text); err != nil || encode(ours) != string(theirs) {
			t.Fatalf("got %s, %v; kubectl reads %s", encode(ours), err, theirs)
		}
	})
}

func TestAnyTextInJSONComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.OneOf(rapid.String(), rapid.Just("<<")), rapid.String()).Draw(t, "fields")
		if got, err := document.ReadMap("v", []byte(encode(want))); err != nil || encode(got) != encode(want) {
			t.Fatalf("got %s, %v", encode(got), err)
		}
	})
}
