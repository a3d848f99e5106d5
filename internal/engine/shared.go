// Package engine carries out the plans of one cluster. It knows nothing of NATS: it is offered plans, and has a Hub for
// all else. A worker runs many engines.
//
// Imports run only downwards:
//
//	engine                        the loop: adopt a plan, make a pass, start and finish attempts
//	run                           one attempt: render, claim, write, prune, repair
//	query                         the answers to a plan's queries
//	observe, instrument, slots    watches; spans and metrics; limits on the work
//	connection                    clients, probes and credentials
//	state                         the lock around the schedule, and the storing of its record
//	schedule, record, ledger      what runs, what is known, and who owns what; all three are pure
//
// Beside those, render, helm, apply, check and kube are the steps of an attempt.
package engine

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/instrument"
	"github.com/tenderfleet/tender/internal/engine/query"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/slots"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/recent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Hub is all that an engine needs from the rest of Tender.
type Hub interface {
	blob.Source
	state.Store
	connection.Renewer
	run.TwinSource
}

// Settings are the operator's choices.
type Settings struct {
	ProbeInterval, RetryBase time.Duration
	// Concurrency is how many units all the engines work on at once.
	Concurrency int
	// AllowExec, ReadOnly and Transport are as in connection.Settings.
	AllowExec []string
	ReadOnly  bool
	Transport http.RoundTripper
}

// jobListBudget bounds the JSON of the shared lists of jobs that are kept for plans to come.
const jobListBudget = 16 << 20

// recentRevisions is how many revisions those lists may name together.
const recentRevisions = 1 << 12

// Shared is what all the engines of one process have in common.
type Shared struct {
	hub         Hub
	log         *slog.Logger
	schedules   schedule.Settings
	connections connection.Settings
	content     *run.Content
	jobLists    *blob.Cache[*wire.JobList]
	checks      *blob.Cache[*connection.Checks]
	queries     *blob.Cache[*query.Query]
	twins       *run.Twins
	slots       *slots.Worker
	instruments *instrument.Worker
	management  managementWatch

	mu sync.Mutex
	// revisions has those of the lists of jobs that plans have shared lately.
	revisions recent.Map[api.Digest, map[api.Digest]*wire.Revision]
}

// NewShared returns the common parts. Call Close once the engines have ended.
func NewShared(ctx context.Context, settings Settings, hub Hub, lease connection.Lease, log *slog.Logger) *Shared {
	backoff := func(failures int) time.Duration { return clock.Backoff(failures, settings.RetryBase) }
	content := run.NewContent(hub)
	return &Shared{
		hub: hub, log: log, content: content, jobLists: blob.NewCache(hub, jobListBudget, wire.Decode[wire.JobList]), twins: run.NewTwins(hub, content),
		checks: newChecksCache(hub, content), queries: newQueryCache(hub, content),
		schedules: schedule.Settings{DryRunInterval: settings.ProbeInterval, Backoff: backoff},
		connections: connection.Settings{
			ProbeInterval: settings.ProbeInterval, Backoff: backoff, AllowExec: settings.AllowExec,
			ReadOnly: settings.ReadOnly, Transport: settings.Transport, Lease: lease, Renewer: hub,
		},
		revisions: recent.Map[api.Digest, map[api.Digest]*wire.Revision]{Budget: recentRevisions},
		slots:     slots.NewWorker(settings.Concurrency, log), instruments: instrument.NewWorker(ctx),
	}
}

// clusterChecksBudget bounds the JSON of the clusters' checks that are kept compiled for plans to come.
const clusterChecksBudget = 4 << 20

func newChecksCache(blobs blob.Source, content *run.Content) *blob.Cache[*connection.Checks] {
	// Owners take turns, so all the clusters' checks together get as much as one profile.
	scripts := content.Renderer("cluster checks")
	return blob.NewCache(blobs, clusterChecksBudget, func(data []byte) (*connection.Checks, error) {
		checks, err := wire.Decode[wire.ClusterChecks](data)
		if err != nil {
			return nil, err
		}
		return &connection.Checks{Readiness: check.CompileClusterChecks(scripts, checks.Readiness), Liveness: check.CompileClusterChecks(scripts, checks.Liveness)}, nil
	})
}

// queryBudget bounds the JSON of the queries that are kept compiled for plans to come.
const queryBudget = 4 << 20

func newQueryCache(blobs blob.Source, content *run.Content) *blob.Cache[*query.Query] {
	return blob.NewCache(blobs, queryBudget, func(data []byte) (*query.Query, error) {
		spec, err := wire.Decode[wire.Query](data)
		if err != nil {
			return nil, err
		}
		return query.Compile(*spec, content.Renderer(spec.Observer.String())), nil
	})
}

// resolve fetches a plan's revisions. Plans that share their jobs share these too.
func (s *Shared) resolve(ctx context.Context, plan *wire.Plan, earlier schedule.Plan) (schedule.Plan, error) {
	s.mu.Lock()
	revisions, known := s.revisions.Get(plan.List)
	s.mu.Unlock()
	if known {
		return schedule.Plan{Plan: plan, Revisions: revisions}, nil
	}
	resolved, err := s.content.Resolve(ctx, plan, earlier)
	if err == nil && plan.List != "" {
		s.mu.Lock()
		s.revisions.Put(plan.List, resolved.Revisions, len(resolved.Revisions))
		s.mu.Unlock()
	}
	return resolved, err
}

// Close ends what the engines have shared.
func (s *Shared) Close() {
	if w := &s.management; w.client != nil {
		w.monitor.Wait()
		w.client.Close()
	}
}
