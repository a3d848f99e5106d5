package dashboard

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// promotion takes one ConfigMap with a value to staging, and past a manual gate to production.
func promotion(value string) string {
	return `apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterPromotion
metadata: {name: web}
spec:
  profileSpec:
    policyRefs: [{kind: ConfigMap, namespace: default, name: web}]
  stages:
  - {name: staging, clusterSelector: {matchLabels: {env: staging}}, trigger: {manual: {}}}
  - {name: production, clusterSelector: {matchLabels: {env: prod}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: web, annotations: {projectsveltos.io/template: "true"}}
data:
  content.yaml: |
    {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "$TEST-{{ .Cluster.metadata.name }}", name: web}, data: {colour: ` + value + `}}`
}

func TestAPromotionShowsWhichRevisionIsWhere(t *testing.T) {
	web := card("web")
	revisions, steps := texts(web+" td:nth-child(2)"), texts(web+" td .badge")
	f := newFleet(t)
	p := f.signedIn("")
	p.press("gp")
	p.see("main", "No promotions yet")

	f.apply(f.cluster("a", "env: staging"), f.cluster("b", "env: prod"), promotion("red"))
	p.want(steps, "Awaiting approval,Not reached")
	p.want(revisions, "revision 1,none yet")
	p.runShown(web)
	p.want(steps, "Passed,Passed")

	f.apply(promotion("blue"))
	p.want(steps, "Awaiting approval,Not reached")
	p.want(revisions, "revision 2,revision 1")
	p.want(texts(web+" .ratio"), "1 / 1,1 / 1")
	p.click(web + " h2 a")
	p.want(texts(card("Runs")+" .badge"), "Progressing,Completed")
	p.see(web, "tender promote web --revision 2", "tender abort web --revision 2")
	p.do(chromedp.EmulateViewport(360, 700))
	p.fits()

	if shown := p.runShown(web); !strings.Contains(shown, "colour: blue") {
		t.Errorf("promote shows no diff:\n%s", shown)
	}
	p.want(revisions, "revision 2,revision 2")
}
