package relay

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The bytes are tried as a frame, and as the JSON of a message. Whatever the relay then stores, the other services can read.
func FuzzWhatARelayReads(f *testing.F) {
	plan := newMemoryHub().plan("a", "")
	rich := wholeOf(plan)
	o := &rich.Entries[0].Outcome
	o.Health, o.History, o.Lapse = &api.Health{State: api.HealthReady}, []api.Conclusion{{State: api.StateFailed}}, &wire.Lapse{Since: o.Time}
	o.Cleanup, o.NextRetry, o.Release = &wire.Cleanup{Time: o.Time, Left: []wire.LeftObject{{}}}, o.Time, &wire.ReleaseState{}
	for _, m := range []agentlink.Message{
		{Update: rich}, {Want: &agentlink.Want{For: 1, Blobs: []api.Digest{plan.Jobs[0].Revision}}}, {Spans: []agentlink.Span{{Name: "unit"}}},
		{Question: &agentlink.Question{Topic: agentlink.Leave}}, {Answer: &agentlink.Answer{For: 1}},
	} {
		f.Add(wire.Canonical(m))
	}
	f.Add(agentlink.Reset(1))
	w := newWorld(f, time.Hour)
	w.hub.plan("a", "")
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, cancel := context.WithCancel(t.Context())
		r := New(w.shared, plan.Cluster, state.Stored{})
		defer r.background.Wait()
		defer cancel()
		r.Offer(wire.Canonical(plan), trace.SpanContext{})
		r.adoptOffer(ctx)
		link := agentlink.New(1, 0, func(frame []byte) { r.takeFrame(ctx, frame) })
		link.Send(agentlink.Message{Hello: &agentlink.Hello{Protocol: agentlink.Protocol}})
		link.Send(agentlink.Message{Update: wholeOf(plan)})
		if r.presence.away {
			t.Fatal("the honest beginning is refused")
		}
		r.takeFrame(ctx, thirdFrame(data))
		r.takeFrame(ctx, data)
		if err := r.record.sync(ctx); err != nil {
			t.Fatal(err)
		}

		report, err := wire.Decode[wire.Report](wire.Canonical(r.record.report()))
		if err != nil || report.Cluster != plan.Cluster {
			t.Fatalf("the report is %+v, %v", report, err)
		}
		outcomes := progress.Outcomes{}
		if err := r.record.log.Outcomes(outcomes.Record); err != nil {
			t.Fatal(err)
		}
		revision, _ := w.shared.revisions.Get(ctx, plan.Jobs[0].Revision)
		progress.Assess(progress.Facts{Plan: plan, Outcomes: outcomes, Report: report, Revision: func(api.Digest) *wire.Revision { return revision }})
	})
}

// thirdFrame is the third data frame of the session 1, with one message.
func thirdFrame(json []byte) []byte {
	frame, head := []byte{1}, s2.Encode(nil, json)
	for _, number := range []uint64{1, 2, 0, uint64(len(head)) << 32} {
		frame = binary.BigEndian.AppendUint64(frame, number)
	}
	return append(frame, head...)
}
