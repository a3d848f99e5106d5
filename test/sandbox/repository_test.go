package sandbox

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

func TestHelmReadsTheRepository(t *testing.T) {
	box, err := tools.Open()
	if err != nil {
		t.Fatal(err)
	}
	helm, err := box.Path(t.Context(), tools.Helm)
	if err != nil {
		t.Fatal(err)
	}
	chart := NewChart("app", "1.0.0", map[string]string{"templates/a.yaml": "version: {{ .Chart.Version }}"})
	repository, err := NewRepository("127.0.0.1:0", chart)
	if err != nil {
		t.Fatal(err)
	}
	defer repository.Close()
	if err := repository.PadIndex(100 << 10); err != nil {
		t.Fatal(err)
	}
	render := func(ctx context.Context) string {
		cmd := exec.CommandContext(ctx, helm, "template", "app", "--repo", repository.URL(), "--version", "2.0.0")
		cmd.Env = []string{"HOME=" + t.TempDir()}
		out, _ := cmd.CombinedOutput() // The output tells which way it went.
		return string(out)
	}
	if out := render(t.Context()); !strings.Contains(out, "not found") {
		t.Errorf("before the version is published, helm says: %s", out)
	}
	if err := repository.Publish(chart.At("2.0.0")); err != nil {
		t.Fatal(err)
	}
	if out := render(t.Context()); !strings.Contains(out, "version: 2.0.0") {
		t.Errorf("after the version is published, helm says: %s", out)
	}
	index, archive := repository.Requests(IndexFile), repository.Requests("app-2.0.0.tgz")
	if index != 2 || archive != 1 {
		t.Errorf("counted %d requests for the index and %d for the archive, want 2 and 1", index, archive)
	}
}
