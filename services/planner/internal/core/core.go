// Package core is the planner without its I/O. It decides what each request changes, and passes every change on to
// the catalog, the histories and the plans. The caller stores the results, and time is an input.
package core

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sessions"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Config is what a Core gets from the store and the network.
type Config struct {
	Guard guard.Config
	Pins  Pins
	// Decryption may be nil.
	Decryption *resolve.Decryption
	// Blobs reads the content that a rollback brings back.
	Blobs history.Blobs
	// Attends is asked before a promotion's stage passes or runs out of time.
	Attends promoter.Attendance
}

// Pins gives the last fetch of each source.
type Pins interface {
	resolve.Pins
	Last(api.Digest) *wire.Source
}

// Stored is what the last planner has left.
type Stored struct {
	Catalog   *catalog.Catalog
	Plans     map[api.Key]*wire.Plan
	Histories map[api.Key]*wire.History
	// Steered has the changes that approve or act on plans, in case the last planner died before it published those plans.
	Steered []*wire.Change
}

// Fold takes in the next stored change, and returns the keys that it touched.
func (s *Stored) Fold(c *wire.Change) ([]api.Key, error) {
	if c.Steering.Approves || c.Steering.Acts() {
		s.Steered = append(s.Steered, &wire.Change{Number: c.Number, Steering: c.Steering})
	}
	return s.Catalog.Fold(c)
}

// Core is one planner's memory. It is not safe for concurrent use.
type Core struct {
	Catalog     *catalog.Catalog
	Resolver    *resolve.Resolver
	Fleet       *plan.Fleet
	Facts       derive.Facts
	Classifiers *classifiers.Classifiers
	Sets        *sets.Sets
	Promotions  *promoter.Promoter
	Histories   *history.Histories
	// Review is set on the core that judges a reviewer's change. That has only a Catalog, Facts, Classifiers and Sets.
	Review *change.Review
	blobs  history.Blobs

	nextSessionEnd time.Time
}

// New takes up what is stored, in which all plans are published up to the change planned. The cause that it returns
// stands for the later changes, and is that of the first Settle.
func New(config Config, stored Stored, planned api.ChangeNumber) (*Core, guard.Cause) {
	c := &Core{Catalog: stored.Catalog, Resolver: resolve.New(stored.Catalog, config.Pins), blobs: config.Blobs}
	c.Resolver.Decryption = config.Decryption
	c.Fleet = plan.NewFleet(c.Catalog, c.Resolver, config.Guard, stored.Plans)
	c.Facts = c.Fleet.State
	c.nextSessionEnd = sessions.NextEnd(c.Catalog)
	c.Classifiers = classifiers.New(c.Catalog, c.Fleet.State)
	c.Sets = sets.New(c.Catalog, c.Fleet.State)
	c.Promotions = promoter.New(c.Catalog, c.Resolver, config.Pins.Last, c.Fleet.State, config.Attends)
	c.Histories = history.New(c.Catalog, c.Resolver, config.Pins.Last, stored.Histories)
	if planned == c.Catalog.Number() {
		return c, guard.Cause{}
	}
	cause := guard.Cause{Change: c.Catalog.Number()}
	for _, steered := range stored.Steered {
		if steered.Number > planned {
			c.Fleet.Steer(steered.Number, steered.Steering)
			// One change's approval does not cover another's removals.
			cause.Approves = steered.Steering.Approves && cause.Change == planned+1
			cause.Tenant = steered.Steering.Tenant
			cause.DeletesVolumes = cause.Approves && steered.Steering.DeletesVolumes
		}
	}
	return c, cause
}

// CauseOf is the cause for the Replan that follows a user's change.
func CauseOf(c *wire.Change) guard.Cause {
	return guard.Cause{Change: c.Number, Approves: c.Steering.Approves, DeletesVolumes: c.Steering.DeletesVolumes, Tenant: c.Steering.Tenant}
}

// Commit takes in the change that follows the catalog's last, and returns the keys that it touched. The pins
// are the content that comes with it, which the caller then puts in force.
func (c *Core) Commit(next *wire.Change, pins ...*wire.Source) ([]api.Key, error) {
	put, err := catalog.Entries(next)
	if err != nil {
		return nil, err
	}
	c.Histories.Change(next, put, pins...)
	c.Fleet.Guard.NoteChange(c.Catalog.Get, put, next.Delete)
	touched := c.Catalog.FoldEntries(next, put)
	c.Fleet.Touch(touched...)
	c.Classifiers.Touch(touched...)
	c.Sets.Touch(touched...)
	c.Promotions.Touch(next, touched)
	c.Fleet.Steer(next.Number, next.Steering)
	if slices.ContainsFunc(touched, func(key api.Key) bool { return key.Kind == api.KindSession }) {
		c.nextSessionEnd = sessions.NextEnd(c.Catalog)
	}
	return touched, nil
}

// Record takes in the workers' reports, one for each cluster. It returns the change that stores the versions which
// their probes found and what the derivations make of the reports and the time, or nil.
func (c *Core) Record(reports map[api.Key]*wire.Report, now time.Time) *wire.Change {
	draft := change.New(c.Catalog, now)
	draft.Deployed = c.deployedFor
	for _, report := range reports {
		before := c.Fleet.State.ComparedReport(report.Cluster)
		c.Fleet.Record(report)
		draft.Observe(report)
		c.learn(draft, before, report)
	}
	c.Classifiers.Review(draft)
	c.Sets.Review(draft, reports)
	c.collectSessions(draft)
	observed, _ := draft.Finish(c.derivations()...)
	return observed
}

// learn tells the draft of each fact that is known now, and was not known like this before.
func (c *Core) learn(draft *change.Draft, before, report *wire.Report) {
	for observer, fact := range report.Facts {
		if c.Fleet.State.Known(report.Cluster, observer, fact.Query) == nil {
			continue
		}
		last := before.Known(observer, fact.Query)
		if last == nil || last.Digest != fact.Digest || before.Connection.Identity != report.Connection.Identity {
			draft.Learn(change.Observed{Cluster: report.Cluster, Observer: observer})
		}
	}
}

// derivations are those that every change passes through.
func (c *Core) derivations() []change.Derivation { return derive.All(c.Classifiers, c.Sets, c.Facts) }

// Serve takes in which shards have a worker. It follows each coming or going of one.
func (c *Core) Serve(shards map[api.Shard]bool) {
	c.Fleet.Serve(shards)
	c.Promotions.WatchAnew()
}

// ForgetSummaries returns the change that drops the annotations of those summaries whose jobs have ended, or nil.
func (c *Core) ForgetSummaries(summaries []api.Key, now time.Time) *wire.Change {
	draft := change.New(c.Catalog, now)
	for _, key := range summaries {
		if !c.hasSummary(key) {
			draft.Forget(key)
		}
	}
	forgotten, _ := draft.Finish(c.derivations()...)
	return forgotten
}

func (c *Core) hasSummary(key api.Key) bool { return len(c.Fleet.State.ClustersOfSummary(key)) > 0 }
