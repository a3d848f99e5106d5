// Package planner is the only writer of the desired state. It takes events, commits them as numbered changes, and
// publishes for each cluster a plan of what it is to have.
package planner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

const service = "planner"

// DefaultRemovalLimit is that of Config.RemovalLimit.
const DefaultRemovalLimit = 20

// standbyInterval is how often a replica that does not lead asks whether another still does.
const standbyInterval = 500 * time.Millisecond

// Config is what a planner needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready is called once, when the planner leads or stands by.
	Ready func()
	// FetchTimeout ends the fetch of one source. The default is a minute.
	FetchTimeout time.Duration
	// RetryBase is the wait after a first failed fetch. It doubles up to a minute. The default is a second.
	RetryBase time.Duration
	// CollectInterval is the time between two looks for unused content, which goes at the second. The default is two minutes.
	CollectInterval time.Duration
	// ChartCheckInterval is how often a repository is asked which versions it has of the charts in use. With zero, none is.
	ChartCheckInterval time.Duration
	// RemovalLimit is how many clusters may lose add-ons within ten minutes with no approval. The default is 20, and
	// a negative one holds nothing.
	RemovalLimit *int
	// Helpers are the Docker credential helpers that may run.
	Helpers []Helper
	// TenantSources is where the sources that tenants name may be, besides the public internet.
	TenantSources Reach
}

// Reach is a set of hosts and networks.
type Reach = source.Reach

// Helper is a Docker credential helper, with the registries and the people that it is for.
type Helper = source.Helper

// ParseHelper reads a helper as its flag has it.
func ParseHelper(text string) (Helper, error) { return source.ParseHelper(text) }

// Run leads whenever no other planner does, until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.FetchTimeout = cmp.Or(config.FetchTimeout, time.Minute)
	config.RetryBase = cmp.Or(config.RetryBase, time.Second)
	config.RemovalLimit = cmp.Or(config.RemovalLimit, new(DefaultRemovalLimit))
	config.CollectInterval = cmp.Or(config.CollectInterval, 2*time.Minute)
	if config.Ready == nil {
		config.Ready = func() {}
	}
	config.Ready = sync.OnceFunc(config.Ready)
	for _, helper := range config.Helpers {
		if err := helper.Find(); err != nil {
			return err
		}
	}
	b, err := store.OpenUnmigrated(ctx, config.Conn, service)
	if err != nil {
		return err
	}
	b.Log = config.Log
	if err := migration.Run(ctx, b, config.Log); err != nil {
		return err
	}
	fetcher := source.NewFetcher(config.Helpers...)
	fetcher.Reach = config.TenantSources
	lastFailure := ""
	for {
		// Taking over wrongly is safe: the store refuses the writes of whoever led before.
		if b.Presence(ctx, service) == bus.Present {
			config.Ready()
		} else {
			err := lead(ctx, config, b, fetcher)
			if errors.Is(err, store.ErrFormat) {
				return err
			}
			if ctx.Err() == nil && err.Error() != lastFailure {
				lastFailure = err.Error()
				logEnd(config, err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(standbyInterval):
		}
	}
}

func logEnd(config Config, err error) {
	switch {
	case errors.Is(err, bus.ErrOvertaken):
		config.Log.Info("another planner leads")
	case errors.Is(err, store.ErrRestoring):
		config.Log.Warn("the planner stands by", "reason", err)
		config.Ready()
	default:
		config.Log.Warn("the planner starts again from the store", "error", err)
	}
}
