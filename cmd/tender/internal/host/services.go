package host

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/services/bridge"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/gateway"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/sharder"
	"github.com/tenderfleet/tender/services/status"
)

// Settings are the operator's choices for all the services.
type Settings struct {
	FetchTimeout, RetryBase, ProbeInterval time.Duration
	CollectInterval, ShutdownGrace         time.Duration
	ChartCheckInterval, AlertDelay         time.Duration
	Concurrency                            uint16
	RemovalLimit                           int
	ShardKey, DashboardURL                 string
	Shards                                 sharder.Deployments
	Bridge                                 bridge.Settings
	AllowExec                              []string
	CredentialHelpers                      []planner.Helper
	TenantSources                          planner.Reach
	MetricsPerCluster                      bool
	Listening                              Listening
}

// service is one of the parts that `up` and `run` start.
type service struct {
	name string
	run  func(context.Context, wiring) error
}

// wiring is all that a service may be given.
type wiring struct {
	Settings
	seat     string
	conn     *nats.Conn
	log      *slog.Logger
	ready    func()
	listener net.Listener
	// rootToken is the token with which the process logs in to NATS.
	rootToken string
	// dashboard is the address that alerts link to, if it is known.
	dashboard string
}

// The services that `up` treats apart.
const (
	Bridge  = "bridge"
	Gateway = "gateway"
)

func services() []service {
	return []service{
		{"planner", func(ctx context.Context, w wiring) error {
			return planner.Run(ctx, planner.Config{
				Conn: w.conn, Log: w.log, Ready: w.ready, FetchTimeout: w.FetchTimeout, RetryBase: w.RetryBase, RemovalLimit: &w.RemovalLimit,
				CollectInterval: w.CollectInterval, ChartCheckInterval: w.ChartCheckInterval, Helpers: w.CredentialHelpers, TenantSources: w.TenantSources,
			})
		}},
		{"deployer", func(ctx context.Context, w wiring) error {
			return deployer.Run(ctx, deployer.Config{
				Conn: w.conn, Log: w.log, Ready: w.ready, ProbeInterval: w.ProbeInterval, RetryBase: w.RetryBase, AllowExec: w.AllowExec,
				ShardKey: w.ShardKey, Seat: w.seat, Concurrency: int(w.Concurrency), Grace: w.ShutdownGrace,
			})
		}},
		{"status", func(ctx context.Context, w wiring) error {
			return status.Run(ctx, status.Config{Conn: w.conn, Log: w.log, Ready: w.ready, AlertDelay: w.AlertDelay, Dashboard: w.dashboard})
		}},
		{"sharder", func(ctx context.Context, w wiring) error {
			// In `up`, a --kubeconfig without an --image is meant for the bridge alone.
			if w.Shards.Image != "" || w.seat == "" {
				w.Shards.Kubeconfig = w.Bridge.Kubeconfig
			}
			return sharder.Run(ctx, sharder.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Deployments: w.Shards})
		}},
		{Bridge, func(ctx context.Context, w wiring) error {
			return bridge.Run(ctx, bridge.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Settings: w.Bridge})
		}},
		{Gateway, func(ctx context.Context, w wiring) error {
			return gateway.Run(ctx, gateway.Config{Conn: w.conn, Log: w.log, Ready: w.ready, Listener: w.listener, RootToken: w.rootToken})
		}},
	}
}

// Names lists the services.
func Names() (names []string) {
	for _, s := range services() {
		names = append(names, s.name)
	}
	return names
}

// findServices returns each named service once.
func findServices(names []string) ([]service, error) {
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if !slices.Contains(Names(), names[i]) {
			return nil, fmt.Errorf("unknown service %q; use one of %s", name, strings.Join(Names(), ", "))
		}
	}
	return slices.DeleteFunc(services(), func(s service) bool { return !slices.Contains(names, s.name) }), nil
}
