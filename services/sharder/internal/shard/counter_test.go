package shard

import (
	"fmt"
	"maps"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// clusters are named from c<from> up to, but without, c<to>.
func clusters(key string, from, to int) (records []wire.Record) {
	for i := from; i < to; i++ {
		records = append(records, annotated("lib.projectsveltos.io/v1beta1", api.KindCluster, fmt.Sprint("c", i), key))
	}
	return records
}

func annotated(apiVersion string, kind api.Kind, name, key string) wire.Record {
	return wire.Record{Object: fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"namespace": "default", "name": %q, "annotations": {%q: %q}}}`,
		apiVersion, kind, name, api.AnnotationShardKey, key)}
}

func TestCounterFollowsTheClusters(t *testing.T) {
	var counter Counter
	if !counter.Blank() {
		t.Error("a new counter is not blank")
	}
	for i, step := range []struct {
		name   string
		change wire.Change
		want   Sizes
	}{
		{"an empty key is the default shard", wire.Change{Put: clusters("", 0, 1)}, Sizes{}},
		{"so is its name", wire.Change{Put: clusters("default", 0, 1)}, Sizes{}},
		{"only clusters count", wire.Change{Put: []wire.Record{annotated("v1", api.KindConfigMap, "c0", "a")}}, Sizes{}},
		{"one cluster needs a worker", wire.Change{Put: clusters("a", 0, 1)}, Sizes{"a": 1}},
		{"500 need no more", wire.Change{Put: clusters("a", 0, 500)}, Sizes{"a": 1}},
		{"501 do", wire.Change{Put: clusters("a", 500, 501)}, Sizes{"a": 2}},
		{"one moves", wire.Change{Put: clusters("b", 0, 1)}, Sizes{"a": 1, "b": 1}},
		{"the last one goes", wire.Change{Delete: []api.Key{{Kind: api.KindCluster, Namespace: "default", Name: "c0"}}}, Sizes{"a": 1}},
		{"ten workers are the most", wire.Change{Put: clusters("a", 0, 5001)}, Sizes{"a": 10}},
		{"a snapshot replaces all", wire.Change{Snapshot: true, Put: clusters("c", 0, 1)}, Sizes{"c": 1}},
	} {
		step.change.Number = api.ChangeNumber(i + 1)
		for range 2 {
			if err := counter.Fold(&step.change); err != nil {
				t.Fatal(err)
			}
			if got := counter.Sizes(); !maps.Equal(got, step.want) || counter.Blank() {
				t.Fatalf("%s: got %v (blank: %t), want %v", step.name, got, counter.Blank(), step.want)
			}
		}
	}
}
