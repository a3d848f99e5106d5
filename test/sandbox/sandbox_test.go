package sandbox

import (
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Tests that say "not one write" are only as good as this witness.
func TestAuditTellsUsersAndWritesApart(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	box, err := Start(t.Context(), ClusterOptions{Name: "one", Workloads: true})
	must(err)
	defer box.Close()
	cluster := box.Clusters[0]
	for _, user := range []string{"first", "second"} {
		access, err := cluster.User(user)
		must(err)
		config, err := access.REST()
		must(err)
		maps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: user}}
		_, err = maps.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		must(err)
		_, err = maps.Create(t.Context(), object, metav1.CreateOptions{})
		must(err)
		must(maps.Delete(t.Context(), user, metav1.DeleteOptions{}))
		_, err = maps.List(t.Context(), metav1.ListOptions{})
		must(err)
	}
	requests, err := cluster.Audit.By("first")
	must(err)
	writes := requests.Writes().In("default").On("configmaps").Succeeded()
	if len(requests) != 4 || len(requests.Reads()) != 1 || !slices.Equal(writes.Names(), []string{"first", "first"}) {
		t.Fatalf("want a dry run, two writes and a read, got\n%s", requests)
	}
	if later := writes.Since(writes[0].Received); len(later) != 1 || later[0].Verb != "delete" {
		t.Errorf("want the delete after the create, got\n%s", later)
	}
	must(box.Close())
	if _, err := os.Stat(box.Dir); !os.IsNotExist(err) {
		t.Errorf("the directory outlived the sandbox: %v", err)
	}
	if _, err := cluster.Client.Discovery().ServerVersion(); err == nil {
		t.Error("the API server outlived the sandbox")
	}
}
