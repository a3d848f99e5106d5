package delivery_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/delivery"
	"github.com/tenderfleet/tender/services/status/internal/notify/sendertest"
)

func TestMain(m *testing.M) { sendertest.Main(m) }

func TestAnAlertIsKeptUpUntilItsFaultIsKnownToBeOver(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	await := func(condition func() bool) {
		t.Helper()
		ok(wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil }))
	}
	b, err := store.Open(t.Context(), natstest.Connect(t, natstest.Start(t)), "test")
	ok(err)
	manager := sendertest.NewAlertmanager(t, "")
	firing := func() []sendertest.Alert { return manager.Firing(time.Now()) }
	// Below zero, the fleet does not answer.
	var clusters atomic.Int64
	clusters.Store(3)
	deliverer := delivery.Deliverer{
		Bus: b, Log: slog.New(slog.DiscardHandler), Permit: func(context.Context) error { return nil }, Upkeep: 10 * time.Millisecond,
		Ongoing: func(context.Context) (alerts.Ongoing, error) {
			if count := int(clusters.Load()); count >= 0 {
				return alerts.Ongoing{Clusters: map[string]int{"down": count}}, nil
			}
			return alerts.Ongoing{}, errors.New("behind")
		},
	}
	sink := &api.WebhookSink{Spec: api.WebhookSinkSpec{Format: api.FormatAlertmanager, URL: manager.URL + "/prefix"}}
	sink.Name, sink.UID = "manager", "uid"
	ctx, stop := context.WithCancel(t.Context())
	var delivering sync.WaitGroup
	defer delivering.Wait()
	defer stop()
	delivering.Go(func() { deliverer.Deliver(ctx, delivery.OfSink(&catalog.Catalog{}, sink)) })

	notice := bus.Compose(ctx, b, contract.NoticeSubject(contract.TypeClusterDown), contract.TypeClusterDown, contract.Notice{Summary: "3 went down"})
	notice.Set("id", "down")
	ok(b.Publish(ctx, notice))
	await(func() bool { return len(firing()) == 1 })
	first := firing()[0]
	await(func() bool { return firing()[0].EndsAt.After(first.EndsAt) })

	written, err := b.LastSequence(ctx, bus.Outcomes)
	ok(err)
	clusters.Store(-1)
	asked := manager.Requests()
	await(func() bool { return manager.Requests() > asked+2 })
	manager.Restart()
	await(func() bool { return len(firing()) == 1 })
	if last, _ := b.LastSequence(ctx, bus.Outcomes); last != written || !firing()[0].StartsAt.Equal(first.StartsAt) {
		t.Errorf("repeats have stored %d messages, and the alert is %+v", last-written, firing())
	}

	manager.Plan(sendertest.Reply{Code: http.StatusServiceUnavailable})
	clusters.Store(0)
	await(func() bool { return len(firing()) == 0 })
}
