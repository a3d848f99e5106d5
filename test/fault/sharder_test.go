package fault

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/test/sandbox"
)

func TestKillingTheLeadingSharderLosesNothing(t *testing.T) {
	f := newFleet(t, "planner", "status")
	clusters, host := f.addClusters(2), suite.box.Clusters[0]
	_, err := host.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.name}}, metav1.CreateOptions{})
	f.must(err)
	// Each sharder has a user of its own.
	start := func(user string) (sharder *sandbox.Member, writes func() sandbox.Requests) {
		access, err := host.User(f.name + "-" + user)
		f.must(err)
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		f.must(clientcmd.WriteToFile(access.Config(), kubeconfig))
		sharder = f.start("sharder", "--kubeconfig", kubeconfig, "--namespace", f.name, "--image", "tender:test", "--worker-nats", f.NATS.URL())
		return sharder, func() sandbox.Requests {
			requests, err := host.Audit.By(f.name + "-" + user)
			f.must(err)
			return requests.Writes()
		}
	}
	awaitDeployments := func(want ...string) {
		f.await("the Deployments "+strings.Join(want, ", "), func() (any, bool) {
			list, err := host.Client.AppsV1().Deployments(f.name).List(t.Context(), metav1.ListOptions{})
			f.must(err)
			var names []string
			for _, deployment := range list.Items {
				names = append(names, deployment.Name)
			}
			return names, slices.Equal(names, want)
		})
	}

	leader, _ := start("leader")
	clusters[0].setShard("kept")
	awaitDeployments("tender-deployer-kept")
	_, heirsWrites := start("heir")
	clusters[1].setShard("old")
	awaitDeployments("tender-deployer-kept", "tender-deployer-old")
	f.none("write from the replica that stands by", heirsWrites())

	leader.Kill()
	clusters[1].setShard("new")
	awaitDeployments("tender-deployer-kept", "tender-deployer-new")
	f.none("delete of the shard that stayed", heirsWrites().Verbs("delete").Where(func(r sandbox.Request) bool { return r.Name == "tender-deployer-kept" }))
}
