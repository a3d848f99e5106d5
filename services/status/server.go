package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// server answers questions on NATS from a replica.
type server struct {
	replica *replica
	// progressCost is how long the last answer to a ProgressQuery took.
	progressCost atomic.Int64
}

// subscribe answers each question until ctx ends.
func (s *server) subscribe(ctx context.Context) error {
	r, b := s.replica, s.replica.bus
	receipt := contract.AskReceipt.Describe()
	return errors.Join(
		bus.Serve(ctx, b, contract.AskList.Subject(), s.listForViewer),
		bus.Serve(ctx, b, contract.AskSecrets.Subject(), s.listForAdmin),
		bus.Serve(ctx, b, contract.AskProgress.Subject(), s.progress),
		serveFold(ctx, r, contract.AskWorkers, queries.Workers),
		serveFold(ctx, r, contract.AskNames, queries.Names),
		serveFold(ctx, r, contract.AskOverview, queries.Overview),
		serveFold(ctx, r, contract.AskMatrix, queries.Matrix),
		serveFold(ctx, r, contract.AskGraph, queries.Graph),
		serveFold(ctx, r, contract.AskExplanation, queries.Explain),
		serveFold(ctx, r, contract.AskWithheld, queries.Reveal),
		bus.Serve(ctx, b, contract.AskNotices.Subject(), s.notices),
		// An admin asks for a receipt on the question's subject, and each publisher on its own.
		bus.Serve(ctx, b, receipt.Subject, s.receipt),
		bus.Serve(ctx, b, receipt.SubjectFor("*"), s.receipt),
	)
}

// serveFold answers a question that needs nothing but a function of package queries.
func serveFold[Query contract.Query, Answer any](ctx context.Context, r *replica, q contract.Question[Query, Answer], answer func(*fold.Fleet, Query) (Answer, error)) error {
	return bus.Serve(ctx, r.bus, q.Subject(), func(ctx context.Context, query Query) (Answer, error) { return ask(ctx, r, query, answer) })
}

func (s *server) listForViewer(ctx context.Context, query contract.ListQuery) (contract.Listing, error) {
	if query.Kind == "" {
		return contract.Listing{}, errors.New("kind is required, such as ClusterProfile")
	}
	if query.Kind.APIVersion() != "" && query.Kind.Confidential() {
		return contract.Listing{}, fmt.Errorf("only an admin may read a %s, by asking for %q", query.Kind, contract.AskSecrets.Name)
	}
	listing, err := s.listForAdmin(ctx, query)
	for i, item := range listing.Items {
		shown, hidden := redact.Addresses(query.Kind, item)
		listing.Items[i] = shown
		listing.Concealed = listing.Concealed || hidden
	}
	return listing, err
}

func (s *server) listForAdmin(ctx context.Context, query contract.ListQuery) (contract.Listing, error) {
	query.Kind = cmp.Or(query.Kind, api.KindSecret)
	return ask(ctx, s.replica, query, func(f *fold.Fleet, query contract.ListQuery) (contract.Listing, error) {
		return queries.List(f, query, time.Now())
	})
}

// progress delays a caller that follows a rollout, so that slow answers take only a twentieth of the time. The rollout
// needs the rest.
func (s *server) progress(ctx context.Context, query contract.ProgressQuery) (contract.Progress, error) {
	if query.After != (contract.Position{}) {
		time.Sleep(min(20*(time.Duration(s.progressCost.Load())-time.Millisecond), time.Second))
	}
	if query.Probe {
		if err := s.probeIdle(ctx, query); err != nil {
			return contract.Progress{}, err
		}
	}
	return ask(ctx, s.replica, query, func(f *fold.Fleet, query contract.ProgressQuery) (contract.Progress, error) {
		began := time.Now()
		answer, err := queries.Progress(f, query)
		s.progressCost.Store(int64(time.Since(began)))
		return answer, err
	})
}

// probeIdle has the workers probe the clusters that a wait would otherwise call done because of an old probe.
func (s *server) probeIdle(ctx context.Context, query contract.ProgressQuery) error {
	byWorker, err := ask(ctx, s.replica, query, queries.Idle)
	ctx, cancel := context.WithTimeout(ctx, wire.ProbeTime)
	defer cancel()
	var asking sync.WaitGroup
	for worker, clusters := range byWorker {
		asking.Go(func() {
			if _, err := bus.Ask[struct{}](ctx, s.replica.bus, wire.ProbeSubject(worker), wire.ProbeRequest{Clusters: clusters}); err != nil {
				s.replica.log.Debug("a worker has not probed its clusters in time", "worker", worker, "error", err)
			}
		})
	}
	asking.Wait()
	return err
}

func (s *server) notices(ctx context.Context, query contract.NoticesQuery) (contract.NoticeList, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	return notify.List(ctx, s.replica.bus, query, longPoll)
}
