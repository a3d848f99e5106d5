package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/host"
	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/link"
)

type agentFlags struct {
	host.Agent
	logFlags

	token          string
	allowPlaintext bool
	concurrency    uint16
	key            storeKeyFlags
}

func (a *app) agentCommand() *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent --server URL [--join-token TOKEN] [--kubeconfig FILE]",
		Short: "Serve one cluster in pull mode",
		Long: "Serve one cluster from inside it or beside it, through one outbound connection to the gateway.\n" +
			"The agent works on while the hub is away. Once it is revoked it ends with an error, or with --http stays and is not ready.",
		Example: `  tender agent --server https://tender.example.com --kubeconfig shop.yaml --join-token "$token"`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.completeAgent(&f); err != nil {
				return err
			}
			return f.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.token, "join-token", "", "token from tender cluster add --pull; needed only until the agent has joined")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "the cluster to serve (default: the one that it runs in)")
	flags.StringVar(&f.StateNamespace, "state-namespace", "", "keep the state in Secrets of this namespace (default: its pod's, or with --kubeconfig encrypted files in --home)")
	flags.StringVar(&f.key.text, "store-key", "", "key that encrypts those files; use its variable, since others can see a command line (default: agent/store-key in --home)")
	flags.StringVar(&f.key.file, "store-key-file", "", "file with that key")
	flags.StringVar(&f.Seat, "seat", "", "a name that only agents share of which one runs at a time, such as a pod's UID; a restart then waits for no Lease")
	flags.StringVar(&f.LeaseScope, "lease-scope", "", "the hub's name, if another hub has an agent on the cluster and calls the cluster the same")
	flags.BoolVar(&f.allowPlaintext, "allow-plaintext", false, "use a hub beyond loopback without TLS")
	flags.StringVar(&f.HTTP, "http", "", "host:port for /healthz, /readyz and /metrics (default: no port is opened)")
	flags.Uint16Var(&f.concurrency, "concurrency", 64, "how many units it works on at once, not counting those that wait")
	addDuration(cmd, &f.Link.PingInterval, "ping-interval", link.DefaultPingInterval, 10*time.Millisecond, "how often it pings the hub; after three silent intervals it connects again")
	addDuration(cmd, &f.ProbeInterval, "probe-interval", time.Minute, time.Millisecond, "how often the cluster is probed")
	addDuration(cmd, &f.RetryBase, "retry-base", time.Second, time.Millisecond, "the pause after a first failure; later ones grow")
	addDuration(cmd, &f.Grace, "shutdown-grace", 20*time.Second, time.Millisecond, "how long running work may go on when the agent stops")
	f.register(cmd)
	return cmd
}

// completeAgent checks the flags, and works out the settings that follow from them.
func (a *app) completeAgent(f *agentFlags) (err error) {
	switch {
	case a.server == "":
		return errors.New("name the hub's gateway with --server")
	case f.Link.PingInterval > link.LongestPingInterval:
		return fmt.Errorf("--ping-interval may be %s at most", link.LongestPingInterval)
	}
	if f.Link.Address, err = link.Address(a.server, f.allowPlaintext); err != nil {
		return err
	}
	if f.Link.Token, err = agentkey.ParseToken(f.token); err != nil {
		return fmt.Errorf("--join-token: %w", err)
	}
	if a.connection.CA != "" {
		ca, err := readCA(a.connection.CA)
		if err != nil {
			return err
		}
		if f.Link.TLS, err = link.TrustOnly([]byte(ca)); err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
	}
	if f.StoreKey, err = f.key.read(); err != nil {
		return err
	}
	f.Home, f.Stdout, f.Version, f.Concurrency = a.connection.Home, a.stdout, buildVersion(), int(f.concurrency)
	f.Log, err = f.logger(a.stderr)
	return err
}
