package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Worker is a deployer's entry in the roster.
type Worker struct {
	ID    api.WorkerID `json:"id"`
	Shard api.Shard    `json:"shard"`
	// Seat is shared only by workers that cannot run at the same time, so a new worker need not wait for the lease
	// of an earlier one with its seat to run out.
	Seat   string    `json:"seat"`
	Joined time.Time `json:"joined"`
	// Draining says that the worker takes no clusters and is handing its own over.
	Draining bool `json:"draining,omitempty"`
	// Gone says that the worker sends nothing to any cluster any more, and that its claims are void.
	Gone bool `json:"gone,omitempty"`
}

// Claim names the one worker that may write to a cluster.
type Claim struct {
	Cluster api.Key `json:"cluster"`
	// Worker is empty once the claim is released.
	Worker api.WorkerID `json:"worker,omitempty"`
	// Gone says that the cluster is forgotten, and has no record.
	Gone bool `json:"gone,omitempty"`
}

// Lease is the last sign of life of whoever holds a name.
type Lease struct {
	// Holder is empty once the lease is given up or revoked.
	Holder string `json:"holder,omitempty"`
}

// ProbeTime is how long a ProbeRequest is waited for. A cluster that takes longer is judged by its last probe.
const ProbeTime = 2 * time.Second

// ProbeSubject is where a worker answers a ProbeRequest, once what it has found is stored.
func ProbeSubject(id api.WorkerID) string { return "tender.probe." + token(string(id)) }

// ProbeRequest asks a worker to probe some of its clusters now.
type ProbeRequest struct {
	Clusters []api.Key `json:"clusters"`
}

// DryRunSubject is where a worker answers a DryRunRequest.
func DryRunSubject(id api.WorkerID) string { return "tender.trial." + token(string(id)) }

// DryRunRequest asks a cluster's worker for a dry run of steps, under a plan that is not published. The answer is the steps
// with their objects, each with its diff as its Message.
type DryRunRequest struct {
	Plan  Plan            `json:"plan"`
	Steps []contract.Step `json:"steps"`
	// Twins has the blob of the plan that each of the cluster's twins would get, if that differs from its last.
	Twins map[api.Key]api.Digest `json:"twins,omitempty"`
	// Management is the same for the registrations of the management cluster, which are the twins of Local units.
	Management map[api.Key]api.Digest `json:"management,omitempty"`
	// Review is set for a reviewer's plan.
	Review *Review `json:"review,omitempty"`
}

// Review asks for a dry run that shows nothing of the cluster's objects. The revisions of its steps have stand-ins for Secrets.
type Review struct {
	// Baselines has one for each step.
	Baselines []Baseline `json:"baselines"`
}

// Baseline is what the stored objects make of a step's unit, with the same stand-ins. It is zero if they have no such unit.
type Baseline struct {
	Revision api.Digest `json:"revision,omitempty"`
	View     api.Digest `json:"view,omitempty"`
}

// AllLoans filters the subjects of LoanSubject.
const AllLoans = "tender.loan.*"

// LoanSubject is where content that is not stored may be had from whoever has it.
func LoanSubject(name string) string { return "tender.loan." + name }
