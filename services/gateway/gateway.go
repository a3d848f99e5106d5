// Package gateway is Tender's face on HTTP.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/health"
)

// Config is what the gateway needs.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready, if set, is called once when the gateway serves.
	Ready func()
	// Listener is closed when Run returns.
	Listener net.Listener
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	if config.Listener == nil {
		return errors.New("it needs an address: give one with --http")
	}
	defer config.Listener.Close()
	b, err := bus.New(config.Conn, "gateway")
	if err != nil {
		return err
	}
	routes := health.Routes(func(ctx context.Context) error {
		if err := health.Connected(config.Conn); err != nil {
			return err
		}
		if b.Presence(ctx, "status") != bus.Present {
			return errors.New("no status service answers")
		}
		return nil
	})
	config.Log.Debug("serving HTTP", "address", config.Listener.Addr().String())
	if config.Ready != nil {
		config.Ready()
	}
	return health.Serve(ctx, config.Listener, routes)
}
