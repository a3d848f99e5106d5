// Package deployer carries plans out on the clusters, with one actor for each, and records every unit's outcome.
package deployer

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/services/deployer/internal/actor"
)

const service = "deployer"

// Config is what a deployer needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready is called once, when the deployer serves or stands by.
	Ready func()
	// ProbeInterval is how often each cluster is asked for its version. The default is a minute.
	ProbeInterval time.Duration
	// RetryBase is the wait after a unit's first failure. It doubles up to a minute. The default is a second.
	RetryBase time.Duration
	// AllowExec lists the commands that kubeconfigs may run for their credentials.
	AllowExec []string
}

// Run serves every cluster whenever no other deployer does, until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Ready == nil {
		config.Ready = func() {}
	}
	config.Ready = sync.OnceFunc(config.Ready)
	settings := actor.Settings{
		ProbeInterval: cmp.Or(config.ProbeInterval, time.Minute), RetryBase: cmp.Or(config.RetryBase, time.Second), AllowExec: config.AllowExec,
	}
	b, err := bus.Open(ctx, config.Conn, service)
	if err != nil {
		return err
	}
	for {
		if b.Presence(ctx, service) != bus.Absent {
			config.Ready()
		} else if err := serve(ctx, config, settings, b); ctx.Err() == nil {
			config.Log.Warn("the deployer starts again from the store", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(500 * time.Millisecond):
		}
	}
}
