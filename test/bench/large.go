package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	largeName = "platform"
	// A component is five objects.
	largeComponents = 20
	largeCRDs       = 20
	crdPath         = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
)

// largeWorkload has a chart for each run, since a CRD's name belongs to no namespace.
func (b *bench) largeWorkload(repository *sandbox.Repository) workload {
	return workload{
		name: "large chart", alone: true, configMaps: largeComponents,
		before: func(namespace string) error { return repository.Publish(largeChart(namespace)) },
		documents: func(namespace string) []string {
			return []string{helmProfile(largeName, helmChart(repository.URL(), largeMetadata(namespace), namespace, largeName, ""))}
		},
		baselines: []baseline{{"helm", 1, func(ctx context.Context, cluster *sandbox.Cluster, namespace string) (job, error) {
			return b.helmInstalls(ctx, cluster, namespace, largeChart(namespace), largeName)
		}}},
		after: removeCRDs,
	}
}

// removeCRDs spares later runs the API server's work on them, and helm the download of their schemas.
func removeCRDs(ctx context.Context, cluster *sandbox.Cluster, trial string) error {
	client := cluster.Client.CoreV1().RESTClient()
	count := func() (int, error) {
		var list metav1.PartialObjectMetadataList
		body, err := client.Get().AbsPath(crdPath).Param("labelSelector", "trial="+trial).
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		return len(list.Items), err
	}
	if made, err := count(); err != nil {
		return err
	} else if made != largeCRDs {
		return fmt.Errorf("%s has %d of %d CRDs", cluster.Name, made, largeCRDs)
	}
	if _, err := client.Delete().AbsPath(crdPath).Param("labelSelector", "trial="+trial).DoRaw(ctx); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		left, err := count()
		return left == 0, err
	})
}

func largeMetadata(trial string) sandbox.ChartMetadata {
	return sandbox.NewChart(largeName+"-"+trial, "1.0.0", nil).Metadata
}

// largeChart is shaped like an operator's: helpers, a block of values and five templates for each component, and CRDs
// of about 200 KB that embed one large, well-described type, as real ones embed a pod's.
func largeChart(trial string) sandbox.Chart {
	files := map[string]string{"templates/_helpers.tpl": largeHelpers}
	values := "global:\n  registry: registry.example\n  labels: {team: platform}\n"
	words := prose{rand.New(rand.NewPCG(1, 1))}
	for i := range largeComponents {
		component := fmt.Sprint("part", i+1)
		values += fmt.Sprintf(largeValues, component, words.sentence(300))
		for kind, body := range largeTemplates {
			files["templates/"+component+"/"+kind+".yaml"] = fmt.Sprintf(largeFrame, component, body)
		}
	}
	files["values.yaml"] = values
	embedded := words.schema(3)
	for i := range largeCRDs {
		own := words.schema(2)
		own.Properties["template"] = embedded
		schema, _ := yaml.Marshal(property{Type: "object", Properties: map[string]property{"spec": own, "status": words.schema(1)}})
		indented := "        " + strings.ReplaceAll(strings.TrimSpace(string(schema)), "\n", "\n        ")
		files[fmt.Sprintf("crds/part%d.yaml", i+1)] = fmt.Sprintf(largeCRD, i+1, trial, indented)
	}
	return sandbox.Chart{Metadata: largeMetadata(trial), Files: files}
}

// property is a node of a CRD's schema.
type property struct {
	Type        string              `json:"type"`
	Description string              `json:"description,omitempty"`
	Properties  map[string]property `json:"properties,omitempty"`
}

// prose draws the same text on every run.
type prose struct{ *rand.Rand }

var vocabulary = strings.Fields(`the a of to is if that this must may when which not be by for with field value name list container volume
	node secret key selector default optional empty specified controller namespace policy limit request label port path mode reference`)

func (p prose) sentence(length int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = vocabulary[p.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

func (p prose) schema(depth int) property {
	node := property{Type: []string{"string", "integer", "boolean"}[p.IntN(3)], Description: p.sentence(10 + p.IntN(30))}
	if depth > 0 {
		node.Type, node.Properties = "object", map[string]property{}
		for i := range 8 {
			node.Properties[fmt.Sprint(p.sentence(1), i)] = p.schema(depth - 1)
		}
	}
	return node
}
