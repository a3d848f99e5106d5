package cli

import (
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/host"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/status"
)

// serviceFlags are those that `up` and `run` share.
type serviceFlags struct {
	host.Settings
	logFlags
}

func (f *serviceFlags) register(cmd *cobra.Command) {
	addDuration(cmd, &f.FetchTimeout, "fetch-timeout", time.Minute, time.Millisecond, "planner: how long the fetch of a chart or source may take")
	cmd.Flags().IntVar(&f.RemovalLimit, "removal-limit", planner.DefaultRemovalLimit, "planner: how many clusters may lose add-ons within ten minutes before that is a mass removal, which waits for approval; -1 holds none")
	addDuration(cmd, &f.CollectInterval, "collect-interval", 2*time.Minute, time.Second, "planner: the time between two looks for unused content, which goes at the second")
	addDuration(cmd, &f.ChartCheckInterval, "chart-check-interval", planner.DefaultChartCheckInterval, 0, "planner: how often each chart repository is asked for newer versions; 0 asks none")
	addCredentialHelpers(cmd, &f.CredentialHelpers)
	addTenantSources(cmd, &f.TenantSources)
	addDuration(cmd, &f.RetryBase, "retry-base", time.Second, time.Millisecond, "planner, deployer: the pause after a first failure; later ones grow")
	addDuration(cmd, &f.ProbeInterval, "probe-interval", time.Minute, time.Millisecond, "deployer: how often each cluster is probed")
	addDuration(cmd, &f.ShutdownGrace, "shutdown-grace", 30*time.Second, time.Millisecond, "deployer: how long running work may go on when the worker stops or its cluster moves")
	cmd.Flags().Uint16Var(&f.Concurrency, "concurrency", 64, "deployer: how many units the worker works on at once, not counting those that wait")
	cmd.Flags().StringVar(&f.ShardKey, "shard-key", "", "deployer: serve the clusters annotated with this key (default: those that have none)")
	cmd.Flags().StringSliceVar(&f.AllowExec, "allow-exec", nil, "deployer: a credential plugin that kubeconfigs may run; may be repeated")
	addDuration(cmd, &f.AlertDelay, "alert-delay", status.DefaultAlertDelay, time.Second, "status: how long an add-on must be down or up again, or a check unknown, before that is told; a rollout gets five times as long")
	cmd.Flags().StringVar(&f.DashboardURL, "dashboard-url", "", "status: the address at which people reach the dashboard, for the links in alerts (default: that of the gateway in this process, or else http://127.0.0.1:8080)")
	cmd.Flags().StringVar(&f.Shards.Image, "image", "", "sharder: keep a Deployment of workers with this image for each shard key in use (default: only retire dead workers)")
	cmd.Flags().StringVar(&f.Shards.Namespace, "namespace", "", "sharder: the namespace of the shards' Deployments (default: that of the kubeconfig, or its own)")
	cmd.Flags().StringVar(&f.Shards.Patches, "shard-components-config", "", "sharder: a ConfigMap in --namespace with patches for the shards' Deployments")
	cmd.Flags().StringVar(&f.Shards.NATS, "worker-nats", "", "sharder: the URL at which the shards' workers reach NATS (default: its own, without credentials; up needs it with --image)")
	cmd.Flags().StringVar(&f.Shards.Secret, "worker-secret", "", "sharder: a Secret in --namespace with the workers' variables, such as TENDER_NATS_TOKEN")
	cmd.Flags().StringVar(&f.Bridge.Kubeconfig, "kubeconfig", "", "bridge, sharder: the management cluster, which also gets the shards' Deployments (default: the one that it runs in)")
	cmd.Flags().StringVar(&f.Bridge.ClusterSelector, "cluster-selector", "", "bridge: take only the clusters with these labels, and leave the others to Sveltos")
	cmd.Flags().StringVar(&f.Bridge.OnboardAnnotation, "capi-onboard-annotation", "", "bridge: take only the Cluster API Clusters that have this annotation")
	cmd.Flags().BoolVar(&f.Bridge.Register, "register-management-cluster", true, "bridge: make the management cluster the target mgmt/mgmt, with the bridge's own credentials")
	cmd.Flags().BoolVar(&f.Bridge.Summaries, "summaries", true, "bridge: write ClusterSummaries and ClusterConfigurations")
	addDuration(cmd, &f.Bridge.Settle, "settle", 50*time.Millisecond, time.Millisecond, "bridge: how long edits must have paused before they become a change")
	addDuration(cmd, &f.Bridge.SettleDeletions, "settle-deletions", 2*time.Second, time.Millisecond, "bridge: how long deletions must have paused before they become a change")
	cmd.Flags().BoolVar(&f.MetricsPerCluster, "metrics-per-cluster", false, "deployer: give its metrics a label for each cluster, which multiplies their series")
	cmd.Flags().StringVar(&f.Listening.CertFile, "tls-cert", "", "certificate file for HTTP and the embedded NATS; it is read again when it changes")
	cmd.Flags().StringVar(&f.Listening.KeyFile, "tls-key", "", "key file of --tls-cert")
	cmd.Flags().BoolVar(&f.Listening.AllowPlaintext, "allow-plaintext", false, "let the gateway and the embedded NATS listen beyond loopback without TLS")
	f.logFlags.register(cmd)
}

type logFlags struct{ logLevel, logFormat string }

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().StringVar(&f.logFormat, "log-format", "text", "text or json")
}

func (f *logFlags) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("unknown --log-level %q; use debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(telemetry.Correlate(slog.NewTextHandler(to, options))), nil
	case "json":
		return slog.New(telemetry.Correlate(slog.NewJSONHandler(to, options))), nil
	}
	return nil, fmt.Errorf("unknown --log-format %q; use text or json", f.logFormat)
}
