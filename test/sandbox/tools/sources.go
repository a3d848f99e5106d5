package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	kubernetesMinor = "1.34"
	kubernetesBuild = "v1.34.3"
	linterVersion   = "2.12.2"
	kwokVersion     = "v0.8.0"
	helmVersion     = "v3.22.2"
	natsCLIVersion  = "v0.5.0"
	composeVersion  = "5.5.1"
	cosignVersion   = "3.0.4"
	setupEnvtest    = "sigs.k8s.io/controller-runtime/tools/setup-envtest@release-0.22"
)

// sourceOf prefers conda-forge, whose builds install in seconds, when conda names a client for it.
func sourceOf(ctx context.Context, tool Tool, conda string) (source, error) {
	condaPackages := map[Tool]string{
		Etcd:              "etcd=3.4",
		APIServer:         "kubernetes-server=" + kubernetesMinor,
		ControllerManager: "kubernetes-server=" + kubernetesMinor,
		Scheduler:         "kubernetes-server=" + kubernetesMinor,
		Kubectl:           "kubernetes-client=" + kubernetesMinor,
		Helm:              "kubernetes-helm=4",
		Cosign:            "cosign=" + cosignVersion,
		Linter:            "golangci-lint=" + linterVersion,
		Compose:           "docker-compose=" + composeVersion,
	}
	if spec, ok := condaPackages[tool]; ok && conda != "" {
		return fromConda(conda, spec), nil
	}
	switch tool {
	case Kwok:
		return fromGo(tool, "sigs.k8s.io/kwok/cmd/kwok", kwokVersion, unoptimized), nil
	case Helm:
		return fromGo(tool, "helm.sh/helm/v3/cmd/helm", helmVersion), nil
	case Cosign:
		return fromGo(tool, "github.com/sigstore/cosign/v3/cmd/cosign", "v"+cosignVersion, unoptimized), nil
	case Linter:
		return fromGo(tool, "github.com/golangci/golangci-lint/v2/cmd/golangci-lint", "v"+linterVersion), nil
	case NATSClient:
		return fromGo(tool, "github.com/nats-io/natscli/nats", natsCLIVersion, unoptimized), nil
	case NATS:
		return fromDependency(ctx, tool, "github.com/nats-io/nats-server/v2")
	case Compose:
		machine := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
		url := fmt.Sprintf("https://github.com/docker/compose/releases/download/v%s/%s-%s-%s", composeVersion, tool, runtime.GOOS, machine)
		return fromURL(tool, "v"+composeVersion, url), nil
	case Etcd, APIServer, Kubectl:
		return source{name: "envtest-" + kubernetesMinor, install: installEnvtest}, nil
	case ControllerManager, Scheduler:
		if runtime.GOOS != "linux" {
			return source{}, fmt.Errorf("%s is published for Linux only: put it on PATH, or install micromamba", tool)
		}
		url := fmt.Sprintf("https://dl.k8s.io/release/%s/bin/linux/%s/%s", kubernetesBuild, runtime.GOARCH, tool)
		return fromURL(tool, kubernetesBuild, url), nil
	}
	return source{}, fmt.Errorf("unknown tool %q", tool)
}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func fromConda(conda, spec string) source {
	return source{name: strings.ReplaceAll(spec, "=", "-"), install: func(ctx context.Context, dir string) error {
		_, err := output(exec.CommandContext(ctx, conda, "create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge", spec))
		return err
	}}
}

// unoptimized shortens the build of a program whose speed nothing depends on.
const unoptimized = "-gcflags=all=-N -l -dwarf=false"

func fromGo(tool Tool, pkg, version string, flags ...string) source {
	return source{name: string(tool) + "-" + version, install: func(ctx context.Context, dir string) error {
		cmd := goCommand(ctx, slices.Concat([]string{"install"}, flags, []string{pkg + "@" + version})...)
		cmd.Env = append(cmd.Env, "GOBIN="+filepath.Join(dir, "bin"))
		_, err := output(cmd)
		return err
	}}
}

// fromDependency builds the command at the root of a module that the checkout requires, at the version that it requires.
func fromDependency(ctx context.Context, tool Tool, module string) (source, error) {
	version, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", module))
	return source{name: string(tool) + "-" + string(bytes.TrimSpace(version)), install: func(ctx context.Context, dir string) error {
		_, err := output(exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "bin", string(tool)), module))
		return err
	}}, err
}

// Checkout is the root of the checkout that the working directory is in.
func Checkout(ctx context.Context) (string, error) {
	dir, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tenderfleet/tender"))
	return string(bytes.TrimSpace(dir)), err
}

func installEnvtest(ctx context.Context, dir string) error {
	assets, err := output(goCommand(ctx, "run", setupEnvtest, "use", kubernetesMinor+".x", "--bin-dir", dir, "-p", "path"))
	if err != nil {
		return err
	}
	return os.Symlink(string(bytes.TrimSpace(assets)), filepath.Join(dir, "bin"))
}

// KwokStages returns the files with which kwok turns nodes and pods Ready and completes Jobs at once.
// They come with kwok's module, which is no dependency of ours because it would move the versions of others.
func KwokStages(ctx context.Context) ([]string, error) {
	out, err := output(goCommand(ctx, "mod", "download", "-json", "sigs.k8s.io/kwok@"+kwokVersion))
	if err != nil {
		return nil, err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal(out, &module); err != nil {
		return nil, fmt.Errorf("find kwok's module: %w", err)
	}
	stages := []string{"node/fast/node-initialize", "node/heartbeat/node-heartbeat", "pod/fast/pod-ready", "pod/fast/pod-complete", "pod/fast/pod-delete"}
	for i, stage := range stages {
		stages[i] = filepath.Join(module.Dir, "kustomize", "stage", stage+".yaml")
	}
	return stages, nil
}

// goCommand runs outside the checkout, so that it leaves the checkout's go.sum files alone.
func goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = os.TempDir()
	cmd.Env = append(os.Environ(), "GOWORK=off")
	return cmd
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}
