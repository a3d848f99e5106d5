package change_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

type store struct {
	catalog.Catalog
	t testing.TB
}

// carryOut returns the verdict, and its results as text.
func (s *store) carryOut(edit func(*change.Draft)) (contract.Verdict, []string) {
	s.t.Helper()
	draft := change.New(&s.Catalog, time.Now())
	edit(draft)
	accepted, verdict := draft.Finish()
	if accepted != nil {
		if _, err := s.Fold(accepted); err != nil {
			s.t.Fatal(err)
		}
	}
	var lines []string
	for _, result := range verdict.Results {
		lines = append(lines, fmt.Sprint(result.Object.Name, " ", result.Effect))
	}
	return verdict, lines
}

// do returns the verdict as text.
func (s *store) do(edit func(*change.Draft)) string {
	s.t.Helper()
	before := s.Number()
	verdict, lines := s.carryOut(edit)
	for _, problem := range verdict.Problems {
		lines = append(lines, "refused: "+problem.Message)
		if s.Number() != before {
			s.t.Errorf("a refused change was stored")
		}
	}
	return strings.Join(lines, "; ")
}

func (s *store) apply(documents ...string) string {
	return s.do(func(d *change.Draft) { d.Apply([]byte(strings.Join(documents, "\n---\n")), "") })
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func profile(metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {%s}, spec: {%s}}", metadata, spec)
}

func cluster(labels string) string {
	return "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a, labels: {" + labels + "}}, " +
		"spec: {tokenRequestRenewalOption: {renewTokenRequestInterval: 1h}}}"
}

var clusterKey = api.Key{Kind: api.KindCluster, Namespace: "default", Name: "a"}

func TestOnlyTheSpecCountsAsAGeneration(t *testing.T) {
	s := &store{t: t}
	for _, step := range []struct {
		document, verdict string
		generation        int64
	}{
		{profile("name: p", "tier: 1"), "p created", 1},
		{profile("name: p", "tier: 1"), "p unchanged", 1},
		{profile("name: p, labels: {a: b}", "tier: 1"), "p configured", 1},
		{profile("name: p, labels: {a: b}", "tier: 2"), "p configured", 2},
	} {
		same(t, s.apply(step.document), step.verdict)
		same(t, s.Get(api.Key{Kind: api.KindClusterProfile, Name: "p"}).Object.GetGeneration(), step.generation)
	}
	same(t, s.Number(), 3)
}

func TestACycleIsFoundAcrossChanges(t *testing.T) {
	s := &store{t: t}
	s.apply(profile("name: a", "dependsOn: [b]"), profile("name: b", "dependsOn: [c]"))
	same(t, s.apply(profile("name: other", ""), profile("name: c", "dependsOn: [a]")), "refused: forms a cycle: c -> a -> b -> c")
	same(t, s.apply(profile("name: c", "dependsOn: [a]"), profile("name: b", "")), "c created; b configured")
}

func TestApplyRemovesOnlyTheLabelsThatItSet(t *testing.T) {
	s := &store{t: t}
	s.apply(cluster("env: prod, ring: one"))
	s.do(func(d *change.Draft) {
		d.Label(contract.MetadataEdit{Object: clusterKey, Set: map[string]string{"team": "web"}})
	})
	s.do(func(d *change.Draft) {
		d.Observe(&wire.Report{Cluster: clusterKey, Incarnation: s.Get(clusterKey).Object.GetUID(), Connection: wire.Connection{Version: "v1.33.2-eks-1"}})
	})
	s.apply(cluster("env: dev"))
	same(t, labels.Set(s.Get(clusterKey).Object.GetLabels()).String(), "env=dev,projectsveltos.io/k8s-version=v1.33.2,sveltos-agent=present,team=web")
}

func TestRefusals(t *testing.T) {
	s := &store{t: t}
	paused := profile("name: p, annotations: {profile.projectsveltos.io/paused: ok}", "")
	s.apply(cluster("env: prod"), paused)
	label := func(edit contract.MetadataEdit) func(*change.Draft) { return func(d *change.Draft) { d.Label(edit) } }
	for want, edit := range map[string]func(*change.Draft){
		"env already has a value (prod)":       label(contract.MetadataEdit{Object: clusterKey, Set: map[string]string{"env": "dev"}}),
		"Tender keeps the label sveltos-agent": label(contract.MetadataEdit{Object: clusterKey, Remove: []string{api.LabelAgent}}),
		"not found":                            label(contract.MetadataEdit{Object: api.Key{Kind: api.KindConfigMap, Name: "none"}}),
		"is paused, so it cannot be deleted":   func(d *change.Draft) { d.Delete([]byte(paused)) },
		"the event holds no object":            func(d *change.Draft) { d.Apply([]byte("# nothing"), "a=b") },
		`"a b" is not a label selector`:        func(d *change.Draft) { d.Apply([]byte(paused), "a b") },
	} {
		if got := s.do(edit); !strings.HasPrefix(got, "refused: "+want) {
			t.Errorf("got %q, want a refusal with %q", got, want)
		}
	}
}

func TestARenewedTokenOutlivesTheFileButNotANewOne(t *testing.T) {
	s := &store{t: t}
	secret := func(text string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: a-sveltos-kubeconfig}, stringData: {config: " + text + "}}"
	}
	inForce := func() string {
		kubeconfig, err := resolve.Kubeconfig(&s.Catalog, catalog.Lookup[*api.Cluster](&s.Catalog, clusterKey))
		same(t, err, nil)
		return string(kubeconfig)
	}
	renew := func(from, to string) string {
		return s.do(func(d *change.Draft) {
			d.Renew(wire.Renewal{Cluster: clusterKey, Replaces: wire.Sum([]byte(from)), Kubeconfig: []byte(to)})
		})
	}
	s.apply(cluster(""), secret("first"))
	renew("first", "second")
	renew("second", "third")
	same(t, s.apply(secret("first")), "a-sveltos-kubeconfig unchanged")
	same(t, inForce(), "third")

	exported := catalog.Lookup[*corev1.Secret](&s.Catalog, api.Key{Kind: api.KindSecret, Namespace: "default", Name: "a-sveltos-kubeconfig"})
	s.apply(string(wire.Canonical(exported)))
	same(t, inForce(), "third")

	s.apply(secret("mine"))
	same(t, renew("third", "fourth"), "refused: has been given another kubeconfig meanwhile")
	same(t, inForce(), "mine")
}
