// Package deployer is a worker: it claims its share of a shard's clusters, carries their plans out with one engine for
// each, and records every unit's outcome.
package deployer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Config is what a deployer needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready is called once, when the worker has joined.
	Ready func()
	// ShardKey has the worker serve the clusters annotated with it. Without one it serves those that have none.
	ShardKey string
	// Seat, if set, promises that every earlier worker with the same seat is dead, so that its lease is not waited out.
	Seat string
	// Concurrency is how many units the worker works on at once, not counting those that wait. The default is 64.
	Concurrency int
	// Grace is how long running work may go on when its cluster moves away or the worker stops. The default is 30 seconds.
	Grace time.Duration
	// ProbeInterval is how often each cluster is asked for its version. The default is a minute.
	ProbeInterval time.Duration
	// RetryBase is the wait after a unit's first failure. It doubles up to a minute. The default is a second.
	RetryBase time.Duration
	// AllowExec lists the commands that kubeconfigs may run for their credentials.
	AllowExec []string
}

// Run serves until ctx ends. It then hands its clusters over, each as soon as its running work is finished.
func Run(ctx context.Context, config Config) error {
	config.Log, config.Seat = cmp.Or(config.Log, slog.Default()), cmp.Or(config.Seat, rand.Text())
	config.Concurrency, config.Grace = cmp.Or(config.Concurrency, 64), cmp.Or(config.Grace, 30*time.Second)
	config.ProbeInterval, config.RetryBase = cmp.Or(config.ProbeInterval, time.Minute), cmp.Or(config.RetryBase, time.Second)
	if config.Ready == nil {
		config.Ready = func() {}
	}
	config.Ready = sync.OnceFunc(config.Ready)
	b, err := store.Open(ctx, config.Conn, "deployer")
	if err != nil {
		return err
	}
	b.Log = config.Log
	shard, lastFailure := cmp.Or(api.Shard(config.ShardKey), api.DefaultShard), ""
	for {
		err := work(ctx, config, b, wire.Worker{ID: newID(), Shard: shard, Seat: config.Seat, Joined: time.Now().UTC()})
		if errors.Is(err, store.ErrFormat) {
			return err
		}
		if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			config.Log.Warn("the worker joins again", "error", err)
		}
		if clock.Sleep(ctx, 250*time.Millisecond) != nil {
			return nil //nolint:nilerr // The end of ctx is how a worker is told to stop.
		}
	}
}

func newID() api.WorkerID {
	host, _ := os.Hostname()
	return api.WorkerID(cmp.Or(host, "worker") + "-" + strings.ToLower(rand.Text()[:8]))
}
