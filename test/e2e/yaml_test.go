package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
)

// savedForms returns the documents as people save them, by the name of each form. All mean the same.
func savedForms(f *fleet, documents ...string) map[string]string {
	clean := f.expand(join(documents...))
	var objects, exported []string
	for _, each := range documents {
		object, err := yaml.YAMLToJSON([]byte(f.expand(each)))
		f.must(err)
		objects = append(objects, string(object))
		withServerFields := strings.Replace(string(object), `"metadata":{`, `"status":{"observedGeneration":7},"metadata":{`+
			`"uid":"0b6f1c5e-1111-2222-3333-444444444444","resourceVersion":"812","generation":7,"creationTimestamp":"2024-01-02T03:04:05Z",`+
			`"managedFields":[{"manager":"kubectl","operation":"Update","apiVersion":"v1"}],`, 1)
		if strings.Contains(each, "\nkind: ConfigMap") {
			withServerFields = strings.Replace(withServerFields, `"status":{"observedGeneration":7},`, "", 1)
		}
		exported = append(exported, withServerFields)
	}
	asList := func(items []string) string {
		return `{"apiVersion":"v1","kind":"List","metadata":{"resourceVersion":""},"items":[` + strings.Join(items, ",") + "]}"
	}
	exportedYAML, err := yaml.JSONToYAML([]byte(asList(exported)))
	f.must(err)
	return map[string]string{
		"BOM":        "\ufeff" + clean,
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"JSON":       strings.Join(objects, "\n"),
		"List":       asList(objects),
		"exported":   string(exportedYAML),
		"separators": "---\n# Only a comment.\n---  \n" + strings.ReplaceAll(clean, "\n---\n", "\n--- # The next one.\n") + "\n---\n",
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFilesAsSavedEqualTheCleanFile(t *testing.T) {
	f := newFleet(t)
	documents := []string{source("web", configMap("web", "grüße")), profile("web", everywhere, policyRefs("web"))}
	clean := f.expand(join(documents...))
	forms := savedForms(f, documents...)
	forms["UTF-16LE"], forms["UTF-16BE"] = inUTF16(binary.LittleEndian, clean), inUTF16(binary.BigEndian, clean)
	forms["anchors"] = join(documents[0], strings.NewReplacer("{name: web}", "{name: &name web}", "name: web}]", "name: *name}]").Replace(documents[1]))
	stored := func() string {
		return fmt.Sprint(get[api.Profile](f, "clusterprofile", "web").Spec.PolicyRefs, get[api.Profile](f, "clusterprofile", "web").Spec.ClusterSelector,
			get[struct{ Data map[string]string }](f, "configmap", "web"))
	}
	f.apply(clean)
	want := stored()
	for name, text := range forms {
		f.pipe(clean, "delete", "-f", "-", "--yes")
		f.run("apply", "-f", f.file(name+".yaml", text))
		equal(f, name, stored(), want)
	}
}

func TestSourcesAsSavedEqualTheCleanSource(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	documents := []string{configMap("one", "grüße"), configMap("two", "2")}
	f.deploy(source("web", documents...), profile("web", everywhere, policyRefs("web")))
	c.settle()
	deployed := time.Now()
	for name, text := range savedForms(f, documents...) {
		f.deploy(source("web", text))
		equal(f, name, c.values(), values{"one": "grüße", "two": "2"})
	}
	c.settle()
	c.wantNoWrites(deployed)
}

func TestSeparatorInsideABlockScalarIsText(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(`apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: web}
data:
  content.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: $NS, name: text}
    data:
      value: |
        above
        ---
        kind: Secret
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: $NS, name: next}
    data: {value: "{{ not a template }}"}`, profile("web", everywhere, policyRefs("web")))
	c.want(values{"text": "above\n---\nkind: Secret\n", "next": "{{ not a template }}"})
}

func TestFilesOfOneNameInTwoFoldersBothApply(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.file("tree/a/x.yaml", addon("one", "1", everywhere))
	f.file("tree/b/x.yaml", addon("two", "2", everywhere))
	f.file("tree/README.md", "Not: a: manifest")
	f.run("apply", "-R", "-f", f.tender.Dir+"/files/tree", "--wait", timeoutFlag())
	c.want(values{"one": "1", "two": "2"})
}

func TestLongNamesWithDotsWork(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("long", bare)
	c.namespace, c.name = strings.Repeat("n", 63), strings.Repeat("eu.west-1.", 10)+"example"
	c.add()
	// The two differ only past the length of a label value.
	prefix := strings.Repeat("team.add-on.", 12)
	f.deploy(source("one", configMap("one", "1")), profile(prefix+"one", everywhere, policyRefs("one")),
		profile(prefix+"two", everywhere, dependsOn(prefix+"one"), helmCharts(release{name: "two"})))
	c.want(values{"one": "1", "two": "default"})

	labels := map[string]bool{}
	for _, each := range list[api.ClusterSummary](f, "clustersummary", "-A") {
		labels[each.Labels[api.LabelClusterProfileName]] = true
		for key, value := range each.Labels {
			equal(f, "faults of the label "+key, len(validation.IsValidLabelValue(value)), 0)
		}
	}
	equal(f, "distinct profile labels", len(labels), 2)

	f.withdraw(prefix+"one", prefix+"two")
	c.want(values{})
}
