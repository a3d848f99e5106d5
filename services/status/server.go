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
	b, receipt := s.replica.bus, contract.AskReceipt.Describe()
	return errors.Join(
		bus.Serve(ctx, b, contract.AskList.Subject(), s.listForViewer),
		bus.Serve(ctx, b, contract.AskSecrets.Subject(), s.listForAdmin),
		bus.Serve(ctx, b, contract.AskProgress.Subject(), s.progress),
		bus.Serve(ctx, b, contract.AskWorkers.Subject(), s.workers),
		bus.Serve(ctx, b, contract.AskNames.Subject(), s.names),
		bus.Serve(ctx, b, contract.AskOverview.Subject(), s.overview),
		bus.Serve(ctx, b, contract.AskMatrix.Subject(), s.matrix),
		bus.Serve(ctx, b, contract.AskGraph.Subject(), s.graph),
		bus.Serve(ctx, b, contract.AskExplanation.Subject(), s.explanation),
		bus.Serve(ctx, b, contract.AskWithheld.Subject(), s.withheld),
		bus.Serve(ctx, b, contract.AskNotices.Subject(), s.notices),
		// An admin asks for a receipt on the question's subject, and each publisher on its own.
		bus.Serve(ctx, b, receipt.Subject, s.receipt),
		bus.Serve(ctx, b, receipt.SubjectFor("*"), s.receipt),
	)
}

// ask answers a query with a function of package queries, once the fold is as fresh as asked.
func ask[Query, Answer any](ctx context.Context, r *replica, fresh contract.Freshness, answerOf func(*fold.Fleet, Query) (Answer, error), query Query) (answer Answer, at contract.Position, err error) {
	at, err = r.read(ctx, fresh, func() (err error) {
		answer, err = answerOf(r.fleet, query)
		return err
	})
	return answer, at, err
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
	list := func(f *fold.Fleet, query contract.ListQuery) (contract.Listing, error) {
		return queries.List(f, query, time.Now())
	}
	answer, position, err := ask(ctx, s.replica, query.Freshness, list, query)
	answer.Position = position
	return answer, err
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
	timed := func(f *fold.Fleet, query contract.ProgressQuery) (contract.Progress, error) {
		began := time.Now()
		answer, err := queries.Progress(f, query)
		s.progressCost.Store(int64(time.Since(began)))
		return answer, err
	}
	answer, position, err := ask(ctx, s.replica, query.Freshness, timed, query)
	answer.Position = position
	return answer, err
}

// probeIdle has the workers probe the clusters that a wait would otherwise call done because of an old probe.
func (s *server) probeIdle(ctx context.Context, query contract.ProgressQuery) error {
	byWorker, _, err := ask(ctx, s.replica, query.Freshness, queries.Idle, query)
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

func (s *server) overview(ctx context.Context, query contract.OverviewQuery) (contract.Overview, error) {
	answer, position, err := ask(ctx, s.replica, query.Freshness, queries.Overview, query)
	answer.Position = position
	return answer, err
}

func (s *server) matrix(ctx context.Context, query contract.MatrixQuery) (contract.Matrix, error) {
	answer, position, err := ask(ctx, s.replica, query.Freshness, queries.Matrix, query)
	answer.Position = position
	return answer, err
}

func (s *server) graph(ctx context.Context, query contract.GraphQuery) (contract.Graph, error) {
	answer, position, err := ask(ctx, s.replica, query.Freshness, queries.Graph, query)
	answer.Position = position
	return answer, err
}

func (s *server) explanation(ctx context.Context, query contract.ExplanationQuery) (contract.Explanation, error) {
	answer, position, err := ask(ctx, s.replica, query.Freshness, queries.Explain, query)
	answer.Position = position
	return answer, err
}

func (s *server) withheld(ctx context.Context, query contract.ExplanationQuery) (contract.Revelation, error) {
	answer, position, err := ask(ctx, s.replica, query.Freshness, queries.Reveal, query)
	answer.Position = position
	return answer, err
}

func (s *server) names(ctx context.Context, query contract.NamesQuery) (contract.Names, error) {
	answer, _, err := ask(ctx, s.replica, query.Freshness, queries.Names, query)
	return answer, err
}

func (s *server) workers(ctx context.Context, query contract.WorkersQuery) (answer contract.Workers, err error) {
	_, err = s.replica.read(ctx, query.Freshness, func() error {
		answer = queries.Workers(s.replica.fleet)
		return nil
	})
	return answer, err
}

func (s *server) notices(ctx context.Context, query contract.NoticesQuery) (contract.NoticeList, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	return notify.List(ctx, s.replica.bus, query, longPoll)
}
