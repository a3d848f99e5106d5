package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The marks of a check's Job. They differ from those of a deployed object, so that no unit takes the Job for its own.
const (
	annotationCluster = "tender.dev/check-cluster"
	annotationUnit    = "tender.dev/check-unit"
	annotationRun     = "tender.dev/check-run"
	annotationCheck   = "validatehealth.projectsveltos.io/check-name"
)

const (
	defaultJobTimeout = 5 * time.Minute
	// deadlineGrace has Tender time out before the cluster does, which deletes the pods and so their logs.
	deadlineGrace = 30 * time.Second
	// jobLife is how long a Job that has ended waits for a worker to read its result.
	jobLife = time.Hour
)

// JobMarks say whose a check's Job is.
type JobMarks struct {
	Cluster api.Key
	// Unit is the profile and the unit that run the check.
	Unit string
	// Run covers all that would make the unit run the Job again.
	Run api.Digest
}

// Job is one run of a jobCheck.
type Job struct {
	JobMarks
	// Object is what is to be created.
	Object  *kube.Object
	Timeout time.Duration

	spec api.Check
}

// NewJob makes a Job ready to be created. It takes over the content, which has passed document.ReadJob.
func NewJob(spec api.Check, content map[string]any, marks JobMarks) *Job {
	j := &Job{JobMarks: marks, Object: &kube.Object{Object: content}, Timeout: defaultJobTimeout, spec: spec}
	if timeout := spec.JobCheck.Timeout; timeout != nil {
		j.Timeout = timeout.Duration
	}
	o := j.Object
	if content["metadata"] == nil {
		content["metadata"] = map[string]any{}
	}
	o.SetNamespace(cmp.Or(o.GetNamespace(), "default"))
	if o.GetName() == "" {
		// The next worker could not find a random name.
		whose := wire.DigestOf([]string{marks.Cluster.String(), marks.Unit, spec.Name})
		o.SetName(fmt.Sprintf("%.53s%.10s", cmp.Or(o.GetGenerateName(), "check-"), whose))
		o.SetGenerateName("")
	}
	apply.Stamp(o, nil, map[string]string{
		annotationCluster: marks.Cluster.String(), annotationUnit: marks.Unit, annotationRun: string(marks.Run), annotationCheck: spec.Name,
	})
	// With these two the cluster itself ends and deletes a Job that no worker comes back for.
	jobSpec := content["spec"].(map[string]any)
	jobSpec["ttlSecondsAfterFinished"] = int64(jobLife.Seconds())
	if jobSpec["activeDeadlineSeconds"] == nil {
		jobSpec["activeDeadlineSeconds"] = int64(math.Ceil((j.Timeout + deadlineGrace).Seconds()))
	}
	return j
}

// JobStep is what to do about the object that has the name of a check's Job.
type JobStep int

// The steps.
const (
	// CreateJob is for a name that is free.
	CreateJob JobStep = iota + 1
	// AwaitJob is for the Job of this very run.
	AwaitJob
	// ReplaceJob is for the Job of a run that nobody waits for.
	ReplaceJob
	// AwaitName is for a Job that will go by itself: it is being deleted, or another check needs it.
	AwaitName
	// LeaveJob is for a Job that no check has made.
	LeaveJob
)

// Next decides on the live Job, which may be nil. atWork reports whether another unit of the cluster may be waiting for its Job.
func (j *Job) Next(live *kube.Object, atWork func(unit string) bool) JobStep {
	if live == nil {
		return CreateJob
	}
	marks := live.GetAnnotations()
	switch unit := marks[annotationUnit]; {
	case live.GetDeletionTimestamp() != nil:
		return AwaitName
	case marks[annotationRun] == "":
		return LeaveJob
	case marks[annotationCluster] != j.Cluster.String(), unit != j.Unit && atWork(unit):
		return AwaitName
	case j.Is(live):
		return AwaitJob
	}
	return ReplaceJob
}

// Is reports whether a live Job, which may be nil, is that of this run.
func (j *Job) Is(live *kube.Object) bool {
	if live == nil {
		return false
	}
	marks := live.GetAnnotations()
	return marks[annotationCluster] == j.Cluster.String() && marks[annotationUnit] == j.Unit && marks[annotationRun] == string(j.Run)
}

// Name is the Job's name in messages. It is written out in the Job's source, and so is no secret.
func (j *Job) Name() redact.Safe {
	return redact.Safe("Job " + j.Object.GetNamespace() + "/" + j.Object.GetName())
}

// ErrJobFailed is in the error of a Job that has run and has not succeeded.
var ErrJobFailed = redact.Errorf("has failed")

// Failed names the check in front of an error, and passes nil on.
func (j *Job) Failed(err error) error { return failed(j.spec, err) }

// jobReasons are those that Kubernetes gives. Any other is a third party's text.
var jobReasons = []string{"BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"}

// JobResult reports whether a live Job has ended, and why it has failed if it has.
func JobResult(live *kube.Object) (ended bool, failure error) {
	if apply.Condition(live, "Complete") != nil {
		return true, nil
	}
	condition := apply.Condition(live, "Failed")
	if condition == nil {
		return false, nil
	}
	reason, _ := condition["reason"].(string)
	failure = redact.Errorf("%s", cmp.Or(reason, "it gives no reason"))
	if slices.Contains(jobReasons, reason) {
		failure = redact.Errorf("%s", redact.Safe(reason))
	}
	if message, _ := condition["message"].(string); message != "" {
		failure = redact.Errorf("%w: %.300s", failure, message)
	}
	return true, failure
}

// ReadsSecret reports whether the Job's pods get a Secret of their cluster, which their logs may then quote.
func (j *Job) ReadsSecret() bool {
	pod, _, _ := unstructured.NestedFieldNoCopy(j.Object.Object, "spec", "template", "spec")
	return namesSecret(pod)
}

// namesSecret finds secret, secretRef, secretKeyRef and their like. Only the kubelet sees imagePullSecrets.
func namesSecret(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if strings.HasPrefix(key, "secret") || namesSecret(field) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, namesSecret)
	}
	return false
}
