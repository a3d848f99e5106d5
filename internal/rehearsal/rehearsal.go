// Package rehearsal has the services run without touching a real fleet, for `tender preflight` and the benchmarks.
// Its settings travel in the context, so that they are no part of any service's public Config.
package rehearsal

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/contract"
)

// Annotation is what a preflight puts on its copy of a RoleRequest, which has no DryRun of its own.
const Annotation = "tender.dev/rehearsal"

// Stage is how a run departs from a real one. The zero value is a real one.
type Stage struct {
	// ReadOnly lets no request out to any cluster but reads and dry runs, and none to webhooks or users' NATS servers.
	ReadOnly bool
	// Clusters, if set, takes the deployer's requests in place of the clusters.
	Clusters http.RoundTripper
	// Edit, if set, may change a copy of each object before the bridge sends it.
	Edit func(*unstructured.Unstructured)
	// Observe, if set, is called after each of the bridge's looks at the management cluster, one call at a time.
	Observe func(Intake)
}

// Intake says how far Tender has taken the management cluster in.
type Intake struct {
	// Problems are the reasons for all the refusals that hold now.
	Problems []contract.Problem
	// Unread says what could not be read. It is tried again.
	Unread []error
	// InSync says that all has been read, that all but the refused is stored and planned, and that no need is unanswered.
	InSync bool
}

type key struct{}

// On returns a context under which the services run on the stage.
func On(ctx context.Context, stage Stage) context.Context {
	return context.WithValue(ctx, key{}, stage)
}

// StageOf returns the stage that a service runs on.
func StageOf(ctx context.Context) Stage {
	stage, _ := ctx.Value(key{}).(Stage)
	return stage
}
