package triggers_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/derive"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }
func (noPins) Last(api.Digest) *wire.Source          { return nil }

// planner drives the core as the leader does.
type planner struct {
	*core.Core
	t *testing.T
}

func newPlanner(t *testing.T, removalLimit int) *planner {
	p, blobs := &planner{t: t}, map[api.Digest][]byte{}
	revision := func(digest api.Digest) *wire.Revision {
		maps.Copy(blobs, p.Resolver.TakeBlobs())
		revision, err := wire.Decode[wire.Revision](blobs[digest])
		same(t, err, nil)
		return revision
	}
	stored := core.Stored{Catalog: &catalog.Catalog{}, Histories: map[api.Key]*wire.History{}}
	p.Core, _ = core.New(core.Config{Pins: noPins{}, Guard: guard.Config{Limit: removalLimit, Revision: revision}}, stored, 0)
	return p
}

func (p *planner) commit(c *wire.Change, cause guard.Cause) {
	if c != nil {
		_, err := p.Commit(c)
		same(p.t, err, nil)
	}
	p.Fleet.Replan(time.Now(), 1, cause)
}

// applyWithConsent gives all the consent that a change can have.
func (p *planner) applyWithConsent(documents ...string) {
	draft := change.New(p.Catalog, time.Now())
	draft.Apply([]byte(strings.Join(documents, "\n---\n")), "")
	c, verdict := draft.Finish(derive.All(p.Classifiers, p.Sets, p.Facts)...)
	same(p.t, len(verdict.Problems), 0)
	p.commit(c, guard.Cause{Change: c.Number, Approves: true, DeletesVolumes: true})
}

func (p *planner) answer(cluster api.Key, objects ...string) {
	plan, source := p.Fleet.State.Plans[cluster], catalog.Lookup[*api.EventSource](p.Catalog, billingKey)
	finding := findingOf(source, objects...)
	report := &wire.Report{
		Cluster: cluster, Incarnation: plan.Incarnation, Plan: plan.Version, Connection: wire.Connection{Reachable: true, Version: "v1.34.0"},
		Facts: map[api.Key]wire.Fact{billingKey: {Query: plan.Queries[billingKey], Finding: finding, Digest: wire.DigestOf(finding)}},
	}
	p.commit(p.Record(map[api.Key]*wire.Report{cluster: report}, time.Now()), guard.Cause{})
}

func TestRemovalsThatFollowFromMatchesHaveNoConsent(t *testing.T) {
	const clusters, limit = 4, 2
	p := newPlanner(t, limit)
	documents := []string{eventSource(services), eventTrigger(onHubs + withKit), kit("kind: Volume")}
	for i := range clusters {
		documents = append(documents, hub(fmt.Sprint("c", i), "role: hub"))
	}
	p.applyWithConsent(documents...)
	for i := range clusters {
		p.answer(hubKey(fmt.Sprint("c", i)), service("web", 80))
	}
	// The edit that causes the removals is consented to, but it shows none of them.
	p.applyWithConsent(kit("kind: Claim"))
	p.applyWithConsent(eventSource(strings.Replace(services, "Service", "Servise", 1)))
	for i := range clusters {
		key := hubKey(fmt.Sprint("c", i))
		same(t, p.Fleet.State.Plans[key].Jobs[0].IsLeaving(), false)
		p.answer(key)
		job := p.Fleet.State.Plans[key].Jobs[0]
		same(t, job.IsLeaving(), true)
		same(t, job.AwaitsApprovalSince != 0, i >= limit)
		if job.DeleteVolumes || job.Consent != nil && (job.Consent.Volumes || job.Consent.Change != 0) {
			t.Errorf("on %s the removal has the consent %+v", key, job.Consent)
		}
	}
}
