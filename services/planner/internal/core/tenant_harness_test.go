package core_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
)

// company is a planner that plans too. The clusters fleet/a and fleet/b are given to the tenants teams/shop and teams/bank,
// and fleet/c to neither. One cluster may lose add-ons with no approval.
type company struct {
	planner

	blobs map[api.Digest][]byte
}

const (
	admin = ""
	all   = "clusterSelector: {matchLabels: {env: test}}, "
)

func newCompany(t *testing.T, documents ...string) company {
	c := company{planner: planner{t: t}, blobs: map[api.Digest][]byte{}}
	c.start(&catalog.Catalog{}, nil)
	for name, shared := range map[string]bool{"a": true, "b": true, "c": false} {
		documents = append(documents, object(api.KindCluster, fmt.Sprintf("namespace: fleet, name: %s, labels: {env: test, shared: '%t'}", name, shared), "spec: {}"))
	}
	c.apply(admin, append(documents, roleRequest("shop", ""), roleRequest("bank", ""))...)
	return c
}

func (c *company) start(stored *catalog.Catalog, plans map[api.Key]*wire.Plan) {
	// A method value would copy c before it has its Core.
	config := core.Config{Pins: noPins{}, Guard: guard.Config{Limit: 1, Revision: func(digest api.Digest) *wire.Revision { return c.revision(digest) }}}
	config.Attends = func(map[api.Shard]bool) bool { return true }
	config.Blobs = func(digest api.Digest) ([]byte, error) { return c.blobs[digest], nil }
	c.Core, _ = core.New(config, core.Stored{Catalog: stored, Plans: plans, Histories: map[api.Key]*wire.History{}}, stored.Number())
}

// restarted is a new leader, which has only the objects and the plans as they are stored.
func (c company) restarted() company {
	maps.Copy(c.blobs, c.Resolver.TakeBlobs())
	plans := map[api.Key]*wire.Plan{}
	for cluster, plan := range c.Fleet.State.Plans {
		var err error
		if plans[cluster], err = wire.Decode[wire.Plan](wire.Canonical(plan)); err != nil {
			c.t.Fatal(err)
		}
	}
	c.start(c.Catalog, plans)
	return c
}

func (c company) revision(digest api.Digest) *wire.Revision {
	maps.Copy(c.blobs, c.Resolver.TakeBlobs())
	revision, err := wire.Decode[wire.Revision](c.blobs[digest])
	if err != nil {
		c.t.Fatal(err)
	}
	return revision
}

// as sends an event for a tenant of the namespace teams, or for an admin, and plans. Each extension is NAME=VALUE.
func (c company) as(tenant string, kind contract.Type, data string, extensions ...string) contract.Verdict {
	e := event.New()
	e.SetType(string(kind))
	e.SetID("1")
	e.SetSource("test")
	for _, extension := range extensions {
		name, value, _ := strings.Cut(extension, "=")
		e.SetExtension(name, value)
	}
	e.DataEncoded = []byte(data)
	token := c.TokenOf("")
	if tenant != admin {
		token = &api.TokenSpec{Role: api.RoleTenant, Tenant: api.Tenant{Namespace: "teams", Name: tenant}}
	}
	accepted, verdict := c.Decide(core.Request{Event: &e, Token: token}, time.Now())
	if accepted == nil {
		return verdict
	}
	c.commit(accepted)
	_, _ = c.Settle(core.CauseOf(accepted), core.Rounds{ // Its Commit does not fail.
		Now: time.Now, Trace: func() string { return "" },
		Commit: func(step *promoter.Step) error { c.commit(step.Change); return nil },
		Replan: func(cause guard.Cause) guard.Decision {
			_, decision := c.Fleet.Replan(time.Now(), 1, cause)
			return decision
		},
	})
	_, blobs := c.Histories.Take()
	maps.Copy(c.blobs, blobs)
	return verdict
}

// expect takes a part of a verdict's problems, or "" for none.
func (c company) expect(verdict contract.Verdict, part string) {
	c.t.Helper()
	refusal := ""
	if verdict.Problems != nil {
		refusal = fmt.Sprint(verdict.Problems)
	}
	c.want(refusal, part)
}

func (c company) apply(tenant string, documents ...string) contract.Verdict {
	c.t.Helper()
	verdict := c.as(tenant, contract.TypeApply, join(documents...))
	c.expect(verdict, "")
	return verdict
}

func (c company) job(profile, cluster string) *wire.Job {
	return c.Fleet.State.Job(profileKey(profile), api.Key{Kind: api.KindCluster, Namespace: "fleet", Name: cluster})
}

// wantJobs lists the clusters on which a profile has a revision. One is followed by - if the job leaves, and by ? if it awaits approval.
func (c company) wantJobs(profile, want string) {
	c.t.Helper()
	var got []string
	for _, cluster := range []string{"a", "b", "c"} {
		switch job := c.job(profile, cluster); {
		case job == nil || job.Revision == "":
		case job.AwaitsApprovalSince != 0:
			got = append(got, cluster+"?")
		case job.IsLeaving():
			got = append(got, cluster+"-")
		default:
			got = append(got, cluster)
		}
	}
	if strings.Join(got, " ") != want {
		c.t.Errorf("%s is on %q, want %q", profile, got, want)
	}
}

// holds gives the messages of a profile's units on the cluster a.
func (c company) holds(profile string) string {
	var messages []string
	for _, unit := range c.revision(c.job(profile, "a").Revision).Units {
		if unit.Hold != nil {
			messages = append(messages, unit.Hold.Message)
		}
	}
	return strings.Join(slices.Compact(messages), "\n")
}

func (c company) wantOwner(key api.Key, want string) {
	c.t.Helper()
	if entry := c.Catalog.Get(key); entry == nil {
		c.t.Errorf("%s is not stored", key)
	} else if got := api.TenantOf(entry.Object).Name; got != want {
		c.t.Errorf("%s belongs to %q, want %q", key, got, want)
	}
}

func profileKey(name string) api.Key { return api.Key{Kind: api.KindClusterProfile, Name: name} }

func object(kind api.Kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", kind.APIVersion(), kind, metadata, rest)
}

func roleRequest(tenant, opened string) string {
	return object(api.KindRoleRequest, fmt.Sprintf("name: %s, annotations: {tender.dev/open-namespaces: '%s'}", tenant, opened),
		"spec: {serviceAccountNamespace: teams, serviceAccountName: "+tenant+", clusterSelector: {matchLabels: {shared: 'true'}}}")
}

// content is a ConfigMap or Secret that a profile can deploy.
func content(kind api.Kind, namespace, name, value string) string {
	data := fmt.Sprintf("{a.yaml: %q}", configMap(name, value))
	if kind == api.KindSecret {
		return object(kind, "namespace: "+namespace+", name: "+name, "type: "+api.SecretTypeProfile+", stringData: "+data)
	}
	return object(kind, "namespace: "+namespace+", name: "+name, "data: "+data)
}

// addon is a profile of one release, which has the same name.
func addon(name, spec string) string { return profile(name, spec+chart(name, "")) }

func chart(release, more string) string {
	return "helmCharts: [{repositoryURL: 'https://charts.example.org', repositoryName: r, chartName: c, chartVersion: 1.0.0, releaseNamespace: apps, releaseName: " +
		release + ", " + more + "}]"
}
