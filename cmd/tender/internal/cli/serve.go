package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/host"
	"github.com/tenderfleet/tender/internal/connect"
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
			if !given(cmd, "services") && flags.Bridge.Kubeconfig == "" {
				names = slices.DeleteFunc(names, func(name string) bool { return name == host.Bridge })
			}
			if !slices.Contains(names, host.Gateway) && !given(cmd, "http") {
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
				err = errors.Join(err, flags.Listening.Check("NATS", natsAddress))
			}
			if err != nil {
				return err
			}
			return p.Up(cmd.Context(), embedded.Config{Home: home, Listen: natsAddress, Token: a.connection.Token, StoreKey: storeKey}, httpAddress)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&key.text, "store-key", "", "key that encrypts the store; use its variable, since others can see a command line (default: store-key in --home)")
	cmd.Flags().StringVar(&key.file, "store-key-file", "", "file with that key")
	cmd.Flags().StringVar(&httpAddress, "http", "127.0.0.1:8080", "host:port for HTTP; port 0 picks a free one, and without the gateway none is opened by default")
	cmd.Flags().StringVar(&natsAddress, "nats-listen", "127.0.0.1:4222", "host:port for NATS; port 0 picks a free one")
	cmd.Flags().StringSliceVar(&names, "services", host.Names(), `the services to run; "" runs only NATS, and the default has the bridge only with --kubeconfig`)
	return cmd
}

// storeKeyFlags name a key that is kept outside the home.
type storeKeyFlags struct {
	text, file string
	// prefix begins the flags' names.
	prefix string
}

func (f storeKeyFlags) read() (string, error) {
	flag := "--" + f.prefix + "store-key"
	switch {
	case f.file == "":
		return strings.TrimSpace(f.text), nil
	case f.text != "":
		return "", fmt.Errorf("give %s or %s-file, not both", flag, flag)
	}
	content, err := os.ReadFile(f.file)
	if err != nil {
		return "", fmt.Errorf("read %s-file: %w", flag, err)
	}
	// Without what an editor adds to a file, a key is the same however it is given.
	key := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if key == "" {
		return "", fmt.Errorf("%s-file: %s is empty", flag, f.file)
	}
	return key, nil
}

func (a *app) runCommand() *cobra.Command {
	var flags serviceFlags
	var httpAddress string
	cmd := &cobra.Command{
		Use:       "run SERVICE",
		Short:     "Run one service",
		Long:      fmt.Sprintf("Run one service on the NATS server of --home or --nats: %s.", strings.Join(host.Names(), ", ")),
		Args:      arguments(1, 1),
		ValidArgs: host.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.newProcess(args, flags)
			if err != nil {
				return err
			}
			return p.Run(cmd.Context(), httpAddress)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&httpAddress, "http", "", "host:port for the gateway, /healthz, /readyz and /metrics (default: no port is opened)")
	return cmd
}

func (a *app) newProcess(names []string, flags serviceFlags) (*host.Process, error) {
	log, err := flags.logger(a.stderr)
	p, unusable := host.New(names, host.Config{Settings: flags.Settings, Connection: a.connection, Log: log, Stdout: a.stdout, Version: buildVersion()})
	return p, errors.Join(unusable, err)
}
