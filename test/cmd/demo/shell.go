package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// shell runs commands with the same setup file that the user is offered, so what it shows can be typed again.
type shell struct {
	dir, setup string
}

func newShell(ctx context.Context, box *sandbox.Sandbox, tender sandbox.Tender) (shell, error) {
	bin, kubeconfig := filepath.Join(box.Dir, "bin"), filepath.Join(box.Dir, "kubeconfig")
	if err := linkPrograms(ctx, box.Tools, tender.Binary, bin); err != nil {
		return shell{}, err
	}
	if err := writeKubeconfig(box.Clusters, kubeconfig); err != nil {
		return shell{}, err
	}
	s := shell{dir: box.Dir, setup: filepath.Join(box.Dir, "env.sh")}
	setup := fmt.Appendf(nil, "export TENDER_HOME=%s\nexport KUBECONFIG=%s\nexport PATH=%s:\"$PATH\"\n", quote(tender.Home()), quote(kubeconfig), quote(bin))
	return s, os.WriteFile(s.setup, setup, 0o600)
}

func (s shell) show(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		fmt.Println("\n$", command)
		cmd := s.command(ctx, command)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
	}
	return nil
}

// start runs a command in the background.
func (s shell) start(ctx context.Context, command string) (*sandbox.Process, error) {
	fmt.Println("\n$", command, "&")
	return sandbox.StartProcess(s.command(ctx, command), filepath.Join(s.dir, "background.log"))
}

func (s shell) command(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ". "+quote(s.setup)+" && exec "+command)
	// None of the user's own settings, which might point at a real Tender or a real cluster.
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "TERM=" + os.Getenv("TERM")}
	return cmd
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func linkPrograms(ctx context.Context, box tools.Box, tender, bin string) error {
	if err := os.Mkdir(bin, 0o700); err != nil {
		return err
	}
	for _, tool := range []tools.Tool{tools.Kubectl, tools.Helm} {
		path, err := box.Path(ctx, tool)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, filepath.Join(bin, string(tool))); err != nil {
			return err
		}
	}
	return os.Symlink(tender, filepath.Join(bin, "tender"))
}

func writeKubeconfig(clusters []*sandbox.Cluster, path string) error {
	merged := clientcmdapi.NewConfig()
	merged.CurrentContext = clusters[0].Name
	for _, cluster := range clusters {
		access, err := cluster.User("demo")
		if err != nil {
			return err
		}
		config := access.Config()
		maps.Copy(merged.Clusters, config.Clusters)
		maps.Copy(merged.AuthInfos, config.AuthInfos)
		maps.Copy(merged.Contexts, config.Contexts)
	}
	return clientcmd.WriteToFile(*merged, path)
}
