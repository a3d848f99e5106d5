package sandbox

import (
	"context"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

func TestJobsCompleteOnTheSimulatedNode(t *testing.T) {
	box, err := Start(t.Context(), ClusterOptions{Name: "one", Workloads: true})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	jobs := box.Clusters[0].Client.BatchV1().Jobs(metav1.NamespaceDefault)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}}
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "job", Image: "job"}}}
	if _, err := jobs.Create(t.Context(), job, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (done bool, err error) {
		job, err = jobs.Get(ctx, "job", metav1.GetOptions{})
		return job.Status.CompletionTime != nil, err
	}); err != nil {
		t.Errorf("%v: %+v", err, job.Status)
	}
}
