package status_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// wantNotices waits for the last of the summaries, and wants all that the stream has up to there.
func (s *testStore) wantNotices(want ...string) (last bus.Message) {
	s.Helper()
	ctx, stop := context.WithTimeout(s.Context(), time.Minute)
	defer stop()
	var got []string
	_ = s.bus.Follow(ctx, bus.Reader{Stream: bus.Notices, Handle: func(m bus.Message) error {
		return bus.Handle(m, func(notice *contract.Notice) error {
			last, got = m, append(got, notice.Summary)
			if len(got) == len(want) {
				stop()
			}
			return nil
		})
	}})
	if !slices.Equal(got, want) {
		s.Fatalf("got  %q\nwant %q", got, want)
	}
	return last
}

func (s *testStore) refuse(id, problem string) {
	ctx := telemetry.Continue(s.Context(), telemetry.Parse(traceparent, ""))
	verdict := contract.Verdict{ID: id, Refusal: contract.Malformed, Problems: []contract.Problem{{Message: problem}}}
	s.ok(s.bus.Publish(ctx, bus.Compose(ctx, s.bus, wire.VerdictSubject("test", id), wire.TypeVerdict, verdict)))
}

func TestOneReplicaPublishesAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	cluster := named(api.KindCluster, "prod")
	key := api.KeyOf(cluster)
	probe := func(connection wire.Connection) {
		write(s, wire.ReportSubject(key), wire.TypeReport, wire.Report{Cluster: key, Connection: connection})
	}
	s.commit(1, cluster)
	write(s, wire.PlanSubject(api.DefaultShard, key), wire.TypePlan, wire.Plan{Cluster: key})
	s.mark(1)
	probe(wire.Connection{Failures: 3, Message: "refused"})
	stopFirst := s.startReplica()
	sent := []string{"prod went down: refused"}
	s.wantNotices(sent...)

	stopSecond := s.startReplica()
	s.refuse("1", "no type")
	sent = append(sent, "refused an event as Malformed: no type")
	if m := s.wantNotices(sent...); m.Get("traceparent") != traceparent || m.Subject != "tender.notice.change.refused" || m.Get("time") == "" {
		t.Errorf("a notice on %s, in the trace %q, at %q", m.Subject, m.Get("traceparent"), m.Get("time"))
	}

	stopFirst()
	s.refuse("2", "no source")
	sent = append(sent, "refused an event as Malformed: no source")
	s.wantNotices(sent...)

	stopSecond()
	probe(wire.Connection{Reachable: true})
	s.startReplica()
	s.wantNotices(append(sent, "prod came back")...)
}

func TestAnOutboxIsPublishedOnce(t *testing.T) {
	t.Parallel()
	pending := func(id string) wire.PendingNotice {
		return wire.PendingNotice{ID: id, Type: contract.TypeClusterUp, Body: wire.Canonical(contract.Notice{Summary: id})}
	}
	for name, published := range map[string][]string{"killed before it published": nil, "killed after": {"a", "b"}, "killed in between": {"a"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStore(t)
			write(s, wire.OutboxSubject, wire.TypeOutbox, wire.Outbox{Notices: []wire.PendingNotice{pending("a"), pending("b")}})
			for _, id := range published {
				m := bus.Compose(t.Context(), s.bus, contract.NoticeSubject(contract.TypeClusterUp), contract.TypeClusterUp, pending(id).Body)
				m.Set("id", id)
				s.ok(s.bus.Publish(t.Context(), m))
			}
			s.refuse("1", "later")
			s.startReplica()
			s.wantNotices("a", "b", "refused an event as Malformed: later")
		})
	}
}
