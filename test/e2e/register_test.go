package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestAddingAClusterAgainChangesOnlyWhatTheFlagsName(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare, "--label", "tier=gold")
	f.deploy(addon("web", "one", everywhere))
	f.apply(document("lib.projectsveltos.io/v1beta1", "SveltosCluster", "name: a, labels: {region: eu}, annotations: {owner: me}",
		[]string{"data: {zone: north}", "consecutiveFailureThreshold: 7"}))
	before := get[api.Cluster](f, "cluster", "a")
	equal(f, "labels from --label after an apply", before.Labels["env"]+" "+before.Labels["tier"], "test gold")

	c.useToken()
	again := []string{"cluster", "add", "a", "--kubeconfig", c.kubeconfigFile(), "--wait"}
	f.mentions(f.run(again...), "a unchanged", "a-sveltos-kubeconfig configured")
	f.deploy(addon("web", "two", everywhere))
	equal(f, "writes with the new credentials", c.writes().Names(), []string{"web"})

	f.run(append(again, "--label", "tier=silver")...)
	after := get[api.Cluster](f, "cluster", "a")
	before.Labels["tier"] = "silver"
	equal(f, "labels", after.Labels, before.Labels)
	equal(f, "annotations", after.Annotations, before.Annotations)
	equal(f, "spec", after.Spec, before.Spec)
	c.want(values{"web": "two"})
	f.mentions(f.fail("", append(again, "--renew-interval=1m")...), "without --create-service-account")
}

func TestAddingAClusterAgainKeepsItsRenewal(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", spare, "--create-service-account", "--renew-interval=1s", "--token-duration=2h")
	c.awaitRenewal(time.Time{})
	before := get[api.Cluster](f, "cluster", "a")
	for _, flags := range [][]string{{"--create-service-account"}, nil} {
		f.run(append([]string{"cluster", "add", "a", "--kubeconfig", c.kubeconfigFile()}, flags...)...)
		equal(f, "spec", get[api.Cluster](f, "cluster", "a").Spec, before.Spec)
	}
	equal(f, "warning", c.awaitRenewal(time.Now()).Warning, "")
}
