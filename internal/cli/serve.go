package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/embedded"
)

func (a *app) upCommand() *cobra.Command {
	var (
		flags                    serviceFlags
		httpAddress, natsAddress string
		key                      storeKeyFlags
		names                    []string
	)
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run NATS and all the services in one process",
		Long:  "Run an embedded NATS server and the services in one process, in the foreground. The data is kept in --home.",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.connection.URL != "" {
				return errors.New("`tender up` runs its own NATS server; with --nats or TENDER_NATS, start each service with `tender run SERVICE`")
			}
			if !given(cmd, "services") && flags.bridge.Kubeconfig == "" {
				names = slices.DeleteFunc(names, func(name string) bool { return name == bridgeService })
			}
			if !slices.Contains(names, gatewayService) && !given(cmd, "http") {
				httpAddress = ""
			}
			p, err := a.newProcess(names, flags)
			if err != nil {
				return err
			}
			home, err := connect.FindHome(a.connection.Home)
			if err != nil {
				return err
			}
			storeKey, err := key.read()
			if natsAddress != "" {
				err = errors.Join(err, flags.listening.Check("NATS", natsAddress))
			}
			if err != nil {
				return err
			}
			config := embedded.Config{Home: home, Listen: natsAddress, Token: a.connection.Token, StoreKey: storeKey, TLS: p.tls, Log: p.log}
			// The lock on the home shows that the worker of an earlier `up` on this store is dead.
			p.flags.seat = "up"
			for {
				if err := p.runEmbedded(cmd.Context(), config, httpAddress); !errors.Is(err, errRestart) {
					return err
				}
				p.log.Warn("the disk takes writes again, so Tender starts anew from what is stored")
			}
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&key.text, "store-key", "", "key that encrypts the store; use its variable, since others can see a command line (default: store-key in --home)")
	cmd.Flags().StringVar(&key.file, "store-key-file", "", "file with that key")
	cmd.Flags().StringVar(&httpAddress, "http", "127.0.0.1:8080", "host:port for HTTP; port 0 picks a free one, and without the gateway none is opened by default")
	cmd.Flags().StringVar(&natsAddress, "nats-listen", "127.0.0.1:4222", "host:port for NATS; port 0 picks a free one")
	cmd.Flags().StringSliceVar(&names, "services", serviceNames(), `the services to run; "" runs only NATS, and the default has the bridge only with --kubeconfig`)
	return cmd
}

var errRestart = errors.New("the store must be opened anew")

// runEmbedded is run with a NATS server of the process's own.
func (p *process) runEmbedded(ctx context.Context, config embedded.Config, httpAddress string) error {
	server, err := embedded.Start(config)
	if err != nil {
		return err
	}
	defer server.Close()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-running.Done():
		case <-server.NeedsRestart():
			stop(errRestart)
			server.Close() // The worker would otherwise wait out its grace for writes that cannot succeed.
		}
	}()
	err = p.run(running, server.Connect, httpAddress, "Tender is ready", server.URL())
	if ctx.Err() == nil && errors.Is(context.Cause(running), errRestart) {
		return errRestart
	}
	return err
}

// storeKeyFlags name a key that is kept outside the home.
type storeKeyFlags struct{ text, file string }

// read drops what an editor adds to a file, so that a key is the same however it is given.
func (f storeKeyFlags) read() (string, error) {
	if f.file == "" {
		return strings.TrimSpace(f.text), nil
	} else if f.text != "" {
		return "", errors.New("give --store-key or --store-key-file, not both")
	}
	content, err := os.ReadFile(f.file)
	if err != nil {
		return "", fmt.Errorf("read --store-key-file: %w", err)
	}
	key := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if key == "" {
		return "", fmt.Errorf("--store-key-file: %s is empty", f.file)
	}
	return key, nil
}

func (a *app) runCommand() *cobra.Command {
	var flags serviceFlags
	var httpAddress string
	cmd := &cobra.Command{
		Use:       "run SERVICE",
		Short:     "Run one service",
		Long:      fmt.Sprintf("Run one service on the NATS server of --home or --nats: %s.", strings.Join(serviceNames(), ", ")),
		Args:      arguments(1, 1),
		ValidArgs: serviceNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.newProcess(args, flags)
			if err != nil {
				return err
			}
			dial := func() (*nats.Conn, error) { return connect.Dial(a.connection) }
			return p.run(cmd.Context(), dial, httpAddress, args[0]+" is ready")
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&httpAddress, "http", "", "host:port for the gateway, /healthz, /readyz and /metrics (default: no port is opened)")
	return cmd
}
