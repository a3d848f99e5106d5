package change

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Steer makes a change of what acts on plans alone. With no results there is nothing to act on, and so no change.
func (d *Draft) Steer(steering wire.Steering, results []contract.Result) {
	if len(results) > 0 {
		d.change.Steering, d.verdict.Results = steering, results
	}
}
