package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// DryRunSubject is where a worker answers a DryRunRequest.
func DryRunSubject(id api.WorkerID) string { return "tender.trial." + token(string(id)) }

// DryRunRequest asks a cluster's worker for a dry run of steps, under a plan that is not published. The answer is the steps
// with their objects, each with its diff as its Message.
type DryRunRequest struct {
	Plan  Plan            `json:"plan"`
	Steps []contract.Step `json:"steps"`
	// Twins has the blob of the plan that each of the cluster's twins would get, if that differs from its last.
	Twins map[api.Key]api.Digest `json:"twins,omitempty"`
}

// AllLoans filters the subjects of LoanSubject.
const AllLoans = "tender.loan.*"

// LoanSubject is where content that is not stored may be had from whoever has it.
func LoanSubject(d api.Digest) string { return "tender.loan." + string(d) }
