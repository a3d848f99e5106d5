package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// mostLeft is how many of the objects that were left in place a message names.
const mostLeft = 3

// showDeletions adds to a unit's status what it has left in place, and what it waits to delete.
func (u *Unit) showDeletions(job *wire.Job) {
	o := u.Outcome
	if len(o.Requests) == 0 && o.Cleanup == nil {
		return
	}
	var parts []string
	if len(o.Requests) > 0 {
		u.Requests, u.Status.State = o.Requests, api.StateRemoving
	}
	for _, request := range o.Requests {
		needsApproval := job.NeedsApproval(u.ID, request)
		// A finalizer mostly goes by itself.
		if needsApproval && request.Reason != contract.HoldFinalizer {
			u.Status.State = api.StateBlocked
		}
		parts = append(parts, DescribeRequest(request, needsApproval))
	}
	if o.Message != "" {
		parts = append(parts, o.Message)
	}
	if o.Cleanup != nil {
		left := o.Cleanup.Left
		for _, each := range left[:min(len(left), mostLeft)] {
			parts = append(parts, each.String())
		}
		if len(left) > mostLeft {
			parts = append(parts, fmt.Sprintf("%d more were left", len(left)-mostLeft))
		}
	}
	u.Status.Message = strings.Join(parts, "; ")
}

// DescribeRequest says what a request waits for. NeedsApproval says that `tender approve` would answer it.
func DescribeRequest(request contract.DeletionRequest, needsApproval bool) string {
	objects := wire.NameSome(request.Objects, request.Count)
	switch {
	case !needsApproval:
		return "is about to delete " + objects
	case request.Reason == contract.HoldVolume:
		return fmt.Sprintf("deleting %s would destroy data, so that is held until `tender approve`", objects)
	case request.Reason == contract.HoldFinalizer:
		return fmt.Sprintf("waits for %s to go, with the finalizers [%s], or for `tender approve`", objects, strings.Join(request.Finalizers, " "))
	}
	return fmt.Sprintf("deleting %s is part of a mass removal, and is held until `tender approve`", objects)
}

// RequestsAwaitingApproval lists the requests of a pair's units that `tender approve` would answer.
func (p *Pair) RequestsAwaitingApproval() (requests []contract.DeletionRequest) {
	for i := range p.Units {
		u := &p.Units[i]
		for _, request := range u.Requests {
			if p.Job.NeedsApproval(u.ID, request) {
				requests = append(requests, request)
			}
		}
	}
	return requests
}

// RemovalAwaitsApproval reports whether the job's removals, or some that its worker has reported, wait for `tender approve`.
func (p *Pair) RemovalAwaitsApproval() bool {
	return p.Job.AwaitsApprovalSince != 0 || len(p.RequestsAwaitingApproval()) > 0
}

func (u *Unit) awaitsOnlyVolumes() bool {
	other := slices.ContainsFunc(u.Requests, func(request contract.DeletionRequest) bool { return request.Reason != contract.HoldVolume })
	return len(u.Requests) > 0 && !other && u.Outcome.Message == ""
}
