package document_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/content/document"
)

func TestReadJob(t *testing.T) {
	const spec = "spec: {template: {spec: {containers: [{name: a}]}}}"
	for text, want := range map[string]string{
		spec: "",
		spec + "\nkind: Job\napiVersion: batch/v1\nstatus: {active: 1}": "",
		spec + "\nkind: CronJob":                      "something other than a Job",
		spec + "\nmetadata: a":                        "must have a map",
		spec + "\nmetadata: {namespace: 7}":           "metadata.namespace",
		spec + "\nmetadata: {annotations: {a: true}}": "metadata.annotations",
		spec + "\n---\n" + spec:                       "a second document",
		"spec: {template: {spec: {containers: []}}}":  "has no container",
		"": "has no container",
	} {
		job, err := document.ReadJob(map[string][]byte{"job.yaml": []byte(text)})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		if err == nil && (job["kind"] != "Job" || job["apiVersion"] != "batch/v1" || job["status"] != nil) {
			t.Errorf("%q is read as %v", text, job)
		}
	}
	if _, err := document.ReadJob(map[string][]byte{"a": []byte(spec), "b": []byte(spec)}); !strings.Contains(fmt.Sprint(err), "exactly one key") {
		t.Errorf("two keys: %v", err)
	}
}
