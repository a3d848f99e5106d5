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
	"github.com/tenderfleet/tender/services/bridge/internal/desired"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// credentialInterval is how often the files with the bridge's own credentials are read.
const credentialInterval = 10 * time.Second

// loadingInterval paces the looks while the summaries are first read, which rings no alarm here.
const loadingInterval = 50 * time.Millisecond

// Carrier sends the differences to the planner.
type Carrier struct {
	Log    *slog.Logger
	Tender *client.Client
	Permit func(context.Context) error
	// PlannerAnswers is asked before news is sent.
	PlannerAnswers func(context.Context) bool
	Store          *desired.Follower
	Cluster        *management.Cluster
	View           *management.View
	References     *management.References

	Scope                   management.Scope
	Register, ReadOnly      bool
	Settle, SettleDeletions time.Duration
	// Edit and Observe may be nil.
	Edit    func(*unstructured.Unstructured)
	Observe func(rehearsal.Intake)
	// Refused is called when Refusals has news.
	Refused func()

	refusals atomic.Pointer[Refusals]
	settling settling
	// sent is the last change that a verdict named. The store says nothing new until it has that.
	sent     api.ChangeNumber
	failures int
	warned   map[string]bool
}

// Refusals is safe for concurrent use.
func (c *Carrier) Refusals() Refusals {
	if refusals := c.refusals.Load(); refusals != nil {
		return *refusals
	}
	return nil
}

// Run looks for differences whenever it is woken, until ctx ends.
func (c *Carrier) Run(ctx context.Context, woken <-chan struct{}) error {
	c.settling = settling{edit: c.Settle, removal: c.SettleDeletions}
	for {
		again := clock.Sooner(c.look(ctx), time.Now().Add(credentialInterval))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-woken:
		case <-time.After(time.Until(again)):
		}
	}
}

// look returns the time at which to look again unprompted, if any.
func (c *Carrier) look(ctx context.Context) time.Time {
	w := world{stored: c.Store.State(), lists: c.View.Lists(api.Imported), scope: c.Scope, register: c.Register}
	if w.stored == nil || w.stored.Number < c.sent || w.lists.Loading() {
		return time.Time{}
	}
	w.summaries = c.View.Lists(api.Exported)
	if w.summaries.Loading() {
		return time.Now().Add(loadingInterval)
	}
	var report rehearsal.Intake
	if c.Register {
		var err error
		if w.kubeconfig, err = c.Cluster.Kubeconfig(); err != nil {
			report.Unread = append(report.Unread, fmt.Errorf("read the bridge's own credentials: %w", err))
		}
	}
	var again time.Time
	w.found, again = c.References.Read(ctx, w.refs())
	// What came during the reading belongs to the same batch.
	w.lists = c.View.Lists(api.Imported)
	steps, holding := c.Refusals().sift(w.difference(), w.stored.Number)
	c.refusals.Store(&holding)
	ready, settled := c.settling.ripe(w.sendable(steps), time.Now())
	again = clock.Sooner(again, settled)

	trouble := errors.Join(c.send(ctx, ready, &w), c.writeBack(ctx, &w))
	if trouble != nil {
		c.failures++
		again = clock.Sooner(again, time.Now().Add(management.Pause(c.failures)))
	} else if c.failures = 0; len(ready) > 0 {
		again = time.Now()
	}
	unread, complete := w.unread()
	report.Unread = append(report.Unread, unread...)
	report.Problems, report.InSync = c.Refusals().problems(), complete && w.stored.Planned && len(steps)+len(report.Unread) == 0
	if ctx.Err() == nil {
		c.tell(report, trouble, &w)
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
	for _, ref := range w.refs() {
		note(w.found[ref].Known, w.found[ref].Err)
	}
	return failures, complete
}

// tell logs each trouble once while it lasts. The watches log their own, and an outage is not told once for each object.
func (c *Carrier) tell(report rehearsal.Intake, trouble error, w *world) {
	warned := map[string]bool{}
	warn := func(message string, err error) {
		if err != nil && !warned[message] && !c.warned[message] {
			c.Log.Warn(message, "error", err)
		}
		warned[message] = warned[message] || err != nil
	}
	warn("cannot pass changes on; trying again", trouble)
	if kept := w.stranded(); len(kept) > 0 {
		warn("keeping what was lost with its CRD or its cluster; apply it again, or use `tender delete --force`", fmt.Errorf("%d missing, such as %s", len(kept), kept[0]))
	}
	for _, found := range w.found {
		warn("cannot read an object that is referred to; trying again", found.Err)
	}
	c.warned = warned
	if c.Observe != nil {
		c.Observe(report)
	}
}

func (c *Carrier) send(ctx context.Context, steps []step, w *world) error {
	steps, doubt := c.confirmed(ctx, steps)
	if len(steps) == 0 {
		return doubt
	}
	if err := c.Permit(ctx); err != nil {
		return err
	}
	// Queued news would be carried out when a planner returns, even if the user has undone it by then.
	if !c.PlannerAnswers(ctx) {
		return errors.New("no planner answers")
	}
	news := c.news(steps)
	if !c.ReadOnly { // A rehearsal wants to see what the pause holds back.
		news.Paused = w.unheardPauses(steps)
	}
	verdict, err := c.Tender.Sync(ctx, news)
	if err != nil {
		return err
	}
	c.sent = max(c.sent, verdict.Change)
	if verdict.Change <= w.stored.Number {
		verdict.Problems = withIgnored(verdict.Problems, steps)
	}
	before := c.Refusals()
	refusals := before.after(steps, verdict.Problems, max(c.sent, c.Store.State().Number))
	for key, refusal := range refusals {
		if message := refusal.Message(); message != before[key].Message() {
			c.Log.Warn("refused an object of the management cluster", "object", key.String(), "reason", message)
		}
	}
	c.refusals.Store(&refusals)
	c.Refused()
	return doubt
}

// confirmed leaves out the removals whose home does not stand, and says why.
func (c *Carrier) confirmed(ctx context.Context, steps []step) (confirmed []step, doubt error) {
	stands := map[management.Home]bool{{}: true}
	for _, s := range steps {
		if _, asked := stands[s.home]; !asked {
			var err error
			if stands[s.home], err = c.Cluster.Stands(ctx, s.home); err != nil {
				doubt = fmt.Errorf("confirm a deletion: %w", err)
			} else if !stands[s.home] {
				doubt = fmt.Errorf("the CRD of %s has changed, so its objects are kept", s.home.Resource)
			}
		}
		if stands[s.home] {
			confirmed = append(confirmed, s)
		}
	}
	return confirmed, doubt
}

func (c *Carrier) news(steps []step) (news wire.Sync) {
	for _, s := range steps {
		switch s.action {
		case put:
			news.Put = append(news.Put, wire.Mirrored{
				Key: s.key, Origin: s.origin,
				Object: c.encode(s.object), Infrastructure: c.encode(s.infrastructure), ControlPlane: c.encode(s.controlPlane),
			})
		case absent:
			news.Absent = append(news.Absent, s.key)
		case drop:
			news.Delete = append(news.Delete, s.key)
		}
	}
	return news
}

func (c *Carrier) encode(object *management.Object) json.RawMessage {
	if object == nil {
		return nil
	}
	sent := object.Unstructured
	if c.Edit != nil {
		sent = sent.DeepCopy()
		c.Edit(sent)
	}
	return wire.Canonical(sent.Object)
}
