package instrument

import (
	"context"
	"slices"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// waitingJob is a job of a change made now, whose only unit has its turn.
func waitingJob(t *testing.T, now time.Time) (*Cluster, []*progress.Pair, func() []string) {
	spans := tracetest.NewSpanRecorder()
	ctx := telemetry.WithTracer(context.Background(), sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)).Tracer(t.Name()))
	change, _ := telemetry.Start(ctx, "change")
	c := NewWorker(ctx).For(api.Key{Name: "edge"}, nil)
	plan := &wire.Plan{Jobs: []wire.Job{{Profile: api.Key{Name: "web"}, Generation: 1, Trace: telemetry.Traceparent(change), Since: now}}}
	c.Adopt(ctx, nil, plan)
	pairs := []*progress.Pair{{Job: &plan.Jobs[0], State: api.StatePending, Units: []progress.Unit{{Turn: true}}}}
	return c, pairs, func() (ended []string) {
		for _, span := range spans.Ended() {
			ended = append(ended, span.Name())
		}
		return ended
	}
}

func TestAJobThatNeverEndsIsExportedOnce(t *testing.T) {
	now := time.Now()
	c, pairs, ended := waitingJob(t, now)
	first := &schedule.Alarm{Now: now}
	c.Update(pairs, false, first)
	if len(ended()) > 0 || !first.Next.Equal(now.Add(longestSpan)) {
		t.Fatalf("ended %v, with an alarm after %s", ended(), first.Next.Sub(now))
	}
	for i := range 3 {
		c.Update(pairs, false, &schedule.Alarm{Now: first.Next.Add(time.Duration(i) * longestSpan)})
	}
	if !slices.Equal(ended(), []string{"job"}) {
		t.Errorf("ended %v", ended())
	}
}

func TestAJobThatMovesAgainJoinsOnlyAYoungTrace(t *testing.T) {
	for pause, want := range map[time.Duration][]string{traceLife / 2: {"job", "job"}, traceLife: {"job"}} {
		now := time.Now()
		c, pairs, ended := waitingJob(t, now)
		pair := pairs[0]
		pair.Units[0].Turn = false
		c.Update(pairs, false, &schedule.Alarm{Now: now})
		pair.Units[0].Turn = true
		c.Update(pairs, false, &schedule.Alarm{Now: now.Add(pause)})
		pair.Done = true
		c.Update(pairs, false, &schedule.Alarm{Now: now.Add(pause)})
		if !slices.Equal(ended(), want) || len(c.rollouts) > 0 {
			t.Errorf("after %s: ended %v, and %d rollouts are kept", pause, ended(), len(c.rollouts))
		}
	}
}
