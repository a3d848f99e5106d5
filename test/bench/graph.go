package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/test/fixture"
)

const everywhere = "clusterSelector: {matchLabels: {env: bench}}"

func profile(name string, spec ...string) string {
	return fmt.Sprintf("apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {name: %s}\nspec: {%s}", name, strings.Join(spec, ", "))
}

func configMap(namespace, name, content string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": %q, "name": %q}, "data": {"content": %q}}`, namespace, name, content)
}

func graphWorkload() workload {
	graph := fixture.DeepGraph()
	return workload{
		name: "graph of 42 profiles", baseline: "client-go", limit: 10, configMaps: len(graph),
		documents: func(namespace string) (documents []string) {
			for _, name := range graph.Names() {
				spec := []string{"dependsOn: [" + strings.Join(graph[name], ", ") + "]", "policyRefs: [{kind: ConfigMap, name: " + name + "}]"}
				if slices.Contains(fixture.Roots(), name) {
					spec = append(spec, everywhere)
				}
				documents = append(documents, profile(name, spec...), configMap("default", name, configMap(namespace, name, "text")))
			}
			return documents
		},
		prepare: func(config *rest.Config, namespace string) (func(context.Context) error, error) {
			client, err := kubernetes.NewForConfig(config)
			if err != nil {
				return nil, err
			}
			// This opens the connection, as Tender's first probe does.
			_, err = client.Discovery().ServerVersion()
			return func(ctx context.Context) error { return applyGraph(ctx, client, namespace, graph) }, err
		},
	}
}

// applyGraph writes each ConfigMap the moment that its prerequisites are written.
func applyGraph(ctx context.Context, client kubernetes.Interface, namespace string, graph fixture.Graph) error {
	done := map[string]chan struct{}{}
	for name := range graph {
		done[name] = make(chan struct{})
	}
	var group errgroup.Group
	for name, prerequisites := range graph {
		group.Go(func() error {
			defer close(done[name])
			for _, prerequisite := range prerequisites {
				<-done[prerequisite]
			}
			_, err := client.CoreV1().ConfigMaps(namespace).Patch(ctx, name, types.ApplyPatchType,
				[]byte(configMap(namespace, name, "text")), metav1.PatchOptions{FieldManager: "bench"})
			return err
		})
	}
	return group.Wait()
}
