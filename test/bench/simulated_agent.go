package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/rehearsal/simulated"
	"github.com/tenderfleet/tender/services/agent"
)

// simulatedAgent is the product's agent and link in this process, with a simulated cluster and a store in memory.
type simulatedAgent struct {
	link *link.Link
	stop func()
	// welcomed says that a session has begun since the mark, and marked is the bytes that had come by then.
	welcomed atomic.Bool
	marked   uint64
}

func startSimulatedAgent(ctx context.Context, gateway string, token agentkey.Token) (*simulatedAgent, error) {
	address, err := link.Address(gateway, false)
	if err != nil {
		return nil, err
	}
	a, store := &simulatedAgent{}, &memoryStore{}
	log := slog.New(slog.NewTextHandler(a, nil))
	if a.link, err = link.Open(ctx, link.Config{Address: address, Token: token, Store: store, Log: log}); err != nil {
		return nil, err
	}
	cluster := &rest.Config{
		Host: "https://" + a.link.Cluster.Name + ".invalid", Transport: leasingCluster{},
		ContentConfig: rest.ContentConfig{ContentType: "application/json"},
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, agent.Config{Conn: a.link.Conn, Cluster: a.link.Cluster, Kubeconfig: cluster, Store: store, Log: log}); err != nil {
			slog.Error("a simulated agent has ended", "error", err)
		}
	})
	a.stop = func() {
		cancel()
		running.Wait()
		a.link.Close()
	}
	return a, nil
}

// Write takes a line of the agent's log.
func (a *simulatedAgent) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("the agent is connected to the hub")) {
		a.welcomed.Store(true)
	}
	return len(line), nil
}

func (a *simulatedAgent) mark() {
	a.welcomed.Store(false)
	a.marked = a.link.Conn.Stats().InBytes
}

func (a *simulatedAgent) received() uint64 { return a.link.Conn.Stats().InBytes - a.marked }

// leasingCluster is a simulated cluster that also accepts every write of a Lease.
type leasingCluster struct{ simulated.Clusters }

func (c leasingCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || !strings.Contains(request.URL.Path, "/leases") {
		return c.Clusters.RoundTrip(request)
	}
	defer request.Body.Close()
	var lease coordinationv1.Lease
	if err := json.NewDecoder(request.Body).Decode(&lease); err != nil {
		return nil, err
	}
	lease.ResourceVersion = "1"
	body, err := json.Marshal(lease)
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)), Request: request,
	}, err
}

// memoryStore implements agent.Store and link.Store.
type memoryStore struct {
	values   sync.Map
	identity atomic.Pointer[agentkey.Identity]
}

func (s *memoryStore) Get(_ context.Context, name string) ([]byte, error) {
	if data, stored := s.values.Load(name); stored {
		return data.([]byte), nil
	}
	return nil, agent.ErrNotStored
}

func (s *memoryStore) Put(_ context.Context, name string, data []byte) error {
	s.values.Store(name, data)
	return nil
}

func (s *memoryStore) Delete(_ context.Context, name string) error {
	s.values.Delete(name)
	return nil
}

func (s *memoryStore) List(context.Context) (names []string, _ error) {
	for name := range s.values.Range {
		names = append(names, name.(string))
	}
	return names, nil
}

func (*memoryStore) Place() string { return "memory" }

func (s *memoryStore) Load(context.Context) (agentkey.Identity, error) {
	if identity := s.identity.Load(); identity != nil {
		return *identity, nil
	}
	return agentkey.Identity{}, nil
}

func (s *memoryStore) Save(_ context.Context, identity agentkey.Identity) error {
	s.identity.Store(&identity)
	return nil
}
