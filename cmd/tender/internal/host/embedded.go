package host

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
)

var errRestart = errors.New("the store must be opened anew")

// Up is Run with a NATS server of the process's own, which gets its TLS and its log.
func (p *Process) Up(ctx context.Context, config embedded.Config, httpAddress string) error {
	config.TLS, config.Log = p.tls, p.Log
	// The lock on the home shows that the worker of an earlier `up` on this store is dead.
	p.seat = "up"
	for {
		if err := p.runEmbedded(ctx, config, httpAddress); !errors.Is(err, errRestart) {
			return err
		}
		p.Log.Warn("the disk takes writes again, so Tender starts anew from what is stored")
	}
}

func (p *Process) runEmbedded(ctx context.Context, config embedded.Config, httpAddress string) error {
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
