package planner

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/audit"
)

// searchAudit reads the pages away from the leader's goroutine. That only appends to the trail or replaces it, so a copy stays valid.
func (l *leader) searchAudit(ctx context.Context, query contract.AuditQuery) (contract.AuditTrail, error) {
	trail, err := between(ctx, l, func() (wire.Audit, error) { return l.journal.audit, nil })
	if err != nil {
		return contract.AuditTrail{}, err
	}
	return audit.Search(trail, query, time.Now(), l.blobsIn(ctx))
}
