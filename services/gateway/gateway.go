// Package gateway serves Tender over HTTP: it takes events and push webhooks, passes questions on, signs people in, lets agents in, and serves the dashboard.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/agents"
	"github.com/tenderfleet/tender/services/gateway/internal/dashboard"
	"github.com/tenderfleet/tender/services/gateway/internal/issuer"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

// largestRequest leaves room for the largest data in base64, and the attributes around it.
const largestRequest = limits.ChangeBytes/3*4 + 1<<20

// Config is what the gateway needs. Only Conn and Listener are required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready, if set, is called once when the gateway serves.
	Ready func()
	// Listener is closed when Run returns.
	Listener net.Listener
	// RootToken, if set, is an admin's token that is not in the store.
	RootToken string
}

type gateway struct {
	bus     *bus.Bus
	client  *client.Client
	keyring *auth.Keyring
	rates   rates
	reviews auth.Reviews
	issuers *issuer.Issuers
	signIns rates
	agents  *agents.Door
	// large is a semaphore: only one large request at a time is read and stored.
	large chan struct{}
	// hookLookups and redemptions are semaphores too.
	hookLookups, redemptions chan struct{}
	// running ends when the gateway stops, and with it every wait.
	running context.Context
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Listener == nil {
		return errors.New("it needs an address: give one with --http")
	}
	defer config.Listener.Close()
	b, err := bus.New(config.Conn, "gateway")
	if err != nil {
		return err
	}
	g := &gateway{
		bus: b, keyring: auth.NewKeyring(b, config.RootToken), running: ctx,
		large: make(chan struct{}, 1), hookLookups: make(chan struct{}, hookLookups),
		issuers: issuer.New(config.Log), redemptions: make(chan struct{}, redemptions),
		agents: agents.New(ctx, b, config.RootToken, config.Log),
	}
	if g.client, err = client.New(config.Conn); err != nil {
		return err
	}
	config.Log.Debug("serving HTTP", "address", config.Listener.Addr().String())
	if config.Ready != nil {
		config.Ready()
	}
	return telemetry.Serve(ctx, config.Listener, g.routes())
}

func (g *gateway) routes() *http.ServeMux {
	routes := telemetry.ProbeRoutes(g.ready)
	routes.Handle("/events", g.authenticated(g.postEvents, http.MethodPost))
	routes.HandleFunc("/hooks/{namespace}/{name}", g.postHook)
	routes.Handle(link.Path, g.agents)
	routes.Handle("/signin/providers", anonymous(http.MethodGet, g.listProviders))
	routes.Handle("/signin/start", anonymous(http.MethodPost, g.startSignIn))
	routes.HandleFunc(issuer.CallbackPath+"{provider}", passCode)
	routes.Handle("/signin/finish", anonymous(http.MethodPost, g.finishSignIn))
	routes.Handle("/signin/out", g.authenticated(g.signOut, http.MethodPost))
	routes.Handle("/api/v1/whoami", g.authenticated(whoami, http.MethodGet))
	routes.Handle("/api/v1/openapi.json", g.authenticated(serveDocument(spec.OpenAPI), http.MethodGet))
	routes.Handle("/api/v1/asyncapi.json", g.authenticated(serveDocument(spec.AsyncAPI), http.MethodGet))
	for _, question := range contract.Questions() {
		methods := []string{http.MethodGet, http.MethodPost}
		if question.HasEffect() {
			methods = []string{http.MethodPost}
		}
		routes.Handle("/api/v1/"+question.Name, g.authenticated(g.ask(question), methods...))
	}
	routes.Handle("/api/", g.authenticated(noSuchQuestion))
	routes.Handle("/", dashboard.Handler())
	return routes
}

func (g *gateway) ready(ctx context.Context) error {
	if err := g.bus.CheckConnected(); err != nil {
		return err
	}
	if g.bus.Presence(ctx, "status") != bus.Present {
		return errors.New("no status service answers")
	}
	return nil
}
