package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

const (
	logLines = 10
	// logBytes leaves room for the rest in a unit's message.
	logBytes = 1000
	// logReadBytes bounds what is read. The server cuts off the end, which matters most, so it is generous.
	logReadBytes = 1 << 20
	logTimeout   = 10 * time.Second
)

// ExplainJob adds to a Job's failure what its pods tell: the state of the container at fault, and its last log lines.
func ExplainJob(ctx context.Context, cluster corev1client.PodsGetter, job *kube.Object, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	selector, _, _ := unstructured.NestedStringMap(job.Object, "spec", "selector", "matchLabels")
	pods := cluster.Pods(job.GetNamespace())
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: labels.Set(selector).String()})
	if err != nil {
		return redact.Errorf("%w; its pods cannot be listed: %w", failure, err)
	}
	c := findCulprit(slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, job) }))
	if c.state == nil {
		return redact.Errorf("%w; it has no pod to read a log from", failure)
	}
	failure = redact.Errorf("%w; %w", failure, c.state)
	if c.log == nil {
		return failure
	}
	c.log.TailLines, c.log.LimitBytes = new(int64(logLines)), new(int64(logReadBytes))
	result := pods.GetLogs(c.pod, c.log).Do(ctx)
	if err := result.Error(); err != nil {
		return redact.Errorf("%w; its log cannot be read: %w", failure, err)
	}
	log, _ := result.Raw() // The error is the one above.
	if lines := logTail(string(log)); lines != "" {
		return redact.Errorf("%w; its last log lines:\n%s", failure, lines)
	}
	return redact.Errorf("%w; its log is empty", failure)
}

// culprit is the container that says most about a failure. The zero value is none.
type culprit struct {
	blame blame
	pod   string
	state error
	// log is nil if the container has never run.
	log *corev1.PodLogOptions
}

// blame ranks culprits, from the least likely cause of a failure to the most.
type blame int

const (
	blameDone blame = iota + 1
	blameUnstarted
	blameRunning
	blameStuck
	blameCrashed
)

// findCulprit prefers the newest pod, and within it the first container.
func findCulprit(pods []corev1.Pod) (found culprit) {
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for i := range pods {
		pod := &pods[i]
		var candidates []culprit
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			candidates = append(candidates, judgeContainer(status))
		}
		if len(candidates) == 0 {
			candidates = []culprit{{blame: blameUnstarted, state: redact.Errorf("its pod has not started: %.300s", whyUnstarted(pod))}}
		}
		for _, c := range candidates {
			if c.blame > found.blame {
				c.pod = pod.Name
				found = c
			}
		}
	}
	return found
}

func judgeContainer(status corev1.ContainerStatus) culprit {
	name, now, before := status.Name, status.State, status.LastTerminationState.Terminated
	log := &corev1.PodLogOptions{Container: name}
	exited := func(ended *corev1.ContainerStateTerminated) error {
		return redact.Errorf("container %s exited with code %d (%s)", name, int(ended.ExitCode), cmp.Or(ended.Reason, "no reason"))
	}
	switch {
	case now.Terminated != nil && now.Terminated.ExitCode == 0:
		return culprit{blame: blameDone, state: exited(now.Terminated), log: log}
	case now.Terminated != nil:
		return culprit{blame: blameCrashed, state: exited(now.Terminated), log: log}
	case before != nil && before.ExitCode != 0:
		log.Previous = true
		return culprit{blame: blameCrashed, state: exited(before), log: log}
	case now.Waiting == nil:
		return culprit{blame: blameRunning, state: redact.Errorf("container %s still runs", name), log: log}
	}
	why := strings.TrimSuffix(now.Waiting.Reason+": "+now.Waiting.Message, ": ")
	c := culprit{blame: blameStuck, state: redact.Errorf("container %s has not started: %.300s", name, why)}
	if now.Waiting.Reason == "PodInitializing" {
		c.blame = blameUnstarted // It only waits for an init container.
	}
	return c
}

func whyUnstarted(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" {
			return condition.Message
		}
	}
	return cmp.Or(pod.Status.Message, "it is "+string(pod.Status.Phase))
}

// logTail keeps the end of a log, as valid text that cannot steer a terminal.
func logTail(log string) string {
	log = strings.TrimSpace(log)
	if len(log) > logBytes {
		log = "..." + log[len(log)-logBytes:]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.ToValidUTF8(log, "?"))
}
