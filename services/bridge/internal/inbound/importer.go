package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// credentialInterval is how often the files with the bridge's own credentials are read.
const credentialInterval = 10 * time.Second

// loadingInterval is the time between passes while the reports are first listed. Their arrival does not wake the importer.
const loadingInterval = 50 * time.Millisecond

// Importer sends the differences to the planner.
type Importer struct {
	Log    *slog.Logger
	Tender *client.Client
	Permit func(context.Context) error
	// PlannerAnswers is asked before a change is sent.
	PlannerAnswers func(context.Context) bool
	Store          *Follower
	Cluster        *management.Cluster
	View           *management.View
	References     *management.References

	Scope                   management.Scope
	Register, ReadOnly      bool
	Settle, SettleDeletions time.Duration
	// Edit and Observe may be nil.
	Edit    func(*unstructured.Unstructured)
	Observe func(rehearsal.Intake)
	// Refused is called when the result of Refusals may have changed.
	Refused func()

	refusals  atomic.Pointer[Refusals]
	debouncer debouncer
	// sent is the last change that a verdict named. Until the copy of the store has that change, a pass would only repeat steps.
	sent     api.ChangeNumber
	failures int
	warned   map[string]bool
}

// Refusals is safe for concurrent use.
func (i *Importer) Refusals() Refusals {
	if refusals := i.refusals.Load(); refusals != nil {
		return *refusals
	}
	return nil
}

// Run looks for differences whenever it is woken, until ctx ends.
func (i *Importer) Run(ctx context.Context, woken <-chan struct{}) error {
	i.debouncer = debouncer{edit: i.Settle, removal: i.SettleDeletions}
	for {
		again := clock.Sooner(i.pass(ctx), time.Now().Add(credentialInterval))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-woken:
		case <-time.After(time.Until(again)):
		}
	}
}

// pass sends the differences that are due. It returns the time of the next pass if nothing wakes the importer, or zero.
func (i *Importer) pass(ctx context.Context) time.Time {
	w := world{stored: i.Store.Stored(), lists: i.View.Lists(api.Imported), scope: i.Scope, register: i.Register}
	if w.stored == nil || w.stored.Number < i.sent || w.lists.Loading() {
		return time.Time{}
	}
	w.reports = i.View.Lists(api.Exported)
	if w.reports.Loading() {
		return time.Now().Add(loadingInterval)
	}
	var report rehearsal.Intake
	if i.Register {
		var err error
		if w.kubeconfig, err = i.Cluster.Kubeconfig(); err != nil {
			report.Unread = append(report.Unread, fmt.Errorf("read the bridge's own credentials: %w", err))
		}
	}
	var again time.Time
	w.found, again = i.References.Read(ctx, w.refs())
	// What came during the reading belongs to the same batch.
	w.lists = i.View.Lists(api.Imported)
	steps, holding := i.Refusals().filter(w.difference(), w.stored.Number)
	i.refusals.Store(&holding)
	ready, settled := i.debouncer.due(w.sendable(steps), time.Now())
	again = clock.Sooner(again, settled)

	failure := errors.Join(i.send(ctx, ready, &w), i.writeRenewals(ctx, &w))
	if failure != nil {
		i.failures++
		again = clock.Sooner(again, time.Now().Add(management.RetryDelay(i.failures)))
	} else {
		i.failures = 0
		if len(ready) > 0 {
			again = time.Now()
		}
	}
	unread, complete := w.unread()
	report.Unread = append(report.Unread, unread...)
	report.Problems = i.Refusals().problems()
	report.InSync = complete && w.stored.Planned && len(steps)+len(report.Unread) == 0
	if ctx.Err() == nil {
		i.logFailures(failure, &w)
		if i.Observe != nil {
			i.Observe(report)
		}
	}
	return again
}

func (w *world) unread() (failures []error, complete bool) {
	complete = true
	note := func(known bool, err error) {
		complete = complete && known
		if err != nil && !slices.Contains(failures, err) {
			failures = append(failures, err)
		}
	}
	for _, list := range w.lists {
		note(list.Known, list.Err)
	}
	for reportKind, kind := range classifierOfReport {
		if reports := w.reports[reportKind]; reports.Err != nil && len(w.lists[kind].Objects) > 0 {
			note(false, reports.Err)
		}
	}
	for _, ref := range w.refs() {
		note(w.found[ref].Known, w.found[ref].Err)
	}
	return failures, complete
}

// logFailures logs each kind of failure once while it lasts, and not once for each object. The watches log their own.
func (i *Importer) logFailures(failure error, w *world) {
	warned := map[string]bool{}
	warn := func(message string, err error) {
		if err != nil && !warned[message] && !i.warned[message] {
			i.Log.Warn(message, "error", err)
		}
		warned[message] = warned[message] || err != nil
	}
	warn("cannot pass changes on; trying again", failure)
	if kept := w.orphaned(); len(kept) > 0 {
		warn("keeping what was lost with its CRD or its cluster; apply it again, or use `tender delete --force`", fmt.Errorf("%d missing, such as %s", len(kept), kept[0]))
	}
	for _, found := range w.found {
		warn("cannot read an object that is referred to; trying again", found.Err)
	}
	i.warned = warned
}

func (i *Importer) send(ctx context.Context, steps []step, w *world) error {
	steps, unconfirmed := i.confirmRemovals(ctx, steps)
	if len(steps) == 0 {
		return unconfirmed
	}
	if err := i.Permit(ctx); err != nil {
		return err
	}
	// A queued change would be carried out when a planner returns, even if the user has undone it by then.
	if !i.PlannerAnswers(ctx) {
		return errors.New("no planner answers")
	}
	request := i.syncRequest(steps)
	request.Managed = w.managedLabels(steps)
	if !i.ReadOnly { // A rehearsal wants to see what the pause holds back.
		request.Paused = w.newPauses(steps)
	}
	verdict, err := i.Tender.Sync(ctx, request)
	if err != nil {
		return err
	}
	i.sent = max(i.sent, verdict.Change)
	if verdict.Change <= w.stored.Number {
		verdict.Problems = withIgnored(verdict.Problems, steps)
	}
	before := i.Refusals()
	refusals := before.after(steps, verdict.Problems, max(i.sent, i.Store.Stored().Number))
	for key, refusal := range refusals {
		if message := refusal.Message(); message != before[key].Message() {
			i.Log.Warn("refused an object of the management cluster", "object", key.String(), "reason", message)
		}
	}
	i.refusals.Store(&refusals)
	i.Refused()
	return unconfirmed
}

// confirmRemovals leaves out the removals whose CRD or cluster has changed or cannot be read, and says why.
func (i *Importer) confirmRemovals(ctx context.Context, steps []step) (confirmed []step, unconfirmed error) {
	unchanged := map[management.Home]bool{{}: true} // Steps that are no removals have no home.
	for _, s := range steps {
		if _, asked := unchanged[s.home]; !asked {
			same, err := i.Cluster.HomeUnchanged(ctx, s.home)
			unchanged[s.home] = same
			if err != nil {
				unconfirmed = fmt.Errorf("confirm a deletion: %w", err)
			} else if !same {
				unconfirmed = fmt.Errorf("the CRD of %s has changed, so its objects are kept", s.home.Resource)
			}
		}
		if unchanged[s.home] {
			confirmed = append(confirmed, s)
		}
	}
	return confirmed, unconfirmed
}

func (i *Importer) syncRequest(steps []step) (request wire.Sync) {
	for _, s := range steps {
		switch s.action {
		case put:
			request.Put = append(request.Put, wire.Mirrored{
				Key: s.key, Origin: s.origin,
				Object: i.encode(s.object), Infrastructure: i.encode(s.infrastructure), ControlPlane: i.encode(s.controlPlane),
			})
		case absent:
			request.Absent = append(request.Absent, s.key)
		case drop:
			request.Delete = append(request.Delete, s.key)
		}
	}
	return request
}

func (i *Importer) encode(object *management.Object) json.RawMessage {
	if object == nil {
		return nil
	}
	sent := object.Unstructured
	if i.Edit != nil {
		sent = sent.DeepCopy()
		i.Edit(sent)
	}
	return wire.Canonical(sent.Object)
}
