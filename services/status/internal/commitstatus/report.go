package commitstatus

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

const (
	firstRetry = time.Second
	// firstLook is the pause between two looks at a young rollout. It doubles up to longestLook, so a failed one costs little.
	firstLook   = 100 * time.Millisecond
	longestLook = 5 * time.Second
	// forgetLimit bounds the write for a FleetSync that is gone.
	forgetLimit    = 2 * time.Second
	longestFailure = 500
)

// Reporter sets the status of commits. It calls Permit before each request and each write.
type Reporter struct {
	Bus    *bus.Bus
	Log    *slog.Logger
	Permit func(context.Context) error
	// Progress answers as a tenant sees the fleet, since a tenant's Git host is told.
	Progress func(context.Context, api.Tenant, contract.ProgressQuery) (contract.Progress, error)
}

// report is the work for one version of a target.
type report struct {
	Reporter
	host  *host
	marks wire.CommitMarks
}

// Report returns once the target's commits have their last status, or ctx ends. For a target that fails its Check it returns at once.
func (r Reporter) Report(ctx context.Context, target Target) {
	h, err := newHost(target)
	if err != nil {
		return
	}
	defer h.client.CloseIdleConnections()
	key := api.KeyOf(target.Sync)
	r.Log = r.Log.With("fleetsync", key.Path())
	work := &report{Reporter: r, host: h}
	_ = clock.Retry(ctx, r.Log, "report a commit's status", func() (err error) {
		if work.marks, _, err = bus.LastOf[wire.CommitMarks](ctx, r.Bus, bus.Outcomes, wire.CommitMarksSubject(key)); err != nil {
			return err
		}
		if work.marks.UID != target.Sync.UID {
			work.marks = wire.CommitMarks{Sync: key, UID: target.Sync.UID}
		}
		if err := work.tellRefusal(ctx, target.Sync.Status.Refused); err != nil {
			return err
		}
		return work.followRollout(ctx, target)
	})
}

// Forget drops the marks of a FleetSync that reports no more.
func (r Reporter) Forget(ctx context.Context, sync api.Key) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), forgetLimit)
	defer cancel()
	// If this fails, a later FleetSync of the same name sees from the UID that the marks are not its own.
	_ = r.Bus.Publish(ctx, bus.Compose(ctx, r.Bus, wire.CommitMarksSubject(sync), wire.TypeCommitMarks, wire.CommitMarks{Sync: sync, Gone: true}).WithTTL())
}

func (w *report) tellRefusal(ctx context.Context, refused *api.RefusedCommit) error {
	if refused == nil {
		return nil
	}
	mark := refusalMark(*refused)
	// An edit of the FleetSync can refuse the commit that is in force. That commit's own status stays.
	if mark.Hash == "" || mark == w.marks.Refused || mark.Hash == w.marks.Applied.Hash {
		return nil
	}
	return w.send(ctx, mark, &w.marks.Refused)
}

func (w *report) followRollout(ctx context.Context, target Target) error {
	applied := target.Sync.Status.Applied
	if applied == nil || hashOf(applied.Commit) == "" {
		return nil
	}
	query := contract.ProgressQuery{Freshness: contract.Freshness{Change: applied.Change}, Objects: target.Objects}
	for pause := firstLook; w.marks.Applied.Hash != hashOf(applied.Commit) || w.marks.Applied.State != wire.CommitDeployed; pause = min(2*pause, longestLook) {
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		progress, err := w.Progress(ctx, target.Sync.Spec.Tenant, query)
		if err != nil {
			return err
		}
		for _, mark := range marksDue(w.marks.Applied, rolloutMark(*applied, progress)) {
			if err := w.send(ctx, mark, &w.marks.Applied); err != nil {
				return err
			}
		}
	}
	return nil
}

// send tries until the host takes the mark or refuses it for good, and then stores it in sent.
func (w *report) send(ctx context.Context, mark wire.CommitMark, sent *wire.CommitMark) error {
	for failures := 1; ; failures++ {
		if err := w.Permit(ctx); err != nil {
			return err
		}
		failure := w.host.post(ctx, mark)
		if failure != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		refusal, answered := errors.AsType[*outbound.Refusal](failure)
		// A force-push may have taken a superseded commit away, and that must not hold up the next one.
		over := failure == nil || answered && (refusal.Code == http.StatusUnprocessableEntity || refusal.Code == http.StatusNotFound && mark.State == wire.CommitSuperseded)
		before := w.marks
		if over {
			*sent = mark
		}
		w.note(failure)
		if w.marks != before {
			if err := w.save(ctx); err != nil {
				return err
			}
		}
		if over {
			return nil
		}
		wait := clock.Backoff(failures, firstRetry)
		if answered {
			wait = max(wait, refusal.RetryAfter)
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// note takes in the result of an attempt.
func (w *report) note(failure error) {
	if w.marks.Since.IsZero() || (failure == nil) != (w.marks.Failure == "") {
		w.marks.Since = time.Now().UTC()
		if failure != nil {
			w.Log.Warn("cannot set a commit's status", "error", failure)
		}
	}
	w.marks.Failure = ""
	if failure != nil {
		w.marks.Failure = wording.Shorten(failure.Error(), longestFailure)
	}
}

func (w *report) save(ctx context.Context) error {
	if err := w.Permit(ctx); err != nil {
		return err
	}
	return w.Bus.Publish(ctx, bus.Compose(ctx, w.Bus, wire.CommitMarksSubject(w.marks.Sync), wire.TypeCommitMarks, w.marks))
}
