package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// ComposeService is a service of compose.yaml, with its variables filled in.
type ComposeService struct {
	Command       []string
	Environment   map[string]string
	Scale         int
	ContainerName string `json:"container_name"`
	Volumes       []struct{ Type, Source, Target string }
	Ports         []struct {
		HostIP string `json:"host_ip"`
	}
}

// ReadCompose returns the checkout's compose.yaml as docker-compose reads it with these variables and no others.
func ReadCompose(ctx context.Context, box tools.Box, variables ...string) (map[string]ComposeService, error) {
	program, err := box.Path(ctx, tools.Compose)
	if err != nil {
		return nil, err
	}
	root, err := tools.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "--file", filepath.Join(root, "compose.yaml"), "--env-file", os.DevNull, "config", "--format", "json")
	cmd.Env, cmd.Stderr = append([]string{"HOME=" + box.Dir}, variables...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("docker-compose config: %w\n%s", err, &stderr)
	}
	var project struct{ Services map[string]ComposeService }
	if err := json.Unmarshal(out, &project); err != nil {
		return nil, fmt.Errorf("read the output of docker-compose config: %w", err)
	}
	return project.Services, nil
}
