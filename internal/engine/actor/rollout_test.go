package actor

import (
	"context"
	"slices"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// waitingJob is an actor with one job of a change made now, whose only unit has its turn.
func waitingJob(t *testing.T, now time.Time) (*Actor, func() []string) {
	spans := tracetest.NewSpanRecorder()
	ctx := telemetry.WithTracer(context.Background(), sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)).Tracer(t.Name()))
	change, _ := telemetry.Start(ctx, "change")
	a := &Actor{meters: newMeters(ctx), link: link{verified: true}, assessment: assessment{all: true}}
	a.plan = &wire.Plan{Jobs: []wire.Job{{Profile: api.Key{Name: "web"}, Generation: 1, Trace: telemetry.Traceparent(change), Since: now}}}
	a.pairs = []progress.Pair{{Job: &a.plan.Jobs[0], State: api.StatePending, Units: []progress.Unit{{Turn: true}}}}
	a.noteRollouts(ctx, nil)
	return a, func() (ended []string) {
		for _, span := range spans.Ended() {
			ended = append(ended, span.Name())
		}
		return ended
	}
}

func TestAJobThatNeverEndsIsExportedOnce(t *testing.T) {
	now := time.Now()
	a, ended := waitingJob(t, now)
	first := &alarm{now: now}
	a.tendRollouts(first)
	if len(ended()) > 0 || !first.next.Equal(now.Add(longestSpan)) {
		t.Fatalf("ended %v, with an alarm after %s", ended(), first.next.Sub(now))
	}
	for i := range 3 {
		a.tendRollouts(&alarm{now: first.next.Add(time.Duration(i) * longestSpan)})
	}
	if !slices.Equal(ended(), []string{"job"}) {
		t.Errorf("ended %v", ended())
	}
}

func TestAJobThatMovesAgainJoinsOnlyAYoungTrace(t *testing.T) {
	for pause, want := range map[time.Duration][]string{traceLife / 2: {"job", "job"}, traceLife: {"job"}} {
		now := time.Now()
		a, ended := waitingJob(t, now)
		pair := &a.pairs[0]
		pair.Units[0].Turn = false
		a.tendRollouts(&alarm{now: now})
		pair.Units[0].Turn = true
		a.tendRollouts(&alarm{now: now.Add(pause)})
		pair.Done = true
		a.tendRollouts(&alarm{now: now.Add(pause)})
		if !slices.Equal(ended(), want) || len(a.rollouts) > 0 {
			t.Errorf("after %s: ended %v, and %d rollouts are kept", pause, ended(), len(a.rollouts))
		}
	}
}
