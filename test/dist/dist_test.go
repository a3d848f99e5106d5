// Package dist tests the files of a release.
package dist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

func TestAReleaseWorksOutsideTheCheckout(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a release")
	platform := runtime.GOOS + "/" + runtime.GOARCH
	// With a release's own flags, Go would compile every library a second time.
	run(t, "../..", "make", "dist", "DIST="+dir, "VERSION=v1.2.3-rc.4", "PLATFORMS="+platform, "DIST_BUILD=go build")
	name := "tender_1.2.3-rc.4_" + runtime.GOOS + "_" + runtime.GOARCH
	archive, chart := name+".tar.gz", "tender-1.2.3-rc.4.tgz"

	var sums string
	for _, file := range []string{chart, archive} {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, dir, file)), file)
	}
	if got := string(read(t, dir, "SHA256SUMS")); got != sums {
		t.Errorf("SHA256SUMS has\n%swant\n%s", got, sums)
	}

	run(t, dir, "tar", "-xzf", archive)
	unpacked := filepath.Join(dir, name)
	mentions(t, run(t, unpacked, "./tender", "version"), "tender v1.2.3-rc.4 ", platform)
	mentions(t, run(t, unpacked, "./tender", "validate", "-f", "examples/demo/profiles"), "clusterprofile/shop is valid")

	box, err := tools.Open()
	if err != nil {
		t.Fatal(err)
	}
	helm, err := box.Path(t.Context(), tools.Helm)
	if err != nil {
		t.Fatal(err)
	}
	mentions(t, run(t, dir, helm, "show", "chart", chart), "version: 1.2.3-rc.4", "appVersion: v1.2.3-rc.4")
	// The checkout's chart has the CRDs and the configuration of NATS only as symbolic links.
	mentions(t, run(t, dir, helm, "template", "tender", chart, "--set", "mode=services,bridge.enabled=true"),
		"name: clusterprofiles.config.projectsveltos.io", "sync_interval")
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func read(t *testing.T, dir, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func mentions(t *testing.T, output string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}
