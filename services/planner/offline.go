package planner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/decrypt"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
	"github.com/tenderfleet/tender/services/planner/internal/derive/triggers"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// What a store would give each object is fixed here, since templates can see it.
const offlineUID types.UID = "00000000-0000-0000-0000-000000000000"

var offlineTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// OfflineFleet is a fleet that exists only as documents.
type OfflineFleet struct {
	// Objects are admitted. PlanOffline may edit them.
	Objects []api.Object
	// Versions has the Kubernetes version of each cluster among them.
	Versions map[api.Key]string
	// Folders stand in for repositories among them.
	Folders map[api.Key]Folder
	// FetchTimeout ends the fetch of one source.
	FetchTimeout time.Duration
	// Keys are the user's own. OnMasked hears of each encrypted file that no key opens, and that is rendered with stand-ins.
	Keys     agekey.Ring
	OnMasked func(file string, reason error)
}

// OfflinePlans is what some clusters of an OfflineFleet are to have.
type OfflinePlans struct {
	Clusters []OfflinePlan
	// Warnings are those of the change that stores the objects.
	Warnings []contract.Problem
	// The plans name this content.
	Content OfflineContent
}

// OfflinePlan is one cluster's plan.
type OfflinePlan struct {
	*wire.Plan
	// Absent has, for each profile, the objects that it refers to and that the fleet lacks.
	Absent map[api.Key][]api.Key
}

// PlanOffline plans as for a new fleet whose clusters have all answered, and whose rollouts and promotions have run to
// their end. It fetches the sources of the given clusters, and needs no store.
func PlanOffline(ctx context.Context, fleet OfflineFleet, clusters []api.Key) (*OfflinePlans, error) {
	stored, warnings, err := storeOffline(fleet)
	if err != nil {
		return nil, err
	}
	pins := newOfflinePins(fleet)
	decryption := pins.decryption(decrypt.ForUser(fleet.Keys, fleet.OnMasked))
	decryption.ReadsMasks = true
	for {
		resolver := resolve.New(stored, pins)
		resolver.Decryption = decryption
		plans := plan.FirstPlans(stored, resolver, offlineGuard(func() *resolve.Resolver { return resolver }), clusters, offlineTime)
		// A fetch may show more to fetch, since a chart may lie in a tree.
		if len(pins.missing) > 0 {
			pins.fetchMissing(ctx)
			continue
		}
		maps.Copy(pins.content, resolver.TakeBlobs())
		planned := &OfflinePlans{Warnings: warnings, Content: pins.content}
		for _, each := range plans {
			absent, err := absentObjects(stored, each, pins.content)
			if err != nil {
				return nil, err
			}
			planned.Clusters = append(planned.Clusters, OfflinePlan{Plan: each, Absent: absent})
		}
		return planned, ctx.Err()
	}
}

// offlineGuard holds nothing. Nobody may take the resolver's blobs while it is in use.
func offlineGuard(resolver func() *resolve.Resolver) guard.Config {
	return guard.Config{Limit: -1, Revision: func(digest api.Digest) *wire.Revision {
		revision, _ := wire.Decode[wire.Revision](resolver().Untaken(digest)) // The resolver has just encoded it.
		return revision
	}}
}

// storeOffline takes the fleet through the planner's core: an apply, a first probe of each cluster, and the promotions' runs.
func storeOffline(fleet OfflineFleet) (*catalog.Catalog, []contract.Problem, error) {
	var c *core.Core
	config := core.Config{Guard: offlineGuard(func() *resolve.Resolver { return c.Resolver }), Pins: newOfflinePins(fleet)}
	c, _ = core.New(config, core.Stored{Catalog: &catalog.Catalog{}, Histories: map[api.Key]*wire.History{}}, 0)
	commit := func(next *wire.Change) error {
		if next == nil {
			return nil
		}
		touched, err := c.Commit(next)
		for _, key := range touched {
			if entry := c.Catalog.Get(key); entry != nil {
				entry.Object.SetUID(offlineUID)
			}
		}
		return err
	}

	var unsigned []contract.Problem
	for _, object := range fleet.Objects {
		if _, local := fleet.Folders[api.KeyOf(object)]; local && needNoAccess(object) {
			unsigned = append(unsigned, contract.Problem{Object: api.KeyOf(object), Message: unsignedTree})
		}
	}
	applied, verdict := c.Decide(core.Request{Event: offlineApply(fleet), Token: c.TokenOf(""), Preview: true}, offlineTime)
	if len(verdict.Problems) > 0 {
		return nil, nil, refusalOf(verdict)
	}
	if err := commit(applied); err != nil {
		return nil, nil, err
	}

	updates, _ := c.Fleet.Replan(offlineTime, 0, guard.Cause{})
	reports := map[api.Key]*wire.Report{}
	for _, update := range updates {
		p := update.Plan
		answered := wire.Connection{Reachable: true, Version: fleet.Versions[p.Cluster], Kubeconfig: p.Access.Kubeconfig}
		reports[p.Cluster] = &wire.Report{Cluster: p.Cluster, Incarnation: p.Incarnation, Plan: p.Version, Connection: answered}
	}
	if err := commit(c.Record(reports, offlineTime)); err != nil {
		return nil, nil, err
	}

	for _, open := range classifiers.Unforeseen(c.Catalog, c.Catalog.Keys(), c.Facts) {
		open.Message = "needs the objects of a real cluster, so it sets no label here; to render with its labels, give them to the cluster"
		verdict.Warnings = append(verdict.Warnings, open)
	}

	draft := change.New(c.Catalog, offlineTime)
	for _, promotion := range c.Catalog.All(api.KindClusterPromotion) {
		for _, profile := range promotions.FinishedProfiles(promotion) {
			draft.Put(profile)
		}
	}
	promoted, _ := draft.Finish()
	// The caller says that it leaves all triggers out.
	verdict.Warnings = slices.DeleteFunc(verdict.Warnings, func(w contract.Problem) bool { return strings.HasSuffix(w.Message, triggers.LeftOutOfPlan) })
	return c.Catalog, append(verdict.Warnings, unsigned...), commit(promoted)
}

func offlineApply(fleet OfflineFleet) *event.Event {
	for _, object := range fleet.Objects {
		// Under this annotation a profile gains no cluster, and here it has none yet.
		delete(object.GetAnnotations(), api.AnnotationProfilePaused)
	}
	e := event.New()
	e.SetType(string(contract.TypeApply))
	e.SetSource("/tender/render")
	e.DataEncoded = wire.Canonical(fleet.Objects)
	return &e
}

func refusalOf(verdict contract.Verdict) error {
	lines := make([]string, len(verdict.Problems))
	for i, problem := range verdict.Problems {
		lines[i] = admission.Problem{Object: problem.Object, Field: problem.Field, Message: problem.Message}.String()
	}
	return errors.New(strings.Join(lines, "\n  "))
}

func absentObjects(stored *catalog.Catalog, p *wire.Plan, content OfflineContent) (map[api.Key][]api.Key, error) {
	absent := map[api.Key][]api.Key{}
	for _, job := range p.Jobs {
		revision, err := wire.Decode[wire.Revision](content[job.Revision])
		if err != nil {
			return nil, err
		}
		absent[job.Profile] = slices.DeleteFunc(revision.Uses, func(key api.Key) bool { return stored.Get(key) != nil })
	}
	return absent, nil
}
