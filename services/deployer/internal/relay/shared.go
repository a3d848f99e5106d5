// Package relay stands in a worker for the engine of a cluster in pull mode. It is the only door between the cluster's
// agent and the hub: it sends the agent its plan and what that names, and checks all that it stores for the agent.
package relay

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Hub is all that a relay needs from the rest of Tender.
type Hub interface {
	blob.Source
	state.Store
	run.TwinSource
}

// Settings are what the worker gives its relays.
type Settings struct {
	Conn  *nats.Conn
	Hub   Hub
	Lease connection.Lease
	Log   *slog.Logger
	// Silence is how long an agent may go unheard before it counts as away. Its cluster counts as down only after Absence
	// too, so that a restart of the gateway fails no set over.
	Silence, Absence time.Duration
	// Trust is how long a new relay lets the stored report count as live. It may be from before an outage of the hub.
	Trust time.Duration
	// AllowExec is for the kubeconfig of a cluster that goes back to push mode.
	AllowExec []string
}

// DefaultTrust is less than a promotion waits, after an outage, before a stage may pass.
const DefaultTrust = 3 * time.Second

// SilenceFor lets a worker notice a silent agent about as soon as a cluster that fails its probes.
func SilenceFor(probeInterval time.Duration) time.Duration {
	return min(max(probeInterval/3, 6*time.Second), 20*time.Second)
}

// Shared is what all the relays of one worker have in common.
type Shared struct {
	Settings
	lists     *blob.Cache[*wire.JobList]
	revisions *blob.Cache[*wire.Revision]
	// bodies has blobs as they travel, so that a fleet's relays send them from one copy.
	bodies *blob.Cache[[]byte]
}

// NewShared returns the common parts.
func NewShared(settings Settings) *Shared {
	return &Shared{
		Settings:  settings,
		lists:     blob.NewCache(settings.Hub, 16<<20, wire.Decode[wire.JobList]),
		revisions: blob.NewCache(settings.Hub, 16<<20, wire.Decode[wire.Revision]),
		bodies:    blob.NewCache(settings.Hub, 128<<20, func(data []byte) ([]byte, error) { return agentlink.PackBlob(data), nil }),
	}
}

// forAgent is a plan with no credential, and with its jobs inside.
func forAgent(plan wire.Plan) *wire.Plan {
	plan.Access = wire.Access{Pull: true, FailureThreshold: plan.Access.FailureThreshold, Checks: plan.Access.Checks}
	plan.Management, plan.List = "", ""
	plan.Access.Join = wire.Join{}
	return &plan
}

// named lists, in order, the blobs that an engine may read under a plan from forAgent, and under some baselines.
func (s *Shared) named(ctx context.Context, plan *wire.Plan, baselines []wire.Baseline) ([]api.Digest, error) {
	blobs := plan.Blobs()
	var revisions []api.Digest
	for i := range plan.Jobs {
		revisions = append(revisions, plan.Jobs[i].Revision, plan.Jobs[i].Next)
	}
	for _, baseline := range baselines {
		blobs, revisions = append(blobs, baseline.View), append(revisions, baseline.Revision)
	}
	for _, digest := range distinct(revisions) {
		revision, err := s.revisions.Get(ctx, digest)
		if err != nil {
			return nil, err
		}
		blobs = append(append(blobs, digest), revision.Blobs()...)
	}
	return distinct(blobs), nil
}

// distinct sorts digests, and drops the empty one.
func distinct(digests []api.Digest) []api.Digest {
	slices.Sort(digests)
	return slices.DeleteFunc(slices.Compact(digests), func(d api.Digest) bool { return d == "" })
}
