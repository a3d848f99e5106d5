package fault

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

const promotion = `apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterPromotion
metadata: {name: web}
spec:
  profileSpec: {policyRefs: [{kind: ConfigMap, namespace: default, name: web}]}
  stages:
  - {name: staging, clusterSelector: {matchLabels: {stage: staging}}, trigger: {manual: {delay: 1s}}}
  - {name: production, clusterSelector: {matchLabels: {stage: production}}}`

func TestPromotionOutlivesEachServiceAlone(t *testing.T) {
	services := []string{"planner", "status", "deployer"}
	f := newFleet(t, services...)
	clusters := f.addClusters(2)
	staging, production := clusters[0], clusters[1]
	f.run("", "label", "sveltoscluster", staging.name, "stage=staging")
	f.run("", "label", "sveltoscluster", production.name, "stage=production")
	promoted := values{}
	for _, service := range services {
		replace := func() {
			f.running(service)[0].Kill()
			f.start(service)
		}
		// Each kill races with the steps that the command before it has set off.
		content, _, _ := strings.Cut(addon("web", service), "---\n")
		f.apply(content, promotion)
		replace()
		f.wait()
		f.equal("staging after a kill of the "+service, staging.values(), values{"web": service})
		f.equal("production after a kill of the "+service, production.values(), promoted)

		f.run("", "promote", "web")
		replace()
		f.wait()
		promoted = values{"web": service}
		f.want(promoted)
	}
	var run api.PromotionRun
	f.must(json.Unmarshal([]byte(f.run("", "get", "promotionrun", "web", "-o", "json")), &run))
	f.equal("runs", len(run.Spec.History), len(services))
	f.equal("phase", run.Spec.Phase, api.RunCompleted)
	f.wantNothingDeleted()
}
