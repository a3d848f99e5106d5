package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var errNoPlan = errors.New("the agent has not taken up a plan yet")

func (s *session) takeQuestion(ctx context.Context, question *agentlink.Question) {
	if question.Topic != agentlink.DryRun {
		s.answer(ctx, question, s.probe)
		return
	}
	// The relay sends nothing more for a dry run that it has given up.
	maps.DeleteFunc(s.downloads.dryRuns, func(_ agentlink.ID, run *dryRun) bool { return time.Since(run.asked) > contract.DryRunTime })
	missing := s.term.content.missing(question.Blobs)
	s.link.Send(agentlink.Message{Want: &agentlink.Want{For: question.ID, Blobs: missing}})
	run := &dryRun{question: question, asked: time.Now(), loan: loan{map[api.Digest][]byte{}}, wanted: len(missing)}
	s.downloads.dryRuns[question.ID] = run
	s.runIfWhole(ctx, run)
}

func (s *session) runIfWhole(ctx context.Context, run *dryRun) {
	if len(run.loan.blobs) < run.wanted {
		return
	}
	delete(s.downloads.dryRuns, run.question.ID)
	s.answer(ctx, run.question, func(ctx context.Context, question *agentlink.Question) (answer agentlink.Answer, err error) {
		defer s.term.content.lend(&run.loan)()
		answer.Steps, err = s.preview(ctx, question)
		return answer, err
	})
}

// answer works in a goroutine of its own.
func (s *session) answer(ctx context.Context, question *agentlink.Question, find func(context.Context, *agentlink.Question) (agentlink.Answer, error)) {
	s.background.Go(func() {
		if question.Wait > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, question.Wait)
			defer cancel()
		}
		answer, err := find(ctx, question)
		if err != nil {
			answer = agentlink.Answer{Error: err.Error()}
		}
		answer.For = question.ID
		s.link.Send(agentlink.Message{Answer: &answer})
	})
}

func (s *session) probe(ctx context.Context, question *agentlink.Question) (answer agentlink.Answer, err error) {
	e := s.term.runner.running.Load()
	switch {
	case question.Topic != agentlink.Probe && question.Topic != agentlink.RollCall:
		return answer, errors.New(describeLacks([]string{"the question " + string(question.Topic)}))
	case e == nil:
	case question.Topic == agentlink.RollCall:
		answer.Passed, answer.Probed = e.Passes(ctx)
	default:
		err = e.Probe(ctx)
		s.sendUpdate()
	}
	return answer, err
}

func (s *session) preview(ctx context.Context, question *agentlink.Question) ([]contract.Step, error) {
	e := s.term.runner.running.Load()
	if e == nil {
		return nil, errNoPlan
	}
	request, err := wire.Decode[wire.DryRunRequest](question.DryRun)
	if err != nil {
		return nil, err
	}
	read, err := (&reader{blobs: s.term.content}).read(ctx, &agentlink.Offer{Plan: wire.Canonical(&request.Plan)})
	if err != nil {
		return nil, err
	}
	if lacks := slices.Concat(unknownIn[wire.DryRunRequest]("dryRun", question.DryRun), read.lacks); len(lacks) > 0 {
		return nil, errors.New(describeLacks(lacks))
	}
	return e.Preview(ctx, *request)
}
