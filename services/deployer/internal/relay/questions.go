package relay

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Probe returns once the agent has probed the cluster, and the hub has what it found. It leaves an agent that is away alone.
func (r *Relay) Probe(ctx context.Context) error {
	s := r.session.Load()
	if s == nil {
		return nil
	}
	if _, err := s.questions.Ask(ctx, agentlink.Question{Topic: agentlink.Probe}); err != nil {
		return ctx.Err()
	}
	return r.record.sync(ctx)
}

// Passes has the agent probe the cluster. It says nothing of an agent that still has time to come back.
func (r *Relay) Passes(ctx context.Context) (passed, probed bool) {
	s := r.session.Load()
	if s == nil {
		report := r.record.report()
		return false, report.Agent != nil && report.Agent.Away && report.Connection.Failures > 0
	}
	answer, err := s.questions.Ask(ctx, agentlink.Question{Topic: agentlink.RollCall})
	if err != nil {
		return false, ctx.Err() != nil // A cluster that takes too long has not passed.
	}
	return answer.Passed, answer.Probed
}

// Preview has the agent add to each step what a dry run finds.
func (r *Relay) Preview(ctx context.Context, request wire.DryRunRequest) ([]contract.Step, error) {
	s := r.session.Load()
	if s == nil {
		return nil, errors.New(messageSilent)
	}
	// The plans of twins are other clusters'.
	request.Plan, request.Twins, request.Management = *forAgent(request.Plan), nil, nil
	var baselines []wire.Baseline
	if request.Review != nil {
		baselines = request.Review.Baselines
	}
	blobs, err := r.shared.named(ctx, &request.Plan, baselines)
	if err != nil {
		return nil, fmt.Errorf("the worker cannot read the plan: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	id := s.questions.NextID()
	s.content.grant(id, grant{ctx, blobs})
	defer s.content.takeGrant(id)
	answer, err := s.questions.Ask(ctx, agentlink.Question{ID: id, Topic: agentlink.DryRun, DryRun: wire.Canonical(&request), Blobs: blobs})
	switch {
	case s.ctx.Err() != nil:
		return nil, errors.New(messageSilent)
	case err != nil:
		return nil, errors.New(wording.Shorten(err.Error(), longestMessage))
	}
	return checkSteps(request.Steps, answer.Steps)
}

// checkSteps takes from an answer only what a dry run finds.
func checkSteps(asked, answered []contract.Step) ([]contract.Step, error) {
	if len(answered) != len(asked) {
		return nil, errors.New("the agent has answered for other steps")
	}
	for i := range answered {
		step := &answered[i]
		step.Profile, step.Unit, step.Move, step.After = asked[i].Profile, asked[i].Unit, asked[i].Move, asked[i].After
		if step.Chart == nil || asked[i].Chart == nil {
			step.Chart = asked[i].Chart
		}
		for j := range step.Objects {
			step.Objects[j].Diff = 0 // The planner numbers them.
		}
	}
	return answered, nil
}

// answer does not wait for the rest of the hub.
func (r *Relay) answer(s *session, question *agentlink.Question) {
	answer := &agentlink.Answer{For: question.ID}
	switch question.Topic {
	case agentlink.Farewell, agentlink.Leave:
		r.presence.left, r.presence.dismissed = s.synced, question.Topic == agentlink.Leave
	case agentlink.Twins:
		if !r.plan.Twinned {
			break
		}
		r.background.Go(func() {
			var err error
			if answer.Twins, err = r.twins(s.ctx); err != nil {
				answer.Error = "no planner says which other clusters are this API server"
			}
			s.link.Send(agentlink.Message{Answer: answer})
		})
		return
	default:
		answer.Error = "the hub does not know the question"
	}
	s.link.Send(agentlink.Message{Answer: answer})
}

// twins names no cluster, since the agent may have made its own identity up.
func (r *Relay) twins(ctx context.Context) (twins []agentlink.Twin, err error) {
	all, err := r.shared.Hub.TwinsOf(ctx, r.cluster)
	if err != nil {
		return nil, err
	}
	for _, twin := range all {
		if twin.Cluster == r.cluster {
			continue
		}
		lease, err := r.shared.Hub.ProofOf(ctx, twin.Cluster)
		if err != nil {
			return nil, err
		}
		twins = append(twins, agentlink.Twin{Lease: lease})
	}
	return twins, nil
}
