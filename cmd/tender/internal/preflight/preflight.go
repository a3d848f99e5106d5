// Package preflight rehearses a takeover: it runs a Tender of its own on a management cluster's objects, with every
// profile in DryRun and no right to write, and says what the real one would do.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/services/bridge"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/status"
)

// Config says what to rehearse.
type Config struct {
	Bridge    bridge.Settings
	AllowExec []string
	// Timeout bounds the wait for the reports. What is not done by then is among the failures.
	Timeout time.Duration
}

// Run returns an error only if there was nothing to rehearse on. It leaves no file and no goroutine behind.
func Run(ctx context.Context, config Config) (findings *Findings, err error) {
	// The store holds Secrets, and the folder is the user's alone.
	home, err := os.MkdirTemp("", "tender-preflight-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for the rehearsal: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	log := slog.New(slog.DiscardHandler)
	server, err := embedded.Start(embedded.Config{Home: connect.Home(home), Log: log})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	conn, err := server.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := store.Open(ctx, conn, "preflight"); err != nil {
		return nil, err
	}

	s := &session{Config: config}
	running, stop := context.WithCancelCause(ctx)
	var services sync.WaitGroup
	defer services.Wait()
	defer stop(nil)
	for _, serve := range s.services(running, conn, log) {
		ready := make(chan struct{})
		services.Go(func() { stop(serve(sync.OnceFunc(func() { close(ready) }))) })
		select {
		case <-ready:
		case <-running.Done():
			return nil, context.Cause(running)
		}
	}
	findings, err = s.await(running, conn)
	if running.Err() != nil {
		return nil, context.Cause(running)
	}
	return findings, err
}

func (s *session) services(ctx context.Context, conn *nats.Conn, log *slog.Logger) []func(ready func()) error {
	ctx = rehearsal.On(ctx, rehearsal.Stage{ReadOnly: true, Edit: s.edit, Observe: func(intake rehearsal.Intake) { s.intake.Store(&intake) }})
	settings := s.Bridge
	settings.Summaries, settings.Settle, settings.SettleDeletions = false, 50*time.Millisecond, 50*time.Millisecond
	// One probe of each cluster and one attempt at each unit are enough.
	const seldom = time.Hour
	return []func(func()) error{
		func(ready func()) error {
			return planner.Run(ctx, planner.Config{Conn: conn, Log: log, Ready: ready, FetchTimeout: time.Minute, RetryBase: seldom})
		},
		func(ready func()) error {
			return status.Run(ctx, status.Config{Conn: conn, Log: log, Ready: ready})
		},
		func(ready func()) error {
			return deployer.Run(ctx, deployer.Config{
				Conn: conn, Log: log, Ready: ready, AllowExec: s.AllowExec,
				ProbeInterval: seldom, RetryBase: seldom, Grace: time.Millisecond,
			})
		},
		func(ready func()) error {
			return bridge.Run(ctx, bridge.Config{Conn: conn, Log: log, Ready: ready, Settings: settings})
		},
	}
}
