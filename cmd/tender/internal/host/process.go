// Package host runs services in one process, for `tender up` and `tender run`.
package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
)

// Config is what a process needs.
type Config struct {
	Settings
	Connection connect.Options
	Log        *slog.Logger
	// Stdout gets one line, when all is ready.
	Stdout  io.Writer
	Version string
}

// Process runs services side by side. The first that fails ends them all.
type Process struct {
	Config
	services []service
	seat     string
	tls      *tls.Config
	exporter *export.Exporter
	// starting counts the services that are not ready yet, and one more for the process itself.
	starting atomic.Int32
}

// New checks the names and the settings, and starts nothing.
func New(names []string, config Config) (*Process, error) {
	services, namesErr := findServices(names)
	secure, tlsErr := config.Listening.TLS()
	return &Process{Config: config, services: services, tls: secure}, errors.Join(namesErr, tlsErr, checkDashboardURL(config.DashboardURL))
}

// Run serves on a NATS server that runs elsewhere, until ctx ends.
func (p *Process) Run(ctx context.Context, httpAddress string) error {
	var names []string
	for _, s := range p.services {
		names = append(names, s.name)
	}
	dial := func() (*nats.Conn, error) { return connect.Dial(p.Connection) }
	return p.run(ctx, dial, httpAddress, strings.Join(names, ", ")+" is ready")
}

// run prints the announcement, with the URLs and that of HTTP, once all services are ready. It returns nil when ctx ends.
func (p *Process) run(ctx context.Context, dial func() (*nats.Conn, error), httpAddress, announcement string, urls ...string) error {
	var listener net.Listener
	if httpAddress != "" {
		var err error
		if listener, err = p.listenHTTP(httpAddress); err != nil {
			return err
		}
		defer listener.Close()
		if p.tls != nil {
			listener = tls.NewListener(listener, p.tls)
		}
		urls = append(urls, p.urlOf(listener))
	}
	if len(urls) > 0 {
		announcement += ": " + strings.Join(urls, " ")
	}
	conns := make([]*nats.Conn, max(1, len(p.services)))
	for i := range conns {
		conn, err := dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		conns[i] = conn
	}
	ctx, err := p.observe(ctx)
	if err != nil {
		return err
	}
	defer p.exporter.Close()
	err = p.supervise(ctx, conns, listener, announcement)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (p *Process) supervise(ctx context.Context, conns []*nats.Conn, listener net.Listener, announcement string) error {
	// With the streams in place, changes queue up even while no service runs.
	b, err := bus.New(conns[0], "process")
	if err != nil {
		return err
	}
	if err := store.AwaitStreams(ctx, b, p.Log); err != nil {
		return err
	}
	// On a NATS cluster a replica that lags may answer, so a failed check must not end the process. The services
	// repeat the check there, and log what they find.
	if !b.Clustered() {
		if err := store.Verify(ctx, b); err != nil {
			return err
		}
	}
	rootToken, err := connect.RootToken(p.Connection)
	if err != nil {
		return err
	}
	p.starting.Store(int32(len(p.services)) + 1)
	ready := func() {
		if p.starting.Add(-1) == 0 {
			fmt.Fprintln(p.Stdout, announcement)
		}
	}
	group, running := errgroup.WithContext(ctx)
	if p.answersLogins() {
		p.starting.Add(1)
		group.Go(func() error { return p.answerLogins(running, b, sync.OnceFunc(ready)) })
	}
	for i, s := range p.services {
		w := wiring{Settings: p.Settings, seat: p.seat, conn: conns[i], log: p.Log.With("service", s.name), ready: sync.OnceFunc(ready), listener: listener, rootToken: rootToken}
		w.dashboard = p.dashboardURL(listener)
		group.Go(func() error { return runService(p.exporter.For(running, s.name, len(p.services) == 1), s, w) })
	}
	if listener != nil && !p.hasGateway() {
		routes := telemetry.ProbeRoutes(func(context.Context) error {
			if p.starting.Load() > 0 {
				return errors.New("starting")
			}
			return b.CheckConnected()
		})
		group.Go(func() error { return telemetry.Serve(running, listener, routes) })
	}
	ready()
	<-running.Done()
	return group.Wait()
}

func runService(ctx context.Context, s service, w wiring) error {
	w.conn.SetDisconnectErrHandler(func(_ *nats.Conn, err error) {
		if err != nil && ctx.Err() == nil {
			w.log.Warn("lost the connection to NATS; reconnecting", "error", err)
		}
	})
	w.conn.SetReconnectHandler(func(*nats.Conn) { w.log.Info("connected to NATS again") })
	// The client gives up only when its credentials are refused, and a service cannot go on without them.
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w.conn.SetClosedHandler(func(conn *nats.Conn) { stop(fmt.Errorf("NATS closed the connection: %w", conn.LastError())) })

	err := s.run(serving, w)
	switch {
	case ctx.Err() != nil:
		w.log.Debug("stopped", "error", err)
		return nil
	case serving.Err() != nil:
		err = context.Cause(serving)
	case err == nil:
		err = errors.New("it stopped by itself")
	}
	return fmt.Errorf("%s: %s", s.name, strings.Join(strings.Fields(err.Error()), " "))
}

func (p *Process) hasGateway() bool { return p.runs(Gateway) }

func (p *Process) listenHTTP(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("HTTP cannot listen on %q: write host:port, such as 127.0.0.1:8080", address)
	}
	// Probes and metrics carry no token.
	if err := p.Listening.Check("HTTP", address); err != nil && p.hasGateway() {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("HTTP cannot listen on %s: the port is in use; name another with --http", address)
	case err != nil:
		return nil, fmt.Errorf("HTTP cannot listen on %s: %w", address, err)
	}
	return listener, nil
}

// observe sets up the metrics and traces of a process that runs services. The caller closes p.exporter.
func (p *Process) observe(ctx context.Context) (_ context.Context, err error) {
	ctx = telemetry.WithMetrics(ctx, p.MetricsPerCluster)
	running := telemetry.Gauge(ctx, "service_info", "1 for each service that the process runs.", "service", "version")
	for _, s := range p.services {
		running.WithLabelValues(s.name, p.Version).Set(1)
	}
	p.exporter, err = export.Start(ctx, p.Version, p.Log)
	return ctx, err
}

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
