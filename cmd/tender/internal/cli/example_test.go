package cli

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheExampleRepositoryPassesItsOwnWorkflow(t *testing.T) {
	root, temporary := t.TempDir(), t.TempDir()
	if err := os.CopyFS(root, os.DirFS("../../../../examples/repository")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root)
	workflow, err := os.ReadFile(".github/workflows/pull-request.yaml")
	if err != nil {
		t.Fatal(err)
	}
	run := func(line string) string {
		var out bytes.Buffer
		args := strings.Fields(strings.NewReplacer("$RUNNER_TEMP", temporary, `"`, "").Replace(line))
		if code := Main(t.Context(), args, strings.NewReader(""), &out, &out); code != 0 {
			t.Errorf("tender %s: exit code %d\n%s", line, code, &out)
		}
		return out.String()
	}
	commands := regexp.MustCompile(`run: tender ([^>\n]+)`).FindAllStringSubmatch(string(workflow), -1)
	if len(commands) != 3 {
		t.Fatalf("the workflow runs %q", commands)
	}
	run(commands[0][1])
	run(commands[1][1])
	run(commands[2][1] + " --help") // The plan needs a server, so only its flags are checked.

	for cluster, want := range map[string][]string{"staging": {"replicas: 1", "value: debug"}, "production": {"replicas: 3", "value: info"}} {
		rendered := run("render -f fleet --source fleet=. --kube-version 1.34 --cluster " + cluster)
		if !strings.Contains(rendered, want[0]) || !strings.Contains(rendered, want[1]) {
			t.Errorf("%s lacks %q:\n%s", cluster, want, rendered)
		}
	}
}
