package agent

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const twinsTimeout = 15 * time.Second

const (
	errTwinsUnknown run.TwinsUnknown = "the hub does not say which other clusters are this API server, so nothing is deleted yet"
	errHasTwin      run.TwinsUnknown = "nothing is deleted, since this API server is also registered as another cluster, and an agent is not told what that wants"
)

var errNotForAgents = errors.New("an agent knows of no other cluster and of no kubeconfig")

// hub implements engine.Hub.
type hub struct {
	*content
	*record
	term *term
}

// TwinsOf fails if the cluster has a twin with any job, since the agent may not know that twin's plan.
func (h hub) TwinsOf(ctx context.Context, _ api.Key) ([]wire.Twin, error) {
	s := h.term.session.Load()
	if s == nil {
		return nil, errTwinsUnknown
	}
	ctx, cancel := context.WithTimeout(ctx, twinsTimeout)
	defer cancel()
	answer, err := s.questions.Ask(ctx, agentlink.Question{Topic: agentlink.Twins})
	if err != nil {
		return nil, errTwinsUnknown
	}
	for _, twin := range answer.Twins {
		if twin.Lease == "" {
			return nil, errHasTwin
		}
		switch forged, err := h.term.api.leases.Absent(ctx, twin.Lease); {
		case err != nil:
			return nil, errTwinsUnknown
		case !forged:
			return nil, errHasTwin
		}
	}
	return nil, nil
}

// The engine calls none of these: TwinsOf lists no twin, and an agent's plan asks for no renewal.

func (hub) PlanOf(context.Context, wire.Twin) (*wire.Plan, error) { return nil, errNotForAgents }

func (hub) OutcomesOf(context.Context, api.Key) (progress.Outcomes, error) {
	return nil, errNotForAgents
}

func (hub) ProofOf(context.Context, api.Key) (string, error) { return "", errNotForAgents }

func (hub) Renew(context.Context, wire.Renewal) error { return errNotForAgents }
