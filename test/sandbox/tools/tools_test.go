package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPathPrefersPATHToAssets(t *testing.T) {
	onPath, assets := t.TempDir(), t.TempDir()
	for _, file := range []string{filepath.Join(onPath, "etcd"), filepath.Join(assets, "etcd"), filepath.Join(assets, "kubectl")} {
		if err := os.WriteFile(file, nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", onPath)
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	box := Box{Dir: t.TempDir(), Progress: io.Discard}
	for tool, dir := range map[Tool]string{Etcd: onPath, Kubectl: assets} {
		if got, err := box.Path(t.Context(), tool); err != nil || filepath.Dir(got) != dir {
			t.Errorf("Path(%s) = %q, %v; want it in %s", tool, got, err, dir)
		}
	}
	if _, err := box.Path(t.Context(), "kubelet"); err == nil || !strings.Contains(err.Error(), "kubelet") {
		t.Errorf("an unknown tool gave %v", err)
	}
}

func TestAnInterruptedInstallationIsRepeatedAndAWholeOneIsNot(t *testing.T) {
	box := Box{Dir: t.TempDir(), Progress: io.Discard}
	attempts := 0
	from := source{name: "thing", install: func(_ context.Context, dir string) error {
		attempts++
		if err := os.Mkdir(dir, 0o700); err != nil || attempts > 1 {
			return err
		}
		return errors.New("interrupted")
	}}
	for i, wantErr := range []bool{true, false, false} {
		if _, err := box.ensure(t.Context(), from); (err != nil) != wantErr {
			t.Fatalf("call %d: %v", i+1, err)
		}
	}
	if attempts != 2 {
		t.Errorf("installed %d times, want 2", attempts)
	}
}

func TestDownloadChecksTheChecksum(t *testing.T) {
	sum := fmt.Sprintf("%x\n", sha256.Sum256([]byte("program")))
	files := map[string]string{"/good": "program", "/good.sha256": sum, "/cut": "prog", "/cut.sha256": sum}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, content)
	}))
	defer server.Close()
	for path, want := range map[string]string{"/good": "program", "/cut": "checksum", "/absent": "404"} {
		dir := t.TempDir()
		err := fromURL(Scheduler, "v1", server.URL+path).install(t.Context(), dir)
		written, _ := os.ReadFile(filepath.Join(dir, "bin", string(Scheduler)))
		got := string(written)
		if err != nil && got == "" {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", path, got, want)
		}
	}
}
