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
	t     *testing.T
	guard guard.Config
}

func newPlanner(t *testing.T, removalLimit int) *planner {
	p, blobs := &planner{t: t}, map[api.Digest][]byte{}
	revision := func(digest api.Digest) *wire.Revision {
		maps.Copy(blobs, p.Resolver.TakeBlobs())
		revision, err := wire.Decode[wire.Revision](blobs[digest])
		same(t, err, nil)
		return revision
	}
	p.guard = guard.Config{Limit: removalLimit, Revision: revision}
	stored := core.Stored{Catalog: &catalog.Catalog{}, Histories: map[api.Key]*wire.History{}}
	p.Core, _ = core.New(core.Config{Pins: noPins{}, Guard: p.guard}, stored, 0)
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
	c := p.changeOf(documents...)
	p.commit(c, guard.Cause{Change: c.Number, Approves: true, DeletesVolumes: true})
}

// planAndApply gives no consent, and reports whether the plan has said that the change needs approval.
func (p *planner) planAndApply(document string) bool {
	c, after := p.changeOf(document), p.Catalog.Clone()
	touched, err := after.Fold(c)
	same(p.t, err, nil)
	preview := p.Fleet.Snapshot(touched).Preview(after, resolve.New(after, noPins{}), p.guard, time.Now())
	p.commit(c, guard.Cause{Change: c.Number})
	return preview.Decision().AwaitsApproval
}

func (p *planner) changeOf(documents ...string) *wire.Change {
	draft := change.New(p.Catalog, time.Now())
	draft.Apply([]byte(strings.Join(documents, "\n---\n")), "")
	c, verdict := draft.Finish(derive.All(p.Classifiers, p.Sets, p.Facts)...)
	same(p.t, len(verdict.Problems), 0)
	return c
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
	// An earlier edit is consented to, but it shows none of the removals.
	p.applyWithConsent(kit("kind: Claim"))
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

func classifier(kind, label string) string {
	return fmt.Sprintf(`{apiVersion: lib.projectsveltos.io/v1beta1, kind: Classifier, metadata: {name: web}, spec: {classifierLabels: [{key: %s, value: "yes"}],
  deployedResourceConstraint: {resourceSelectors: [{group: "", version: v1, kind: %s}]}}}`, label, kind)
}

const classified = `{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: web},
  spec: {clusterSelector: {matchLabels: {web: "yes"}}, policyRefs: [{kind: ConfigMap, namespace: default, name: plain}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: plain}, data: {a: "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"}}`

// answerAll has a cluster find one Service, or none, for each of its queries. A label may bring it one more.
func (p *planner) answerAll(cluster api.Key, matches bool) {
	asked := len(p.Fleet.State.Plans[cluster].Queries)
	p.answerOnce(cluster, matches)
	if len(p.Fleet.State.Plans[cluster].Queries) > asked {
		p.answerOnce(cluster, matches)
	}
}

func (p *planner) answerOnce(cluster api.Key, matches bool) {
	plan, finding := p.Fleet.State.Plans[cluster], &wire.Finding{Matching: matches}
	if matches {
		finding.Objects = []wire.Found{{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web"}}
	}
	report := &wire.Report{
		Cluster: cluster, Incarnation: plan.Incarnation, Plan: plan.Version, Connection: wire.Connection{Reachable: true, Version: "v1.34.0"},
		Facts: map[api.Key]wire.Fact{},
	}
	for observer, query := range plan.Queries {
		report.Facts[observer] = wire.Fact{Query: query, Finding: finding, Digest: wire.DigestOf(finding)}
	}
	if len(plan.Queries) > 1 && !matches {
		// Only the classifier's answer turns, so that the trigger's matches go for no other reason.
		delete(report.Facts, billingKey)
	}
	p.commit(p.Record(map[api.Key]*wire.Report{cluster: report}, time.Now()), guard.Cause{})
}

// removals has a letter for each cluster: its add-on is kept, its removal is held, or it is removed.
func (p *planner) removals(clusters int) (letters string) {
	for i := range clusters {
		switch job := p.Fleet.State.Plans[hubKey(fmt.Sprint("c", i))].Jobs[0]; {
		case !job.IsLeaving():
			letters += "k"
		case job.AwaitsApprovalSince != 0:
			letters += "h"
		default:
			letters += "r"
		}
	}
	return letters
}

func TestEditOfAnObserverThatRemovesEverywhereAwaitsApproval(t *testing.T) {
	observers := map[string]struct{ sound, typo, others, otherTypo string }{
		"EventSource": {
			eventSource(services), eventSource(strings.Replace(services, "Service", "Servise", 1)),
			eventTrigger(onHubs+withKit) + "\n---\n" + kit("kind: Volume"), eventTrigger(strings.Replace(onHubs, "hub", "hob", 1) + withKit),
		},
		"Classifier": {classifier("Service", "web"), classifier("Servise", "web"), classified, classifier("Service", "wbe")},
		"Classifier of a trigger's sources": {
			classifier("Service", "web"), classifier("Servise", "web"),
			strings.Join([]string{eventSource(services), eventTrigger(strings.Replace(onHubs, "role: hub", `web: "yes"`, 1) + withKit), kit("kind: Volume")}, "\n---\n"),
			classifier("Service", "wbe"),
		},
	}
	// A step is an edit, or a cluster's number and whether it matches. After the colon is what must then hold.
	histories := map[string]string{
		"a typo":                   "typo:kkk 0-:hkk 1-:hhk 2-:hhh",
		"a typo that is mended":    "typo:kkk 0-:hkk 1-:hhk mend:hhk 2+:hhk 0+:khk 1+:kkk",
		"a typo with no new query": "other:hhh",
		"a later one is spared":    "typo:kkkk 0-:hkkk 1-:hhkk 2+:rrkk 3-:rrkr",
		"the first is spared":      "typo:kkk 0+:kkk 1-:krk 2-:krr",
		"two clusters":             "typo:kk 0-:rk 1-:rr",
		"no edit":                  "0-:rkk 1-:rrk 2-:rrr",
	}
	for kind, observer := range observers {
		for name, history := range histories {
			t.Run(kind+"/"+name, func(t *testing.T) {
				p, clusters := newPlanner(t, 20), len(history)-strings.LastIndex(history, ":")-1
				documents := []string{observer.sound, observer.others}
				for i := range clusters {
					documents = append(documents, hub(fmt.Sprint("c", i), "role: hub"))
				}
				p.applyWithConsent(documents...)
				for i := range clusters {
					p.answerAll(hubKey(fmt.Sprint("c", i)), true)
				}
				for step := range strings.FieldsSeq(history) {
					action, _, _ := strings.Cut(step, ":")
					switch action {
					case "typo":
						p.applyWithConsent(observer.typo)
					case "mend":
						p.applyWithConsent(observer.sound)
					case "other":
						same(t, p.planAndApply(observer.otherTypo), true)
					default:
						p.answerAll(hubKey("c"+action[:1]), action[1] == '+')
					}
					same(t, action+":"+p.removals(clusters), step)
				}
			})
		}
	}
}
