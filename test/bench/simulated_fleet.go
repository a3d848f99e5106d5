package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

// simulatorPackage is a `tender up` whose clusters are simulated.
const simulatorPackage = "github.com/tenderfleet/tender/cmd/tender/internal/simulator"

// profileVariable names a folder for the simulator's CPU and heap profiles.
const profileVariable = "BENCH_PROFILES"

// shape is the size of a simulated fleet. In a chain, each profile depends on the one before.
type shape struct {
	clusters, profiles int
	chain              bool
}

func (s shape) String() string {
	if s.chain {
		return fmt.Sprintf("%d × a chain of %d", s.clusters, s.profiles)
	}
	return fmt.Sprintf("%d × %d", s.clusters, s.profiles)
}

// simulatedFleet is a simulator process with its store.
type simulatedFleet struct {
	shape
	cli, simulator sandbox.Tender
	server         *sandbox.Server
	conn           *nats.Conn
	client         *client.Client
}

func (b *bench) buildSimulator(ctx context.Context) (string, error) {
	simulator := filepath.Join(b.dir, "simulator")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", simulator, simulatorPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the simulator: %w\n%s", err, out)
	}
	return simulator, nil
}

func (b *bench) withSimulatedFleet(ctx context.Context, s shape, use func(*simulatedFleet) error) error {
	simulator, err := b.buildSimulator(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "fleet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	f := &simulatedFleet{shape: s, cli: sandbox.Tender{Binary: b.binary, Dir: dir}, simulator: sandbox.Tender{Binary: simulator, Dir: dir}}
	if err := f.start(ctx); err != nil {
		return err
	}
	defer f.kill()
	return use(f)
}

func (f *simulatedFleet) start(ctx context.Context) (err error) {
	if f.server, err = f.simulator.Serve(ctx, "up"); err != nil {
		return err
	}
	if f.conn, err = connect.Dial(connect.Options{Home: f.cli.Home()}); err == nil {
		f.client, err = client.New(f.conn)
	}
	return err
}

func (f *simulatedFleet) kill() {
	f.conn.Close()
	if f.server != nil {
		f.server.Kill()
	}
}

// clustersAtOnce keeps each change of a registration well under the largest that Tender takes.
const clustersAtOnce = 5000

// register gives each cluster a kubeconfig of its own, and returns once all are probed.
func (f *simulatedFleet) register(ctx context.Context) error {
	var documents []string
	for i := range f.clusters {
		kubeconfig := fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],`+
			`"clusters":[{"name":"c","cluster":{"server":"https://c%[1]d.invalid"}}],"users":[{"name":"u","user":{"token":"token-%[1]d"}}]}`, i)
		documents = append(documents,
			fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"c%d-sveltos-kubeconfig"},"stringData":{"kubeconfig":%q}}`, i, kubeconfig),
			fmt.Sprintf(`{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"SveltosCluster","metadata":{"name":"c%d","labels":{"env":"bench"}}}`, i))
		if len(documents) == 2*clustersAtOnce || i == f.clusters-1 {
			if err := command(ctx, f.cli, strings.Join(documents, "\n"), "apply", "-f", "-"); err != nil {
				return err
			}
			documents = nil
		}
	}
	return command(ctx, f.cli, "", "wait", "--timeout=30m")
}

func addon(name, content string, spec ...string) string {
	return profile(name, append(spec, "policyRefs: [{kind: ConfigMap, name: "+name+"}]")...) + "\n---\n" + configMap("default", name, configMap("addons", name, content))
}

// deploy returns once every profile is Provisioned on every cluster.
func (f *simulatedFleet) deploy(ctx context.Context) error {
	documents := []string{addon("canary", "text", "clusterSelector: {matchLabels: {canary: 'on'}}")}
	for i := range f.profiles {
		spec := []string{everywhere}
		if f.chain && i > 0 {
			spec = append(spec, fmt.Sprintf("dependsOn: [addon-%d]", i-1))
		}
		documents = append(documents, addon(fmt.Sprint("addon-", i), "text", spec...))
	}
	if err := command(ctx, f.cli, strings.Join(documents, "\n---\n"), "apply", "-f", "-", "--wait", "--timeout=30m"); err != nil {
		return err
	}
	return f.wantUnits(ctx, f.clusters*f.profiles)
}

func (f *simulatedFleet) wantUnits(ctx context.Context, units int) error {
	progress, err := f.client.Progress(ctx, contract.ProgressQuery{})
	if err == nil && (!progress.Done || progress.Provisioned != units) {
		err = fmt.Errorf("%d units are Provisioned, and not %d", progress.Provisioned, units)
	}
	return err
}

func simulatedKey(cluster int) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "default", Name: fmt.Sprint("c", cluster)}
}

// relabel has one cluster gain or lose the canary profile, and returns once that is done.
func (f *simulatedFleet) relabel(ctx context.Context, cluster int, value string) error {
	key := simulatedKey(cluster)
	verdict, err := f.client.Label(ctx, contract.MetadataEdit{Object: key, Set: map[string]string{"canary": value}, Overwrite: true})
	if err != nil || verdict.Refusal != "" {
		return errors.Join(err, fmt.Errorf("label %s: %v", key, verdict.Problems))
	}
	query := contract.ProgressQuery{Freshness: contract.Freshness{Change: verdict.Change}, Objects: []api.Key{key}}
	for {
		progress, err := f.client.Progress(ctx, query)
		if err != nil || progress.Done {
			return err
		}
		query.After = progress.Position
	}
}

// streams describes those that are on disk.
func (f *simulatedFleet) streams(ctx context.Context) (map[string]jetstream.StreamState, error) {
	js, err := jetstream.New(f.conn)
	if err != nil {
		return nil, err
	}
	states, list := map[string]jetstream.StreamState{}, js.ListStreams(ctx)
	for info := range list.Info() {
		if info.Config.Storage == jetstream.FileStorage {
			states[info.Config.Name] = info.State
		}
	}
	return states, list.Err()
}

func (f *simulatedFleet) diskBytes() (total int64) {
	_ = filepath.WalkDir(f.cli.Home(), func(_ string, entry fs.DirEntry, err error) error {
		// A file may go while it is counted.
		if err == nil {
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// processorTime is what the simulator has used, on Linux.
func (f *simulatedFleet) processorTime() time.Duration { return cpuTime(f.server.PID()) }

// vitals returns the simulator's live heap and goroutines. With BENCH_PROFILES it keeps its profiles under a name.
func (f *simulatedFleet) vitals(ctx context.Context, name string) (heapBytes, goroutines int, err error) {
	path := filepath.Join(f.cli.Dir, "vitals")
	if err := errors.Join(os.RemoveAll(path), syscall.Kill(f.server.PID(), syscall.SIGUSR1)); err != nil {
		return 0, 0, err
	}
	for limit := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		text, _ := os.ReadFile(path)
		if _, err = fmt.Sscanln(string(text), &heapBytes, &goroutines); err == nil {
			break
		} else if ctx.Err() != nil || time.Now().After(limit) {
			return 0, 0, fmt.Errorf("the simulator gives no vitals: %w", err)
		}
	}
	if dir := os.Getenv(profileVariable); dir != "" {
		for _, kind := range []string{"cpu", "heap"} {
			data, failure := os.ReadFile(filepath.Join(f.cli.Dir, kind+".pprof"))
			err = errors.Join(err, failure, os.WriteFile(filepath.Join(dir, name+"-"+kind+".pprof"), data, 0o600))
		}
	}
	return heapBytes, goroutines, err
}
