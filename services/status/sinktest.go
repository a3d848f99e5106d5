package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/delivery"
)

// testSink sends from the replica that is asked. A sample has no place in any order, so it needs no lease.
func (s *server) testSink(ctx context.Context, query contract.SinkTestQuery) (answer contract.SinkTest, err error) {
	if rehearsal.StageOf(ctx).ReadOnly {
		return answer, errors.New("a rehearsal sends nothing")
	}
	targets, err := s.findTargets(ctx, query)
	if err != nil {
		return answer, err
	}
	answer = contract.SinkTest{Object: api.KeyOf(targets[0].Owner), Results: make([]contract.SinkTestResult, len(targets))}
	var sending sync.WaitGroup
	for i, target := range targets {
		sending.Go(func() { answer.Results[i] = delivery.Test(ctx, s.replica.bus, target, s.replica.dashboard) })
	}
	sending.Wait()
	return answer, nil
}

// findTargets catches up first, so that a test right after an apply has the new settings.
func (s *server) findTargets(ctx context.Context, query contract.SinkTestQuery) (targets []delivery.Target, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	err = withTeam(ctx, s.replica, func(t *team) (err error) {
		ctx, cancel := within(ctx, t.own.held)
		defer cancel()
		if t.own.catchUp(ctx) != nil {
			return bus.ErrBehind
		}
		t.own.locked(func() { targets, err = targetsOf(&t.own.fleet.Desired.Catalog, query) })
		return err
	})
	return targets, err
}

// targetsOf returns at least one target, or an error.
func targetsOf(stored *catalog.Catalog, query contract.SinkTestQuery) ([]delivery.Target, error) {
	sinkKey, checkKey := api.Key{Kind: api.KindWebhookSink, Name: query.Name}, api.Key{Kind: api.KindClusterHealthCheck, Name: query.Name}
	maySink := query.Kind == "" && query.Notification == "" || query.Kind == api.KindWebhookSink
	sink, check := catalog.Lookup[*api.WebhookSink](stored, sinkKey), catalog.Lookup[*api.ClusterHealthCheck](stored, checkKey)
	switch {
	case query.Name == "":
		return nil, errors.New("name is required")
	case query.Kind != "" && query.Kind != api.KindWebhookSink && query.Kind != api.KindClusterHealthCheck:
		return nil, fmt.Errorf("a %s gets no notices; name a WebhookSink or a ClusterHealthCheck", query.Kind)
	case query.Kind == api.KindWebhookSink && query.Notification != "":
		return nil, errors.New("only a ClusterHealthCheck has notifications")
	case maySink && sink != nil:
		return []delivery.Target{delivery.OfSink(stored, sink)}, nil
	case query.Kind == api.KindWebhookSink:
		return nil, fmt.Errorf("%s %w", sinkKey, contract.ErrNotFound)
	case check == nil && maySink:
		return nil, fmt.Errorf("WebhookSink or %s %w", checkKey, contract.ErrNotFound)
	case check == nil:
		return nil, fmt.Errorf("%s %w", checkKey, contract.ErrNotFound)
	case len(check.Spec.Notifications) == 0:
		return nil, fmt.Errorf("%s has no notifications", checkKey)
	}
	targets := slices.DeleteFunc(delivery.OfHealthCheck(stored, check), func(t delivery.Target) bool {
		return query.Notification != "" && t.Notification.Name != query.Notification
	})
	if len(targets) == 0 {
		return nil, fmt.Errorf("the notification %q of %s %w", query.Notification, checkKey, contract.ErrNotFound)
	}
	return targets, nil
}
