package deployer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// claimsAtOnce share one write, and claimsInWave one reading of their records.
	claimsAtOnce = 500
	claimsInWave = 20_000
)

// keepClaims claims and gives up clusters, as the roster, the claims and the plans change.
func (w *worker) keepClaims(ctx context.Context) error {
	// The engines outlast this function, and end with the ctx that it was given.
	reading, fail := context.WithCancelCause(ctx)
	var read *share
	defer func() {
		fail(nil)
		read.end()
	}()
	for {
		select {
		case <-reading.Done():
			return context.Cause(reading)
		case <-w.wake:
		}
		if partitions, changed := w.wantedPartitions(); changed {
			read.end()
			read = w.readShare(reading, partitions, fail)
		}
		wanted := w.review()
		if len(wanted) == 0 {
			continue
		}
		if failed, err := w.acquire(ctx, wanted); err != nil {
			w.Log.Debug("clusters will be claimed again", "error", err)
			_ = clock.Sleep(ctx, 100*time.Millisecond)
			w.refresh(ctx, failed)
		}
	}
}

// isMine reports whether the worker is to serve a cluster. A deleted one is served until its record is gone.
func (w *worker) isMine(cluster api.Key) bool {
	head, planned := w.plans[cluster]
	recorded := w.claims[cluster].sequence != 0 && !w.claims[cluster].Gone
	return planned && head.Shard == w.shard && w.owners[wire.Partition(cluster)] == w.id && (!head.Gone || recorded)
}

// review starts the handover of clusters that are others' now, and returns some of the claims to replace.
func (w *worker) review() (wanted []claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reading == nil || w.loading > 0 || w.awaitsRestore() {
		return nil
	}
	for cluster := range w.toReview {
		if len(wanted) == claimsInWave {
			w.wakeUp()
			break
		}
		delete(w.toReview, cluster)
		c, s := w.claims[cluster], w.serving[cluster]
		_, claimed := w.roster[c.Worker]
		switch mine := w.isMine(cluster); {
		case s != nil && !mine:
			s.drain(w.Grace)
		// If the worker has a claim that it does not serve, the answer to its write was lost. Serving it leads to its release.
		case s == nil && (mine && !claimed || c.Worker == w.id):
			c.Cluster = cluster
			wanted = append(wanted, c)
		}
	}
	return wanted
}

// acquire replaces the claims, and starts an engine on each cluster's record. With an error, it returns the claims that it has not got.
func (w *worker) acquire(ctx context.Context, wanted []claim) (failed []claim, failure error) {
	var sequences []uint64
	for batch := range slices.Chunk(wanted, claimsAtOnce) {
		var last uint64
		if last, failure = w.replace(ctx, batch); failure != nil {
			break
		}
		for i := range batch {
			// The messages of a batch have consecutive numbers.
			sequences = append(sequences, last-uint64(len(batch)-1-i))
		}
	}
	claimed := wanted[:len(sequences)]
	records, err := w.loadRecords(ctx, claimed)
	var plans map[string]bus.Message
	if err == nil {
		plans, err = w.loadPlans(ctx, claimed)
	}
	if err != nil {
		w.doubt(claimed)
		return wanted, errors.Join(failure, err)
	}
	for i, c := range claimed {
		w.serve(ctx, c.Cluster, sequences[i], records[c.Cluster], plans[wire.PlanSubject(w.shard, c.Cluster)])
		delete(records, c.Cluster)
	}
	return wanted[len(claimed):], failure
}

// replace takes all the claims or none, and returns the last one's sequence number.
func (w *worker) replace(ctx context.Context, wanted []claim) (uint64, error) {
	if err := w.confirmRetired(ctx, wanted); err != nil {
		return 0, err
	}
	messages := make([]bus.Message, len(wanted))
	for i, c := range wanted {
		messages[i] = w.claimMessage(ctx, wire.Claim{Cluster: c.Cluster, Worker: w.id}).Replacing(c.sequence)
	}
	last, err := w.bus.Swap(ctx, messages...)
	if err != nil && !errors.Is(err, bus.ErrOvertaken) {
		w.doubt(wanted)
	}
	return last, err
}

// doubt notes claims that may name the worker, although it does not serve them.
func (w *worker) doubt(claims []claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range claims {
		w.doubtful[wire.Partition(c.Cluster)] = true
	}
}

func (w *worker) claimMessage(ctx context.Context, c wire.Claim) bus.Message {
	m := bus.Compose(ctx, w.bus, wire.ClaimSubject(c.Cluster), wire.TypeClaim, c)
	if c.Gone {
		return m.WithTTL()
	}
	return m
}

// confirmRetired asks the stream's leader about the holders, since a reader may see a claim before its worker's entry.
func (w *worker) confirmRetired(ctx context.Context, wanted []claim) error {
	retired := map[api.WorkerID]bool{"": true, w.id: true}
	for _, c := range wanted {
		if retired[c.Worker] {
			continue
		}
		entry, sequence, err := bus.LastOf[wire.Worker](ctx, w.bus, bus.Outcomes, wire.WorkerSubject(c.Worker))
		if err != nil {
			return err
		}
		retired[c.Worker] = sequence == 0 || entry.Gone
		if !retired[c.Worker] {
			return errors.New("a claim's worker is still on the roster")
		}
	}
	return nil
}

// refresh reads claims from the stream's leader after a failed attempt. One may have expired, which no reader hears of.
func (w *worker) refresh(ctx context.Context, failed []claim) {
	var err error
	for _, old := range failed {
		current := old
		if err == nil {
			current.Claim, current.sequence, err = bus.LastOf[wire.Claim](ctx, w.bus, bus.Outcomes, wire.ClaimSubject(old.Cluster))
		}
		w.mu.Lock()
		if err == nil && w.claims[old.Cluster].sequence == old.sequence {
			w.claims[old.Cluster] = current
		}
		w.markForReview(old.Cluster)
		w.mu.Unlock()
	}
}
