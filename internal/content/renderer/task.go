package renderer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

const (
	// answerPatience is how long a job keeps a slot that others want while it waits for an answer.
	answerPatience = 250 * time.Millisecond
	// failureLife is how long an input that has passed a limit is not run again.
	failureLife = time.Minute
)

// errAgain says that the job has lost its child, and must queue once more.
var errAgain = errors.New("the job starts again")

// task is the parent's side of one job. That may take several attempts, each in one child.
type task struct {
	Renderer
	Job
	request request
	ticket  *ticket
	// spent is the time of the attempts so far.
	spent time.Duration
	// answers are kept from one attempt to the next. pending gets the result of a lookup that is still under way.
	answers     map[string][]byte
	answerBytes int
	pending     chan error
}

type pastFailure struct {
	err  *Error
	when time.Time
}

func (t *task) run(ctx context.Context) ([]byte, error) {
	t.request.Digest, t.request.Limits = t.Digest, t.Pool.limits
	body, err := encoding.Marshal(t.request)
	if err != nil {
		return nil, err
	}
	t.ticket = &ticket{code: code{t.Owner, t.request.Program, cmp.Or(t.Digest, t.File)}, wake: make(chan struct{}, 1)}
	for {
		if err := t.failedBefore(body); err != nil {
			return nil, err
		}
		if err := t.Pool.await(ctx, t.ticket, t.delayed); err != nil {
			return nil, err
		}
		result, err := t.useSlot(ctx, body)
		if !errors.Is(err, errAgain) {
			return result, err
		}
	}
}

func (t *task) delayed() {
	if t.Delayed != nil {
		t.Delayed()
		t.Delayed = nil
	}
}

func (t *task) failedBefore(body []byte) error {
	if t.Pool.failures.Len() == 0 {
		return nil
	}
	key := sha256.Sum256(body)
	found, _ := t.Pool.failures.Get(key)
	past, failed := found.(pastFailure)
	if failed && time.Since(past.when) < failureLife {
		return t.exceeded("%s", past.err.Limit)
	}
	t.Pool.failures.Remove(key)
	return nil
}

// useSlot makes one attempt, and gives the slot back.
func (t *task) useSlot(ctx context.Context, body []byte) (result []byte, err error) {
	began, wait := time.Now(), t.Pool.limits.Wait
	attempt, cancel := context.WithTimeout(ctx, wait-t.spent)
	defer cancel()
	// Another cluster's job may have failed while this one waited.
	if err = t.failedBefore(body); err == nil {
		result, err = t.attempt(attempt, body)
	}
	t.Pool.leave(t.ticket)
	if t.pending != nil {
		err = cmp.Or(<-t.pending, err)
		t.pending = nil
	}
	t.spent += time.Since(began)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && attempt.Err() != nil:
		late := t.exceeded("did not finish within the limit of %s, with its lookups", wait)
		late.Lasting = false
		return nil, late
	}
	return result, err
}

// attempt runs the job in one child. Only a child that has finished a light job is used again.
func (t *task) attempt(ctx context.Context, body []byte) ([]byte, error) {
	child, err := t.Pool.take()
	if err != nil {
		return nil, err
	}
	stopKill := context.AfterFunc(ctx, child.kill)
	child.send(frame{kindJob, body})
	last, measured, err := t.serveChild(ctx, child)
	finished := last.kind == kindResult || last.kind == kindFailure
	if stopKill() && finished && measured == light {
		t.Pool.keep(child)
	} else {
		child.end()
	}
	switch {
	case err != nil:
		return nil, err
	case finished:
		t.Pool.weigh(t.ticket, measured)
		return t.outcome(last)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	t.Pool.weigh(t.ticket, broken)
	passed := t.limitPassed(last, child)
	if passed == nil {
		return nil, DeathError{t.Stage, child.cmd.ProcessState}
	}
	if len(t.answers) == 0 {
		t.Pool.failures.Add(sha256.Sum256(body), pastFailure{passed, time.Now()})
	}
	return nil, passed
}

// serveChild serves a child until the job is over. The last frame is empty if the child has died without sending one.
func (t *task) serveChild(ctx context.Context, child *process) (last frame, measured weight, err error) {
	for f := range child.frames {
		switch f.kind {
		case kindWantsContent:
			child.send(frame{kindAnswer, t.Content})
		case kindQuestion:
			if err := t.awaitAnswer(ctx, string(f.body)); err != nil {
				return frame{}, measured, err
			}
			child.send(frame{kindAnswer, t.answers[string(f.body)]})
		case kindOutgrown:
			measured = heavy
			goesOn, suspect := t.Pool.outgrow(t.ticket)
			if suspect {
				t.delayed()
			}
			if !goesOn {
				return frame{}, measured, errAgain
			}
		default:
			return f, measured, nil
		}
	}
	return frame{}, measured, nil
}

// awaitAnswer keeps slow clusters from filling the pool: a job that waits gives its slot up, and starts again once it has the answer.
func (t *task) awaitAnswer(ctx context.Context, question string) error {
	if _, known := t.answers[question]; known {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- t.fetchAnswer(ctx, question) }()
	patience := time.NewTicker(answerPatience)
	defer patience.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-patience.C:
			if t.Pool.contested(t.ticket) {
				t.pending = done
				return errAgain
			}
		}
	}
}

func (t *task) fetchAnswer(ctx context.Context, question string) error {
	answer, err := t.Answer(ctx, question)
	if err != nil {
		return err
	}
	t.answers[question] = answer
	t.answerBytes += len(question) + len(answer)
	if limit := t.Pool.limits.Answers; t.answerBytes > limit {
		tooMuch := t.exceeded("looked up more than the limit of %d MiB", limit>>20)
		tooMuch.Lasting = false // The cluster may come to hold less.
		return tooMuch
	}
	return nil
}

func (t *task) outcome(last frame) ([]byte, error) {
	if last.kind == kindResult {
		return last.body, nil
	}
	failure := &Error{}
	if err := decoding.Unmarshal(last.body, failure); err != nil {
		return nil, err
	}
	if failure.Stage == "" {
		failure.Stage, failure.File = t.Stage, t.File
	}
	return nil, failure
}

// limitPassed returns nil if the child has ended for another reason.
func (t *task) limitPassed(last frame, child *process) *Error {
	limits := t.Pool.limits
	switch {
	case last.kind == kindOverTime:
		return t.exceeded("used more than the limit of %s of processor time", limits.Heavy.Time)
	case last.kind == kindOverOutput:
		return t.exceeded("made more than the limit of %d MiB of output", limits.Output>>20)
	case last.kind == kindOverMemory, child.stderr.memory:
		return t.exceeded("used more than the limit of %d MiB of memory", limits.Heavy.Memory>>20)
	case child.stderr.stack:
		return t.exceeded("used more than the limit of %d MiB of memory for nested calls; a value may hold itself, or a template call itself", limits.Stack>>20)
	}
	return nil
}

func (t *task) exceeded(format string, args ...any) *Error {
	return &Error{Stage: t.Stage, File: t.File, Limit: fmt.Sprintf(format, args...), Lasting: true}
}
