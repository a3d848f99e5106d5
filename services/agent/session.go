package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/telemetry"
)

const (
	// welcomeTime is how long a hello is waited for. A new relay calls its agent, so it need not be short.
	welcomeTime = 10 * time.Second
	// pingsInSilence is how many pings may be lost or late before the hub counts the agent as away.
	pingsInSilence = 4
)

var errDismissed = errors.New("the agent is dismissed")

// session is the link to a relay that has welcomed the agent.
type session struct {
	term      *term
	end       context.CancelCauseFunc
	link      *agentlink.Link
	questions *agentlink.Questions
	clock     hubClock
	// background has the goroutines that send and that answer.
	background sync.WaitGroup
	downloads  downloads

	// sending guards sent, which is what the relay has.
	sending sync.Mutex
	sent    sent
}

type sent struct {
	recorded
	lacks   []string
	problem string
}

// keepSessions has one session after another, until ctx ends or the agent is dismissed.
func (t *term) keepSessions(ctx context.Context) {
	for failures := 0; ctx.Err() == nil && !t.isDismissed.Load(); failures++ {
		began := time.Now()
		if err := t.lease.Permit(ctx); err != nil {
			// Another agent may have the Lease by now, and must keep the hub too.
			t.line.open(agentlink.Message{Knock: &agentlink.Knock{Problem: describe(err)}})
		} else if err := t.converse(ctx); err != nil {
			t.Log.Debug("the agent has no session", "error", err)
		}
		if time.Since(began) >= welcomeTime {
			failures = 0
		}
		t.line.pause(ctx, min(clock.Backoff(failures+1, 20*time.Millisecond), knockEvery))
	}
}

func (t *term) endSession(why error) {
	if s := t.session.Load(); s != nil {
		s.end(why)
	}
}

func (t *term) hello() *agentlink.Hello {
	hello := &agentlink.Hello{Protocol: agentlink.Protocol, Version: t.Version, LeaseScope: t.LeaseScope, Process: t.candidate.Process, Server: t.server}
	if report := t.record.current().Report; report != nil {
		hello.Incarnation, hello.Plan = report.Incarnation, report.Plan
		hello.Server = cmp.Or(hello.Server, report.Connection.Identity)
	}
	return hello
}

// converse has one session, and returns why it has ended.
func (t *term) converse(termCtx context.Context) error {
	asked := time.Now()
	link := t.line.open(agentlink.Message{Hello: t.hello()})
	messages, err := t.line.receive(termCtx, link, welcomeTime)
	if err != nil {
		return err
	}
	welcome := messages[0].Welcome
	if dismissal := messages[0].Dismissal; dismissal != nil {
		t.dismiss(dismissal.Reason)
		return errDismissed
	}
	if welcome == nil || welcome.Silence <= 0 {
		return agentlink.ErrBroken
	}

	ctx, end := context.WithCancelCause(termCtx)
	s := &session{term: t, end: end, link: link, questions: agentlink.NewQuestions(link, ctx.Done()), clock: hubClock{welcome.Now, asked, time.Now()}}
	s.downloads.start()
	s.background.Go(func() {
		for clock.Sleep(ctx, welcome.Silence/pingsInSilence) == nil {
			link.Ping()
		}
	})
	err = s.begin(ctx, welcome)
	for messages = messages[1:]; err == nil; {
		if err = s.takeAll(ctx, messages); err == nil {
			messages, err = t.line.receive(ctx, link, welcome.Silence)
		}
	}
	t.session.Store(nil)
	t.spans.sendTo(nil, welcome.Tracing)
	end(err)
	s.background.Wait()
	_ = s.downloads.stores.Wait() // What is not stored is wanted again.
	if termCtx.Err() == nil && !t.isDismissed.Load() && !t.runner.isClosing() {
		t.runner.doubt()
		t.Log.Warn("the link to the hub is down", "error", err)
		t.runner.resume(termCtx)
	}
	return err
}

func (t *term) dismiss(reason agentlink.Reason) {
	if !t.isDismissed.Swap(true) {
		t.dismissed <- cmp.Or(reason, agentlink.Pushed)
	}
}

func (s *session) begin(ctx context.Context, welcome *agentlink.Welcome) error {
	t := s.term
	if whole := welcome.Record; whole != nil {
		if whole.Report == nil {
			return agentlink.ErrBroken
		}
		whole.Retime(shiftedBy(-s.clock.lead(time.Now())))
		with, err := recordOf(whole, time.Now())
		if err == nil {
			err = t.runner.replaceRecord(ctx, with)
		}
		if err != nil {
			return err
		}
	}
	t.Log.Info("the agent is connected to the hub")
	t.session.Store(s)
	t.spans.sendTo(s, welcome.Tracing)
	s.sendUpdate()
	s.background.Go(func() {
		// Changes that come while the link is full share one update.
		for s.link.Wait(ctx, 0) == nil {
			select {
			case <-t.status.changed:
				s.sendUpdate()
			case <-ctx.Done():
			}
		}
	})
	return nil
}

func (s *session) takeAll(ctx context.Context, messages []*agentlink.Message) (err error) {
	for _, m := range messages {
		switch {
		case m.Offer != nil:
			err = s.takeOffer(ctx, m.Offer)
		case m.Blob != nil:
			err = s.takeBlob(ctx, m.Blob.For, m.Body)
		case m.Question != nil:
			s.takeQuestion(ctx, m.Question)
		case m.Answer != nil:
			s.questions.Take(m.Answer)
		case m.Dismissal != nil:
			s.term.dismiss(m.Dismissal.Reason) // The session goes on, for the last update.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendUpdate sends what is on disk and the relay does not have.
func (s *session) sendUpdate() {
	s.sending.Lock()
	defer s.sending.Unlock()
	last, next := s.sent, sent{recorded: s.term.record.current()}
	if next.Report == nil {
		return
	}
	next.lacks, next.problem = s.term.status.get()
	update := &agentlink.Update{Whole: last.Report == nil || last.snapshots != next.snapshots}
	first := len(last.Segments)
	if update.Whole {
		first = 0
	}
	var err error
	if update.Entries, err = next.entriesFrom(first); err != nil {
		s.end(err)
		return
	}
	if update.Whole || next.Report != last.Report || next.problem != last.problem || !slices.Equal(next.lacks, last.lacks) {
		update.Report, update.Lacks, update.Problem = next.Report, next.lacks, next.problem
	}
	if update.Report == nil && len(update.Entries) == 0 {
		return
	}
	update.Trace = telemetry.Traceparent(telemetry.Continue(context.Background(), next.trace))
	update.Retime(shiftedBy(s.clock.lead(time.Now())))
	s.link.Send(agentlink.Message{Update: update})
	s.sent = next
}
