package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
)

// What things count for against the agent's bytes per second, at the least, since they cost the hub more than their size.
const (
	frameCost    = 2 << 10
	updateCost   = 32 << 10
	questionCost = 64 << 10
	openingCost  = 512 << 10
)

const (
	// longestOpening bounds the first message of a session.
	longestOpening = 8 << 10
	// mostBacklog is never reached by an agent that acknowledges its frames.
	mostBacklog = 8192
)

// session is the link to an agent that has been welcomed.
type session struct {
	ctx       context.Context
	end       context.CancelFunc
	link      *agentlink.Link
	questions *agentlink.Questions
	content   content
	// agent has what the hello has said.
	agent wire.AgentReport
	// synced says that the whole record has come. Only the goroutine of Run uses it.
	synced bool
}

func (r *Relay) takeFrame(ctx context.Context, data []byte) {
	if r.charge(ctx, max(len(data), frameCost)) != nil {
		return
	}
	frame, err := agentlink.ParseFrame(data)
	switch s := r.session.Load(); {
	case err != nil:
	case s != nil && s.link.ID == frame.Session:
		if err := r.continueSession(ctx, s, frame); err != nil && ctx.Err() == nil {
			r.breakOff(err)
		}
	case frame.Opens():
		r.open(ctx, frame)
	case !frame.IsReset() && frame.Session != agentlink.AnySession:
		r.publish(agentlink.Reset(frame.Session))
	}
}

// charge waits until the agent's rate allows for some bytes. Only this relay waits, and its agent's window fills.
func (r *Relay) charge(ctx context.Context, bytes int) error {
	return r.up.WaitN(ctx, min(bytes, r.up.Burst()))
}

// open answers the first frame of a session, which has its whole first message.
func (r *Relay) open(ctx context.Context, frame agentlink.Frame) {
	link := agentlink.New(frame.Session, limits.AgentMessageBytes, r.publish)
	packed, err := link.Take(frame)
	if err != nil || len(packed) != 1 || r.charge(ctx, openingCost) != nil {
		return
	}
	m, err := packed[0].DecodeWithin(longestOpening, longestOpening)
	switch {
	case err != nil:
	case r.handover != nil && (m.Hello == nil || !r.mayHandOver(m.Hello)):
		link.Send(agentlink.Message{Dismissal: &agentlink.Dismissal{Reason: agentlink.Pushed}})
	case m.Knock != nil:
		link.Send(agentlink.Message{Welcome: &agentlink.Welcome{}})
		if m.Knock.Problem != "" && r.session.Load() == nil {
			r.noteProblem(m.Knock.Problem)
		}
	case m.Hello == nil || m.Hello.Protocol < 1:
	case !r.presence.admits(m.Hello, time.Now()):
		link.Send(agentlink.Message{Dismissal: &agentlink.Dismissal{Reason: agentlink.Taken}})
	default:
		if err := r.welcome(ctx, link, m.Hello); err != nil && ctx.Err() == nil {
			r.log.Error("the agent cannot be welcomed", "error", err)
		}
	}
}

func (r *Relay) noteProblem(problem string) {
	r.presence.problem = wording.Shorten(problem, longestMessage)
	if r.presence.away && r.handover == nil {
		r.reportAway()
	}
}

func (r *Relay) welcome(ctx context.Context, link *agentlink.Link, hello *agentlink.Hello) (err error) {
	r.endSession()
	report := r.record.report()
	welcome := &agentlink.Welcome{Silence: r.shared.Silence, Tracing: export.Forwards(ctx)}
	if !keepsRecord(hello, r.plan, report) {
		if welcome.Record, err = r.record.forAgent(r.plan, joined(report) && !r.presence.copyIsFinal()); err != nil {
			return err
		}
	}
	s := &session{link: link, agent: wire.AgentReport{Version: cmp.Or(wording.Shorten(hello.Version, longestName), "unknown"), LeaseScope: hello.LeaseScope}}
	if !joined(report) || report.Agent.LeaseScope != hello.LeaseScope {
		// A worker that later finds the cluster in push mode must know that there is an agent to stop.
		report.Agent = &wire.AgentReport{Version: s.agent.Version, LeaseScope: hello.LeaseScope, Away: r.presence.away}
		r.record.putReport(report, r.planTrace)
		if err := r.record.sync(ctx); err != nil {
			return err
		}
	}
	s.ctx, s.end = context.WithCancel(ctx)
	s.questions = agentlink.NewQuestions(link, s.ctx.Done())
	r.presence.admit(hello, time.Now().Add(r.shared.Silence))
	welcome.Now = time.Now()
	link.Send(agentlink.Message{Welcome: welcome})
	r.session.Store(s)
	if r.handover != nil {
		r.dismiss(agentlink.Pushed)
	} else {
		r.offerPlan(ctx)
	}
	return nil
}

func (r *Relay) continueSession(ctx context.Context, s *session, frame agentlink.Frame) error {
	messages, err := s.link.Take(frame)
	if err != nil {
		return err
	}
	if s.link.Backlog() > mostBacklog {
		return errors.New("it takes nothing of what it is sent")
	}
	for _, packed := range messages {
		if err := r.charge(ctx, max(packed.Size(), frameCost)); err != nil {
			return err
		}
		m, err := packed.DecodeWithin(limits.AgentMessageBytes, limits.AgentMessageObjects)
		if err != nil {
			return err
		}
		if err := r.take(ctx, s, m); err != nil {
			return err
		}
	}
	// Pings alone do not make an agent present, or one whose record is refused each time would seem well. A large record
	// may take long to come.
	if s.synced || frame.HasData() && len(messages) == 0 {
		r.presence.heard, r.presence.due = time.Now(), time.Now().Add(r.shared.Silence)
		r.reconnects = r.shared.Conn.Stats().Reconnects
	}
	return nil
}

func (r *Relay) take(ctx context.Context, s *session, m *agentlink.Message) error {
	switch {
	case m.Update != nil:
		return r.takeUpdate(ctx, s, m.Update)
	case m.Want != nil:
		return r.takeWant(ctx, s, m.Want)
	case m.Question != nil:
		if err := r.charge(ctx, questionCost); err != nil {
			return err
		}
		r.answer(s, m.Question)
	case m.Answer != nil:
		s.questions.Take(m.Answer)
	case m.Spans != nil:
		forwardSpans(ctx, r.cluster, s.agent.Version, m.Spans)
	}
	return nil
}

func (r *Relay) takeUpdate(ctx context.Context, s *session, u *agentlink.Update) error {
	if !s.synced && !u.Whole {
		return errors.New("its first update is not whole")
	}
	now := time.Now()
	if err := check(u, r.plan, s.agent, now); err != nil {
		return err
	}
	if r.handover != nil && u.Report != nil {
		r.handover.mark(u.Report)
	}
	read, err := r.record.update(u, telemetry.Parse(u.Trace, ""), now)
	if err == nil {
		if !s.synced && r.presence.away {
			r.log.Info("the agent is connected", "version", s.agent.Version)
		}
		s.synced, r.presence.away, r.presence.overdue, r.presence.problem = true, false, false, ""
		if u.Report != nil {
			r.presence.server = cmp.Or(u.Report.Connection.Identity, r.presence.server)
		}
	}
	return errors.Join(err, r.charge(ctx, max(read, updateCost)))
}

// breakOff ends a session that cannot go on. The agent begins another.
func (r *Relay) breakOff(err error) {
	r.endSession()
	if errors.Is(err, agentlink.ErrBroken) {
		return
	}
	problem := wording.Shorten(fmt.Sprintf("the hub refuses what the agent sends: %v", err), longestMessage)
	if problem != r.presence.problem {
		r.log.Warn("the agent's session is ended", "error", wording.Shorten(err.Error(), longestMessage))
	}
	r.presence.away, r.presence.overdue = true, true
	r.noteProblem(problem)
}

func (r *Relay) endSession() {
	if s := r.session.Swap(nil); s != nil {
		s.end()
		r.publish(agentlink.Reset(s.link.ID))
	}
}

func (r *Relay) dismiss(reason agentlink.Reason) {
	if s := r.session.Load(); s != nil {
		s.link.Send(agentlink.Message{Dismissal: &agentlink.Dismissal{Reason: reason}})
	}
}
