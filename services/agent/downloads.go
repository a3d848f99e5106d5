package agent

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// storesAtOnce blobs are written at a time. Beyond that the session takes no frames, and so the relay waits.
const storesAtOnce = 8

// downloads are the blobs that a session waits for. Only its goroutine that receives uses them.
type downloads struct {
	stores errgroup.Group
	// offer is nil once its plan is taken up, and missing has what it still needs.
	offer   *agentlink.Offer
	missing map[api.Digest]bool
	dryRuns map[agentlink.ID]*dryRun
}

// dryRun is a question that waits for its content.
type dryRun struct {
	question *agentlink.Question
	asked    time.Time
	loan     loan
	wanted   int
}

func (d *downloads) start() {
	d.stores.SetLimit(storesAtOnce)
	d.dryRuns = map[agentlink.ID]*dryRun{}
}

func (s *session) takeOffer(ctx context.Context, offer *agentlink.Offer) error {
	d, content := &s.downloads, s.term.content
	if err := d.stores.Wait(); err != nil {
		return err
	}
	content.keepOffered(offer.Blobs)
	missing := content.missing(offer.Blobs)
	s.link.Send(agentlink.Message{Want: &agentlink.Want{For: offer.ID, Blobs: missing}})
	if len(missing) > 0 && !s.term.runner.isClosing() {
		s.term.runner.doubt()
	}
	d.offer, d.missing = offer, make(map[api.Digest]bool, len(missing))
	for _, digest := range missing {
		d.missing[digest] = true
	}
	return s.takeUpIfWhole(ctx)
}

func (s *session) takeBlob(ctx context.Context, id agentlink.ID, body []byte) error {
	data, err := agentlink.UnpackBlob(body)
	if err != nil {
		return err
	}
	d, digest := &s.downloads, wire.Sum(data)
	if run := d.dryRuns[id]; run != nil {
		run.loan.blobs[digest] = data
		s.runIfWhole(ctx, run)
		return nil
	}
	if !d.missing[digest] || s.term.runner.isClosing() {
		return nil // It is for a plan that has been replaced, or that will not be taken up.
	}
	delete(d.missing, digest)
	// A blob that has come is kept even if the link breaks now.
	d.stores.Go(func() error { return s.term.content.put(s.term.runner.closing, digest, body) })
	return s.takeUpIfWhole(ctx)
}

func (s *session) takeUpIfWhole(ctx context.Context) error {
	d, runner := &s.downloads, s.term.runner
	if len(d.missing) > 0 {
		return nil
	}
	offer := d.offer
	d.offer = nil
	err := d.stores.Wait()
	if runner.isClosing() {
		return nil // The session goes on, for the last update.
	}
	if err != nil {
		return err
	}
	understood, err := runner.takeUp(ctx, offer)
	if err == nil && !understood {
		runner.resume(ctx)
	}
	return err
}
