package change_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

func clusterDocument(name, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: %s, %s}, spec: {%s}}", name, metadata, spec)
}

func (s *store) register(r contract.Registration) string {
	return s.do(func(d *change.Draft) { d.Register(r) })
}

func (s *store) cluster(name string) *api.Cluster {
	return catalog.Lookup[*api.Cluster](&s.Catalog, api.Key{Kind: api.KindCluster, Namespace: "default", Name: name})
}

func (s *store) kubeconfigOf(name string) string {
	s.t.Helper()
	kubeconfig, err := resolve.Kubeconfig(&s.Catalog, s.cluster(name))
	if err != nil {
		s.t.Fatal(err)
	}
	return string(kubeconfig)
}

func TestRegisteringReplacesTheKubeconfigWhereTheSpecLooksForIt(t *testing.T) {
	for name, c := range map[string]struct{ spec, data, want string }{
		"a named key":       {"kubeconfigKeyName: k", "k: old, note: kept", "map[k:new note:kept]"},
		"the only key":      {"", "config: old", "map[config:new]"},
		"the first in line": {"", "re-kubeconfig: old, value: older", "map[re-kubeconfig:new value:older]"},
		"none yet":          {"", "", "map[kubeconfig:new]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &store{t: t}
			s.apply(clusterDocument("a", "labels: {env: prod}, annotations: {owner: me}", "paused: true, kubeconfigName: mine, "+c.spec),
				"{apiVersion: v1, kind: Secret, metadata: {name: mine, labels: {team: x}}, stringData: {"+c.data+"}}")
			same(t, s.register(contract.Registration{Name: "a", Kubeconfig: "new"}), "a unchanged; mine configured")
			same(t, s.kubeconfigOf("a"), "new")
			secret := catalog.Lookup[*corev1.Secret](&s.Catalog, s.cluster("a").KubeconfigSecret())
			same(t, fmt.Sprintf("%s %s", secret.Data, secret.Labels), c.want+" map[team:x]")
		})
	}
}

func TestRegisteringLeavesAnotherClustersKubeconfig(t *testing.T) {
	s := &store{t: t}
	s.apply(clusterDocument("a", "", "kubeconfigName: both"), clusterDocument("b", "", "kubeconfigName: both"),
		"{apiVersion: v1, kind: Secret, metadata: {name: both}, stringData: {value: old}}")
	s.register(contract.Registration{Name: "a", Kubeconfig: "new"})
	same(t, s.kubeconfigOf("a")+" "+s.kubeconfigOf("b"), "new old")
}

func TestRegisteringTheSameKubeconfigDropsARenewedToken(t *testing.T) {
	s := &store{t: t}
	hourly := &api.TokenRenewal{RenewTokenRequestInterval: metav1.Duration{Duration: time.Hour}}
	s.register(contract.Registration{Name: "a", Kubeconfig: "first", Renewal: hourly})
	s.do(func(d *change.Draft) {
		d.Renew(wire.Renewal{Cluster: api.KeyOf(s.cluster("a")), Replaces: wire.Sum([]byte("first")), Kubeconfig: []byte("expired")})
	})
	same(t, s.kubeconfigOf("a"), "expired")
	same(t, s.register(contract.Registration{Name: "a", Kubeconfig: "first"}), "a unchanged; a-sveltos-kubeconfig configured")
	same(t, s.kubeconfigOf("a"), "first")
}

func TestRegisteringKeepsTheTimesOfRenewalThatAreNotGiven(t *testing.T) {
	option := func(duration, interval time.Duration) *api.TokenRenewal {
		return &api.TokenRenewal{TokenDuration: metav1.Duration{Duration: duration}, RenewTokenRequestInterval: metav1.Duration{Duration: interval}}
	}
	const hour, minute = time.Hour, time.Minute
	for name, c := range map[string]struct {
		again contract.Registration
		want  *api.TokenRenewal
	}{
		"no renewal":       {contract.Registration{}, option(2*hour, 30*minute)},
		"neither time":     {contract.Registration{Renewal: option(48*hour, hour), KeepTokenDuration: true, KeepRenewInterval: true}, option(2*hour, 30*minute)},
		"an interval":      {contract.Registration{Renewal: option(48*hour, minute), KeepTokenDuration: true}, option(2*hour, minute)},
		"a long duration":  {contract.Registration{Renewal: option(9*hour, hour), KeepRenewInterval: true}, option(9*hour, 30*minute)},
		"a short duration": {contract.Registration{Renewal: option(15*minute, 5*minute), KeepRenewInterval: true}, option(15*minute, 5*minute)},
	} {
		t.Run(name, func(t *testing.T) {
			s := &store{t: t}
			s.register(contract.Registration{Name: "a", Kubeconfig: "first", Renewal: option(2*hour, 30*minute)})
			c.again.Name, c.again.Kubeconfig = "a", "second"
			s.register(c.again)
			same(t, *s.cluster("a").Spec.TokenRequestRenewalOption, *c.want)
		})
	}
}

func TestABadRegistrationStoresNothing(t *testing.T) {
	for cause, r := range map[string]contract.Registration{
		"is required":      {Name: "a"},
		"label value":      {Name: "a", Kubeconfig: "k", Labels: map[string]string{"env": "a b"}},
		"more than 0s":     {Name: "a", Kubeconfig: "k", Renewal: &api.TokenRenewal{}},
		"not a valid name": {Name: "A/B", Kubeconfig: "k"},
	} {
		if got := (&store{t: t}).register(r); !strings.Contains(got, cause) {
			t.Errorf("got %q, want a refusal with %q", got, cause)
		}
	}
}
