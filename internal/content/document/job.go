package document

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/redact"
)

// ReadJob reads the Job of a jobCheck from the keys of a ConfigMap or Secret. The Job may leave out its kind and apiVersion.
func ReadJob(keys map[string][]byte) (map[string]any, error) {
	if len(keys) != 1 {
		return nil, redact.Errorf("must have exactly one key, which holds the Job, and has %d", len(keys))
	}
	key := slices.Collect(maps.Keys(keys))[0]
	job, err := ReadMap("key "+key, keys[key])
	if err != nil {
		return nil, err
	}
	for field, want := range map[string]string{"kind": "Job", "apiVersion": "batch/v1"} {
		if written := job[field]; written != nil && written != want {
			return nil, redact.Errorf("key %s holds something other than a Job of batch/v1", redact.Safe(key))
		}
		job[field] = want
	}
	if problem := jobProblem(job); problem != "" {
		return nil, redact.Errorf("the Job in key %s %s", redact.Safe(key), problem)
	}
	StripServerFields(job)
	delete(job, "status")
	return job, nil
}

// jobProblem finds what keeps Tender from sending a Job. The API server judges the rest.
func jobProblem(job map[string]any) redact.Safe {
	if SOPSInObject(job) != "" {
		return redact.Safe(ErrEncrypted.Error())
	}
	if containers, _, _ := unstructured.NestedSlice(job, "spec", "template", "spec", "containers"); len(containers) == 0 {
		return "has no container in spec.template.spec.containers"
	}
	metadata, isMap := job["metadata"].(map[string]any)
	if !isMap && job["metadata"] != nil {
		return "must have a map as its metadata"
	}
	// The accessors would take a field of the wrong type for an absent one.
	for _, field := range []string{"name", "generateName", "namespace"} {
		if _, isText := metadata[field].(string); !isText && metadata[field] != nil {
			return redact.Safe("must have a string as its metadata." + field)
		}
	}
	if _, _, err := unstructured.NestedStringMap(metadata, "annotations"); err != nil && metadata["annotations"] != nil {
		return "must have only strings in its metadata.annotations"
	}
	return ""
}
