package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/listen"
	"github.com/tenderfleet/tender/services/bridge"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/gateway"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/sharder"
	"github.com/tenderfleet/tender/services/status"
)

// service is one of the parts that `up` and `run` start.
type service struct {
	name string
	run  func(context.Context, wiring) error
}

// wiring is all that a service may be given.
type wiring struct {
	serviceFlags
	conn     *nats.Conn
	log      *slog.Logger
	ready    func()
	listener net.Listener
	// rootToken is the one that the process shows NATS.
	rootToken string
}

const (
	bridgeService  = "bridge"
	gatewayService = "gateway"
)

func services() []service {
	return []service{
		{"planner", func(ctx context.Context, w wiring) error {
			return planner.Run(ctx, planner.Config{
				Conn: w.conn, Log: w.log, Ready: w.ready, FetchTimeout: w.fetchTimeout, RetryBase: w.retryBase, RemovalLimit: &w.removalLimit,
				CollectInterval: w.collectInterval,
			})
		}},
		{"deployer", func(ctx context.Context, w wiring) error {
			return deployer.Run(ctx, deployer.Config{
				Conn: w.conn, Log: w.log, Ready: w.ready, ProbeInterval: w.probeInterval, RetryBase: w.retryBase, AllowExec: w.allowExec,
				ShardKey: w.shardKey, Seat: w.seat, Concurrency: int(w.concurrency), Grace: w.shutdownGrace,
			})
		}},
		{"status", func(ctx context.Context, w wiring) error {
			return status.Run(ctx, status.Config{Conn: w.conn, Log: w.log, Ready: w.ready})
		}},
		{"sharder", func(ctx context.Context, w wiring) error {
			// In `up`, a --kubeconfig without an --image is meant for the bridge alone.
			if w.shards.Image != "" || w.seat == "" {
				w.shards.Kubeconfig = w.bridge.Kubeconfig
			}
			return sharder.Run(ctx, sharder.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Deployments: w.shards})
		}},
		{bridgeService, func(ctx context.Context, w wiring) error {
			return bridge.Run(ctx, bridge.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Settings: w.bridge})
		}},
		{gatewayService, func(ctx context.Context, w wiring) error {
			return gateway.Run(ctx, gateway.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Listener: w.listener, RootToken: w.rootToken})
		}},
	}
}

// serviceFlags are the settings of the services.
type serviceFlags struct {
	fetchTimeout, retryBase, probeInterval time.Duration
	collectInterval                        time.Duration
	shutdownGrace                          time.Duration
	concurrency                            uint16
	removalLimit                           int
	shardKey                               string
	shards                                 sharder.Deployments
	bridge                                 bridge.Settings
	// seat is no flag: only `up` knows that it is alone.
	seat              string
	allowExec         []string
	metricsPerCluster bool
	listening         listen.Options
	logFlags
}

func (f *serviceFlags) register(cmd *cobra.Command) {
	addDuration(cmd, &f.fetchTimeout, "fetch-timeout", time.Minute, time.Millisecond, "planner: how long the fetch of a chart or source may take")
	cmd.Flags().IntVar(&f.removalLimit, "removal-limit", planner.DefaultRemovalLimit, "planner: how many clusters may lose add-ons within ten minutes before removals wait for approval; -1 for any number")
	addDuration(cmd, &f.collectInterval, "collect-interval", 2*time.Minute, time.Second, "planner: the time between two looks for unused content, which goes at the second")
	addDuration(cmd, &f.retryBase, "retry-base", time.Second, time.Millisecond, "planner, deployer: the pause after a first failure; later ones grow")
	addDuration(cmd, &f.probeInterval, "probe-interval", time.Minute, time.Millisecond, "deployer: how often each cluster is probed")
	addDuration(cmd, &f.shutdownGrace, "shutdown-grace", 30*time.Second, time.Millisecond, "deployer: how long running work may go on when the worker stops or its cluster moves")
	cmd.Flags().Uint16Var(&f.concurrency, "concurrency", 64, "deployer: how many units the worker works on at once, not counting those that wait")
	cmd.Flags().StringVar(&f.shardKey, "shard-key", "", "deployer: serve the clusters annotated with this key (default: those that have none)")
	cmd.Flags().StringSliceVar(&f.allowExec, "allow-exec", nil, "deployer: a credential plugin that kubeconfigs may run; may be repeated")
	cmd.Flags().StringVar(&f.shards.Image, "image", "", "sharder: keep a Deployment of workers with this image for each shard key in use (default: only retire dead workers)")
	cmd.Flags().StringVar(&f.shards.Namespace, "namespace", "", "sharder: the namespace of the shards' Deployments (default: that of the kubeconfig, or its own)")
	cmd.Flags().StringVar(&f.shards.Patches, "shard-components-config", "", "sharder: a ConfigMap in --namespace with patches for the shards' Deployments")
	cmd.Flags().StringVar(&f.shards.NATS, "worker-nats", "", "sharder: the URL at which the shards' workers reach NATS (default: its own, without credentials; up needs it with --image)")
	cmd.Flags().StringVar(&f.shards.Secret, "worker-secret", "", "sharder: a Secret in --namespace with the workers' variables, such as TENDER_NATS_TOKEN")
	cmd.Flags().StringVar(&f.bridge.Kubeconfig, "kubeconfig", "", "bridge, sharder: the management cluster, which also gets the shards' Deployments (default: the one that it runs in)")
	cmd.Flags().StringVar(&f.bridge.ClusterSelector, "cluster-selector", "", "bridge: take only the clusters with these labels, and leave the others to Sveltos")
	cmd.Flags().StringVar(&f.bridge.OnboardAnnotation, "capi-onboard-annotation", "", "bridge: take only the Cluster API Clusters that have this annotation")
	cmd.Flags().BoolVar(&f.bridge.Register, "register-management-cluster", true, "bridge: make the management cluster the target mgmt/mgmt, with the bridge's own credentials")
	cmd.Flags().BoolVar(&f.bridge.Summaries, "summaries", true, "bridge: write ClusterSummaries and ClusterConfigurations")
	addDuration(cmd, &f.bridge.Settle, "settle", 50*time.Millisecond, time.Millisecond, "bridge: how long edits must have paused before they become a change")
	addDuration(cmd, &f.bridge.SettleDeletions, "settle-deletions", 2*time.Second, time.Millisecond, "bridge: how long deletions must have paused before they become a change")
	cmd.Flags().BoolVar(&f.metricsPerCluster, "metrics-per-cluster", false, "deployer: give its metrics a label for each cluster, which multiplies their series")
	cmd.Flags().StringVar(&f.listening.CertFile, "tls-cert", "", "certificate file for HTTP and the embedded NATS; it is read again when it changes")
	cmd.Flags().StringVar(&f.listening.KeyFile, "tls-key", "", "key file of --tls-cert")
	cmd.Flags().BoolVar(&f.listening.AllowPlaintext, "allow-plaintext", false, "let the gateway and the embedded NATS listen beyond loopback without TLS")
	f.logFlags.register(cmd)
}

func serviceNames() (names []string) {
	for _, s := range services() {
		names = append(names, s.name)
	}
	return names
}

// findServices returns each named service once.
func findServices(names []string) ([]service, error) {
	for i, name := range names {
		if names[i] = strings.TrimSpace(name); !slices.Contains(serviceNames(), names[i]) {
			return nil, fmt.Errorf("unknown service %q; use one of %s", name, strings.Join(serviceNames(), ", "))
		}
	}
	return slices.DeleteFunc(services(), func(s service) bool { return !slices.Contains(names, s.name) }), nil
}
