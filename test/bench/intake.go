package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	intakeName     = "intake"
	intakeClusters = 1000
	intakeEvents   = 10_000
	// inFlight is how many publishes wait for their acknowledgement, in both contenders.
	inFlight = 256
)

// reportIntake times label events, from the first publish to the last verdict, beside the same messages published
// to a stream of the same server that nobody reads.
func (b *bench) reportIntake(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", intakeName)
	tender := sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.dir, intakeName)}
	if err := os.Mkdir(tender.Dir, 0o700); err != nil {
		return err
	}
	server, err := tender.Up(ctx)
	if err != nil {
		return err
	}
	defer server.Kill()
	documents := []string{configMap("default", "base", ""), profile("base", everywhere, "policyRefs: [{kind: ConfigMap, name: base}]")}
	for i := range intakeClusters {
		documents = append(documents, fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: c%d, labels: {env: bench}}}", i))
	}
	if err := command(ctx, tender, strings.Join(documents, "\n---\n"), "apply", "-f", "-"); err != nil {
		return err
	}
	conn, err := connect.Dial(connect.Options{Home: tender.Home()})
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(inFlight))
	if err == nil {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare.>"}, Storage: jetstream.FileStorage})
	}
	if err != nil {
		return err
	}
	var bare, taken []float64
	for round := range runs + 1 {
		began := time.Now()
		if err := publishLabels(ctx, js, "bare.labels", round); err != nil {
			return err
		}
		baseline := time.Since(began)
		elapsed, err := timeLabels(ctx, conn, js, round)
		if err != nil {
			return err
		}
		if round > 0 {
			bare, taken = append(bare, intakeEvents/baseline.Seconds()), append(taken, intakeEvents/elapsed.Seconds())
		}
	}
	slices.Sort(bare)
	slices.Sort(taken)
	ratio := bare[runs/2] / taken[runs/2]
	_, err = fmt.Fprintf(out, "\nLabel events over %d clusters: %.0f a second to their verdicts (%.0f-%.0f); bare publishes with a sync on each: %.0f (%.0f-%.0f). The bare rate is %.1f times that %s.\n",
		intakeClusters, taken[runs/2], taken[0], taken[runs-1], bare[runs/2], bare[0], bare[runs-1], ratio, verdict(ratio, 4))
	return err
}

func labelID(round, i int) string { return fmt.Sprint(round, "-", i) }

func publishLabels(ctx context.Context, js jetstream.JetStream, subject string, round int) error {
	acks := make([]jetstream.PubAckFuture, intakeEvents)
	for i := range acks {
		event := fmt.Appendf(nil, `{"specversion":"1.0","source":"bench","id":%[1]q,"type":%q,"data":{"name":"c%d","set":{"wave":%[1]q}}}`,
			labelID(round, i), contract.TypeClusterLabel, i%intakeClusters)
		var err error
		if acks[i], err = js.PublishAsync(subject, event, jetstream.WithStallWait(time.Minute)); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func timeLabels(ctx context.Context, conn *nats.Conn, js jetstream.JetStream, round int) (time.Duration, error) {
	b, err := bus.New(conn, "bench")
	if err != nil {
		return 0, err
	}
	began := time.Now()
	last, err := bus.Await[contract.Verdict](ctx, b, wire.VerdictSubject("bench", labelID(round, intakeEvents-1)), func() error {
		return publishLabels(ctx, js, wire.EventSubject(contract.TypeClusterLabel), round)
	})
	elapsed := time.Since(began)
	if err != nil {
		return 0, err
	}
	first, _, err := bus.LastOf[contract.Verdict](ctx, b, bus.Verdicts, wire.VerdictSubject("bench", labelID(round, 0)))
	if err == nil && (first.Change == 0 || last.Change-first.Change < intakeEvents-1) {
		err = errors.New("not every label event has made a change")
	}
	return elapsed, err
}
