package change_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

func joinToken(text string) *contract.JoinToken {
	return &contract.JoinToken{SHA256: wire.Sum([]byte(text)), Seconds: 60}
}

func TestAClusterMovesBetweenPushAndPull(t *testing.T) {
	s := &store{t: t}
	join := func() *wire.Join { return s.Get(change.ClusterKey("", "a")).Join }
	s.register(contract.Registration{Name: "a", Kubeconfig: "old", Labels: map[string]string{"env": "prod"}})
	same(t, s.register(contract.Registration{Name: "a", Join: joinToken("0")}), "refused: needs a cluster in pull mode")
	same(t, s.register(contract.Registration{Name: "a", PullMode: true, Join: joinToken("1")}), "a configured")
	same(t, s.cluster("a").Spec.PullMode && s.cluster("a").Labels["env"] == "prod", true)

	s.register(contract.Registration{Name: "a", Join: joinToken("2")})
	s.apply(clusterDocument("a", "", "pullMode: true, paused: true"))
	same(t, join().SHA256, joinToken("2").SHA256)
	same(t, join().Period, joinToken("1").SHA256)

	s.register(contract.Registration{Name: "a", Kubeconfig: "new"})
	same(t, s.cluster("a").Spec.PullMode, false)
	same(t, s.kubeconfigOf("a"), "new")
	same(t, join().Period, joinToken("1").SHA256)

	s.apply(clusterDocument("a", "", "pullMode: true"))
	same(t, join(), nil)
}

func TestABadJoinIsRefused(t *testing.T) {
	for cause, r := range map[string]contract.Registration{
		"do not suit": {Kubeconfig: "a"},
		"SHA-256":     {Join: &contract.JoinToken{SHA256: "ab", Seconds: 60}},
		"168 hours":   {Join: &contract.JoinToken{SHA256: joinToken("").SHA256, Seconds: 1 << 40}},
	} {
		r.Name, r.PullMode = "a", true
		if got := (&store{t: t}).register(r); !strings.Contains(got, cause) {
			t.Errorf("got %q, want %q", got, cause)
		}
	}
}
