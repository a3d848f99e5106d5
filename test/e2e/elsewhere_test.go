package e2e

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

func TestActiveWindowFollowsItsTimeZone(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	// In UTC these times would be closed. Etc/GMT-6 is six hours east of it.
	edge := func(after time.Duration) string {
		return "CRON_TZ=Etc/GMT-6 " + time.Now().UTC().Add(6*time.Hour+after).Format("4 15 * * *")
	}
	f.deploy(sveltosCluster("default", "a", fmt.Sprintf("activeWindow: {from: %q, to: %q}", edge(-time.Hour), edge(time.Hour))), c.secret(), addon("web", "1", everywhere))
	c.want(values{"web": "1"})
}

func TestChartNamesNoIDsOnOpenShift(t *testing.T) {
	f := newStoppedFleet(t)
	helm, err := suite.box.Tools.Path(t.Context(), tools.Helm)
	f.must(err)
	render := func(flags ...string) string {
		cmd := exec.CommandContext(t.Context(), helm, append([]string{"template", "tender", tenderChart, "--kube-version=1.34.0", "--set=mode=services"}, flags...)...)
		cmd.Env = []string{"HOME=" + f.tender.Dir}
		return execute(cmd, "").String()
	}
	f.mentions(render(), "runAsUser: 65532", "fsGroup: 65532")
	onOpenShift := render("--api-versions=security.openshift.io/v1")
	f.mentions(onOpenShift, "runAsNonRoot: true")
	f.omits(onOpenShift, "65532")
}
