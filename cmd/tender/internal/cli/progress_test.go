package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestALogHasEachFailureOnceThroughItsRetries(t *testing.T) {
	var log strings.Builder
	view := lineView{out: &log, logged: map[string]bool{}}
	for _, unit := range []api.UnitStatus{
		{State: api.StateFailed, Message: "no disk"},
		{State: api.StateProvisioning, Message: "no disk"},
		{State: api.StateFailed, Message: "no disk"},
		{State: api.StateProvisioning, Message: "waits for its pods"},
		{State: api.StateFailed, Message: "no quota"},
	} {
		view.printed = time.Time{}
		view.show(contract.Progress{Units: 1, Clusters: 1, Outstanding: []contract.Outstanding{{Unit: unit}}})
	}
	const want = `Waiting: 0 of 1 unit done on 1 cluster
  Failed: no disk
  Provisioning: waits for its pods
  Failed: no quota
`
	if log.String() != want {
		t.Errorf("got\n%s", log.String())
	}
}
