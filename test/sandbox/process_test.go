package sandbox

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The test runs itself as a parent whose child and grandchild inherit a pipe. The pipe closes when all have ended.
func TestChildrenDieWhenTheParentIsKilled(t *testing.T) {
	if log := os.Getenv("SANDBOX_PARENT_LOG"); log != "" {
		child := exec.Command("/bin/sh", "-c", "sleep 300 & echo started; wait")
		child.Stdout = os.Stdout
		process, err := StartProcess(child, log)
		if err != nil {
			t.Fatal(err)
		}
		<-process.exited
		return
	}
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "SANDBOX_PARENT_LOG="+filepath.Join(t.TempDir(), "log"))
	parent.Stdout = input
	if err := errors.Join(parent.Start(), input.Close(), output.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Errorf("the child printed %q, %v", line, err)
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a child outlived its parent: %v", err)
	}
}

func TestAFailedStartQuotesTheLog(t *testing.T) {
	process, err := StartProcess(exec.Command("/bin/sh", "-c", "echo no such flag >&2; exit 2"), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	err = process.await(t.Context(), func(context.Context) error { return errors.New("not ready") })
	if err == nil || !strings.Contains(err.Error(), "no such flag") || !strings.Contains(err.Error(), "exit status 2") {
		t.Errorf("got %v, want the exit status and the log", err)
	}
}
