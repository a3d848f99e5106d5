package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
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
		name: "graph of 42 profiles", configMaps: len(graph),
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
		baselines: []baseline{{"client-go", 2, func(_ context.Context, cluster *sandbox.Cluster, namespace string) (job, error) {
			client, err := connectedClient(cluster, namespace)
			return func(ctx context.Context) error { return applyGraph(ctx, client, namespace, graph) }, err
		}}},
		figures: func(c comparison) []figure {
			// Each cluster is probed once before the change's work.
			return []figure{{"Requests for each object, beside the probes", float64(median(c.tender).requests-clusterCount) / float64(clusterCount*len(graph)), 1}}
		},
	}
}

// connectedClient has a connection of its own, which is open, as Tender's is after its first probe.
func connectedClient(cluster *sandbox.Cluster, user string) (*kubernetes.Clientset, error) {
	config, err := restConfigOf(cluster, user)
	if err != nil {
		return nil, err
	}
	// With a proxy function client-go neither shares the transport nor keeps it for ever.
	config.Proxy = http.ProxyFromEnvironment
	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		_, err = client.Discovery().ServerVersion()
	}
	return client, err
}

func applyConfigMap(ctx context.Context, client kubernetes.Interface, namespace, name, content string) error {
	_, err := client.CoreV1().ConfigMaps(namespace).Patch(ctx, name, types.ApplyPatchType,
		[]byte(configMap(namespace, name, content)), metav1.PatchOptions{FieldManager: "bench"})
	return err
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
			return applyConfigMap(ctx, client, namespace, name, "text")
		})
	}
	return group.Wait()
}
