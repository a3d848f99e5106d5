package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestClusterConfigurationListsWhatIsDeployed(t *testing.T) {
	f := newFleet(t)
	f.addCluster("a", bare)
	inventory := func() (lines []string) {
		for _, each := range list[api.ClusterConfiguration](f, "clusterconfigurations") {
			equal(f, "name", each.Name, "sveltos--a")
			for _, p := range slices.Concat(each.Status.ClusterProfileResources, each.Status.ProfileResources) {
				for _, feature := range p.Features {
					owner := fmt.Sprintf("%s/%s %s", p.ClusterProfileName, p.ProfileName, feature.FeatureID)
					for _, r := range feature.Resources {
						lines = append(lines, fmt.Sprint(owner, " ", r.Kind, " ", r.Name, " ", r.LastAppliedTime.IsZero()))
					}
					for _, chart := range feature.Charts {
						lines = append(lines, fmt.Sprint(owner, " ", chart.ReleaseName, " ", chart.ChartVersion, " ", chart.RepoURL))
					}
				}
			}
		}
		return sorted(lines)
	}
	f.deploy(f.allFeatures("web", "one"), f.allFeatures("tried", "one", dryRun),
		source("own", configMap("own", "1")), namespacedProfile("default", "team", everywhere, policyRefs("own")))
	const own = "/team Resources ConfigMap own false"
	equal(f, "inventory", inventory(), []string{
		own, "web/ Helm web-chart 1.0.0 " + f.repo.URL(), "web/ Kustomize ConfigMap web-built false", "web/ Resources ConfigMap web-plain false",
	})
	f.withdraw("web", "tried")
	equal(f, "inventory", inventory(), []string{own})
	f.run("delete", "profile", "team", "--yes", "--wait", timeoutFlag())
	equal(f, "configurations", len(list[api.ClusterConfiguration](f, "clusterconfigurations")), 0)
}
