package dashboard

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tenderfleet/tender/test/sandbox"
)

func helmProfile(name, repository, chart, version, values string) string {
	return fmt.Sprintf(`apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: %[1]s}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  helmCharts:
  - {repositoryURL: %[2]q, repositoryName: test, chartName: %[3]s, chartVersion: %[4]q, values: %[5]q, releaseName: %[1]s, releaseNamespace: "$TEST-{{ .Cluster.metadata.name }}"}`,
		name, repository, chart, version, values)
}

func TestReleasesLeadToTheirClusters(t *testing.T) {
	f := newFleet(t, "--retry-base=1m")
	files := map[string]string{"templates/a.yaml": `{{ with .Values.fail }}{{ fail . }}{{ end }}`}
	ingress, dns := sandbox.NewChart("ingress-nginx", "4.14.5", files), sandbox.NewChart("external-dns", "1.19.0", files)
	ingress.Metadata.AppVersion = "<b>1.14</b>"
	repo, err := sandbox.NewRepository("127.0.0.1:0", ingress, ingress.At("4.14.7"), ingress.At("4.15.1"), dns)
	f.must(err)
	t.Cleanup(repo.Close)
	p := f.signedIn("")
	p.press("gr")
	p.see("main", "No Helm release runs here")

	f.apply(f.cluster("a", "env: prod"), f.cluster("b", "env: prod"),
		helmProfile("ingress", repo.URL(), "ingress-nginx", "4.14.5", ""), helmProfile("dns", repo.URL(), "external-dns", "1.19.0", ""))
	p.want(texts(".releases td .badge"), "Up to date,Outdated")
	p.want(texts(".releases td:nth-child(3) div > a"), "2 clusters,2 clusters")
	p.see(".releases", "patch 4.14.7", "newest 4.15.1", "app <b>1.14</b>")

	f.apply(helmProfile("ingress", repo.URL(), "ingress-nginx", "4.15.1", "fail: broken"))
	p.click(".heading a.button")
	p.want(texts(".releases td .badge"), "Outdated")
	p.click(".releases td:nth-child(3) div > a")
	p.want(texts(".releases td:first-child > a"), "a,b")
	p.want(texts(".releases td:nth-child(4) small"), "4.15.1 is wanted,4.15.1 is wanted")
	p.want(texts(".releases td:nth-child(4) .badge"), "Failed,Failed")
	p.do(chromedp.EmulateViewport(360, 700))
	p.fits()
	p.click(".releases td:first-child > a")
	p.click(".heading a[href*=releases]")
	p.want(texts(".releases td .badge"), "Provisioned,Up to date,Failed,Outdated")
}
