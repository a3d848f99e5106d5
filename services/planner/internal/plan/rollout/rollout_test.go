package rollout_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/rollout"
)

func TestLimit(t *testing.T) {
	for _, c := range []struct {
		maxUpdate      *intstr.IntOrString
		clusters, want int
	}{
		{nil, 10, 0},
		{new(intstr.FromInt32(3)), 10, 3},
		{new(intstr.FromString("30%")), 10, 3},
		{new(intstr.FromString("31%")), 10, 4},
		{new(intstr.FromString("1%")), 1, 1},
	} {
		if got := rollout.Limit(&api.ProfileSpec{MaxUpdate: c.maxUpdate}, c.clusters); got != c.want {
			t.Errorf("%v of %d clusters is %d, want %d", c.maxUpdate, c.clusters, got, c.want)
		}
	}
}
