package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// server answers questions on NATS.
type server struct {
	replica *replica
	keyring *auth.Keyring
	// progressCost is how long the last answer to a ProgressQuery took.
	progressCost atomic.Int64
}

// subscribe answers each question until ctx ends.
func (s *server) subscribe(ctx context.Context) error {
	b := s.replica.bus
	return errors.Join(
		serveAsked(ctx, s, contract.AskList, s.listForViewer),
		serveAsked(ctx, s, contract.AskSecrets, s.listForAdmin),
		serveAsked(ctx, s, contract.AskProgress, s.progress),
		serveFold(ctx, s, contract.AskWorkers, queries.Workers),
		serveFold(ctx, s, contract.AskNames, queries.Names),
		serveFold(ctx, s, contract.AskOverview, queries.Overview),
		serveFold(ctx, s, contract.AskMatrix, queries.Matrix),
		serveFold(ctx, s, contract.AskGraph, queries.Graph),
		serveFold(ctx, s, contract.AskReleases, queries.Releases),
		serveFold(ctx, s, contract.AskClusterReleases, queries.ClusterReleases),
		serveFold(ctx, s, contract.AskResources, queries.Resources),
		serveFold(ctx, s, contract.AskWithheldResources, queries.WithheldResources),
		serveFold(ctx, s, contract.AskExplanation, queries.Explain),
		serveFold(ctx, s, contract.AskWithheld, queries.Reveal),
		bus.Serve(ctx, b, contract.AskNotices.Subject(), s.notices),
		bus.Serve(ctx, b, contract.AskSinkTest.Subject(), s.testSink),
		serveAsked(ctx, s, contract.AskReceipt, s.receipt),
		bus.Serve(ctx, b, contract.AskReceipt.Describe().SubjectFor("*"), s.publishersReceipt),
	)
}

// serveParts gives the other replicas this one's parts until ctx ends.
func serveParts(ctx context.Context, r *replica) error {
	return errors.Join(
		move.serve(ctx, r), refresh.serve(ctx, r), survey.serve(ctx, r), draft.serve(ctx, r), ongoing.serve(ctx, r),
		partOf(queries.List).serve(ctx, r),
		partOf(queries.Progress).serve(ctx, r),
		partOf(queries.Idle).serve(ctx, r),
		partOf(queries.Workers).serve(ctx, r),
		partOf(queries.Names).serve(ctx, r),
		partOf(queries.Overview).serve(ctx, r),
		partOf(queries.Matrix).serve(ctx, r),
		partOf(queries.Graph).serve(ctx, r),
		partOf(queries.Releases).serve(ctx, r),
		partOf(queries.ClusterReleases).serve(ctx, r),
		partOf(queries.Resources).serve(ctx, r),
		partOf(queries.WithheldResources).serve(ctx, r),
		partOf(queries.Explain).serve(ctx, r),
		partOf(queries.Reveal).serve(ctx, r),
		partOf(queries.Tally).serve(ctx, r),
	)
}

// serveFold answers a public question that needs nothing but one of package queries.
func serveFold[Query contract.Query, Part, Answer any](ctx context.Context, s *server, public contract.Question[Query, Answer], q queries.Question[Query, Part, Answer]) error {
	return serveAsked(ctx, s, public, func(ctx context.Context, who asker, query Query) (Answer, error) {
		return ask(ctx, s.replica, who, q, query)
	})
}

func (s *server) listForViewer(ctx context.Context, who asker, query contract.ListQuery) (contract.Listing, error) {
	if query.Kind == "" {
		return contract.Listing{}, errors.New("kind is required, such as ClusterProfile")
	}
	if query.Kind.APIVersion() != "" && query.Kind.Confidential() {
		return contract.Listing{}, fmt.Errorf("only an admin may read a %s, by asking for %q", query.Kind, contract.AskSecrets.Name)
	}
	listing, err := s.listForAdmin(ctx, who, query)
	for i, item := range listing.Items {
		shown, hidden := redact.Addresses(query.Kind, item)
		listing.Items[i] = shown
		listing.Concealed = listing.Concealed || hidden
	}
	return listing, err
}

func (s *server) listForAdmin(ctx context.Context, who asker, query contract.ListQuery) (contract.Listing, error) {
	query.Kind = cmp.Or(query.Kind, api.KindSecret)
	listing, err := ask(ctx, s.replica, who, queries.List, query)
	if err == nil && query.Kind == api.KindToken {
		err = addLastUses(ctx, s.replica.bus, listing.Items)
	}
	return listing, err
}

// progress delays a caller that follows a rollout, so that slow answers take only a twentieth of the time. The rollout
// needs the rest. Tenants have a pace of their own.
func (s *server) progress(ctx context.Context, who asker, query contract.ProgressQuery) (contract.Progress, error) {
	if who.tenant.IsZero() && query.After != (contract.Position{}) {
		time.Sleep(min(20*(time.Duration(s.progressCost.Load())-time.Millisecond), time.Second))
	}
	if query.Probe {
		if err := s.probeIdle(ctx, who, query); err != nil {
			return contract.Progress{}, err
		}
	}
	return queries.AskProgress(query, func(query queries.ProgressQuery) (queries.ProgressAnswer, error) {
		answer, cost, err := askTimed(ctx, s.replica, who, queries.Progress, query)
		if who.tenant.IsZero() && err == nil {
			s.progressCost.Store(int64(cost))
		}
		return answer, err
	})
}

// probeIdle has the workers probe the clusters that a wait would otherwise call done because of an old probe.
func (s *server) probeIdle(ctx context.Context, who asker, query contract.ProgressQuery) error {
	byWorker, err := ask(ctx, s.replica, who, queries.Idle, query)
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
