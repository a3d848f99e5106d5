package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// jobCleanupTime is how long a cancelled attempt may take to delete its Job.
const jobCleanupTime = 10 * time.Second

// jobRunner sees the Job of one check through.
//
// The Job's marks let the next attempt take it up after a kill. Its success is on disk before it is deleted, so that
// attempt finds either the Job or the record of it.
type jobRunner struct {
	*task
	job *check.Job
}

// runJob runs a jobCheck, which is at a position of the named list.
func (t *task) runJob(ctx context.Context, spec api.Check, list string, position int) error {
	u, ref := t.unit, spec.JobCheck.JobRef
	pinned := u.Revision.CheckJob(ref)
	if pinned == nil {
		return fault.Lasting(redact.Errorf("check %q has no Job, since %s %s could not be read; apply the profile again with it",
			redact.Safe(spec.Name), ref.Kind, redact.Safe(ref.Name)))
	}
	content, err := u.content.store.CheckJob(ctx, u.Revision, pinned)
	if err != nil {
		return err
	}
	run := wire.DigestOf(struct {
		Inputs   wire.Inputs
		Job      api.Digest
		List     string
		Position int
	}{u.Inputs, pinned.Blob, list, position})
	job := check.NewJob(spec, content, check.JobMarks{Cluster: u.cluster, Unit: schedule.JobOwner(u.Key), Run: run})
	fromSecret := pinned.Source.Kind == api.KindSecret
	if fromSecret {
		apply.Stamp(job.Object, nil, map[string]string{apply.MarkConfidential: "true"})
	}
	u.secrets.Deployed = u.secrets.Deployed || fromSecret || job.ReadsSecret()
	return job.Failed(jobRunner{t, job}.run(ctx))
}

func (r jobRunner) run(ctx context.Context) error {
	defer r.dropIfUnwanted(ctx)
	if err := r.attempt.awaitJob(fmt.Sprintf("waits for %s", r.job.Name())); err != nil {
		return err
	}
	if !slices.Contains(r.attempt.outcome().PassedJobs, r.job.Run) {
		live, err := r.start(ctx)
		if err != nil {
			return err
		}
		failure, err := r.await(ctx, live)
		if err != nil {
			return err
		}
		if failure != nil {
			if err := r.delete(ctx, r.job.Is); err != nil {
				return redact.Errorf("%w\nand then: %w", failure, err)
			}
			return failure
		}
	}
	if err := r.attempt.jobPassed(ctx, r.job.Run); err != nil {
		return err
	}
	return r.delete(ctx, r.job.Is)
}

// start returns the live Job of this run, which an earlier attempt may have created.
func (r jobRunner) start(ctx context.Context) (*kube.Object, error) {
	client, job := r.unit.client, r.job
	limited, cancel := context.WithTimeout(ctx, job.Timeout)
	defer cancel()
	next := func(live *kube.Object) check.JobStep { return job.Next(live, r.attempt.isAtWork) }
	for limited.Err() == nil {
		live, err := client.Live(ctx, apply.Owned(job.Object))
		if err != nil {
			return nil, redact.Errorf("read %s: %w", job.Name(), err)
		}
		switch next(live) {
		case check.AwaitJob:
			return live, nil
		case check.LeaveJob:
			return nil, redact.Errorf("%s exists already and is not a check's, so it is left alone; delete it, or give the check's Job another name", job.Name())
		case check.CreateJob:
			created, err := r.create(ctx)
			if !apierrors.IsAlreadyExists(err) {
				return created, err
			}
		case check.ReplaceJob:
			err = r.delete(ctx, func(live *kube.Object) bool { return next(live) == check.ReplaceJob })
		case check.AwaitName:
			err = client.UntilOne(limited, live, func(live *kube.Object) bool { return next(live) != check.AwaitName })
		}
		if err != nil && limited.Err() == nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, redact.Errorf("the name of %s is still taken after %s, by another check's Job or by one that is being deleted", job.Name(), job.Timeout)
}

func (r jobRunner) create(ctx context.Context) (created *kube.Object, err error) {
	jobs, err := r.unit.client.For(ctx, r.job.Object)
	if err != nil {
		return nil, err
	}
	// A ResourceQuota that is updated at the same time answers with a conflict.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		created, err = jobs.Create(ctx, r.job.Object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err
	})
	if err != nil {
		return nil, redact.Errorf("create %s: %w", r.job.Name(), err)
	}
	return created, nil
}

// await returns the Job's failure, which is nil for a success. err says that the Job could not be followed to its end.
func (r jobRunner) await(ctx context.Context, job *kube.Object) (failure, err error) {
	limited, cancel := context.WithTimeout(ctx, r.job.Timeout)
	defer cancel()
	err = r.unit.client.UntilOne(limited, job, func(live *kube.Object) (ended bool) {
		if live == nil || live.GetUID() != job.GetUID() {
			failure = redact.Errorf("it was deleted before it had ended")
			return true
		}
		ended, failure = check.JobResult(live)
		return ended
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && limited.Err() == nil:
		return nil, redact.Errorf("watch %s: %w", r.job.Name(), err)
	case err != nil:
		failure = redact.Errorf("it has not ended within %s", r.job.Timeout)
	case failure == nil:
		return nil, nil
	}
	failure = redact.Errorf("%s %w: %w", r.job.Name(), check.ErrJobFailed, failure)
	return check.ExplainJob(ctx, r.unit.client.Core(), job, failure), nil
}

// dropIfUnwanted deletes the Job of a cancelled attempt, unless a later attempt will take it up.
func (r jobRunner) dropIfUnwanted(ctx context.Context) {
	if ctx.Err() == nil || r.attempt.willResume() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), jobCleanupTime)
	defer cancel()
	_ = r.delete(ctx, r.job.Is) // The cluster collects the Job if this fails: see check.NewJob.
}

// delete deletes the Job that has the name, with its pods, if it is ours.
func (r jobRunner) delete(ctx context.Context, ours func(live *kube.Object) bool) error {
	client, candidate := r.unit.client, ledger.Candidate{OwnedObject: apply.Owned(r.job.Object)}
	// The status of a Job that runs may change between the read and the deletion.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Live(ctx, candidate.OwnedObject)
		if err != nil {
			return err
		}
		candidate.Live = apply.StateOf(live)
		candidate.Live.Ours = ours(live)
		decided := ledger.Decide(ledger.Removal{Permissions: r.attempt.permissions(), Purpose: ledger.Hook, Candidates: []ledger.Candidate{candidate}}).Steps[0]
		if decided.Action != ledger.Delete {
			return nil
		}
		return apply.Delete(ctx, client, decided, live, metav1.DeletePropagationBackground)
	})
	if err != nil {
		return redact.Errorf("delete %s: %w", r.job.Name(), err)
	}
	return nil
}

// awaitJob is wait for the Job of a check.
func (a *attempt) awaitJob(message string) error {
	a.ticket.Release()
	a.lock()
	defer a.unlock()
	a.cluster.State.Wake()
	return a.scheduled.AwaitJob(message)
}

// jobPassed returns once the Job's success is on disk.
func (a *attempt) jobPassed(ctx context.Context, run api.Digest) error {
	a.lock()
	err := a.scheduled.JobPassed(run)
	a.unlock()
	if err != nil {
		return err
	}
	return a.sync(ctx)
}

func (a *attempt) willResume() bool {
	a.lock()
	defer a.unlock()
	return a.scheduled.WillResume()
}

func (a *attempt) isAtWork(unit string) bool {
	a.lock()
	defer a.unlock()
	return a.scheduled.IsAtWork(unit)
}
