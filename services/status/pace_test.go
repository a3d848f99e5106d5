package status

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestATenantsQuestionsTakeOnlyItsShareOfTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = 100 * time.Millisecond
		var pace tenantPace
		timeFor := func(tenant api.Tenant, questions int) time.Duration {
			began := time.Now()
			var asking sync.WaitGroup
			for range questions {
				asking.Go(func() {
					if err := pace.inTurn(t.Context(), tenant, func() (time.Duration, error) { time.Sleep(cost); return cost, nil }); err != nil {
						t.Error(err)
					}
				})
			}
			asking.Wait()
			return time.Since(began)
		}
		for _, c := range []struct {
			tenant    api.Tenant
			questions int
			want      time.Duration
		}{
			{api.Tenant{Namespace: "teams", Name: "shop"}, 101, 45*time.Second + cost},
			{api.Tenant{Namespace: "teams", Name: "bank"}, 10, 10 * cost},
			{api.Tenant{}, 100, cost},
		} {
			if got := timeFor(c.tenant, c.questions); got != c.want {
				t.Errorf("%d questions of %q take %s, want %s", c.questions, c.tenant.Name, got, c.want)
			}
		}
	})
}
