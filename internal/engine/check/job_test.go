package check

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

var ourMarks = JobMarks{Cluster: api.Key{Name: "a"}, Unit: "web", Run: "1"}

func newJob(t *testing.T, marks JobMarks, metadata, container string) *Job {
	t.Helper()
	content, err := document.ReadJob(map[string][]byte{"k": []byte("{metadata: " + metadata + ", spec: {template: {spec: {containers: [{" + container + "}]}}}}")})
	if err != nil {
		t.Fatal(err)
	}
	return NewJob(api.Check{Name: "smoke", JobCheck: &api.JobCheck{}}, content, marks)
}

func TestWhatBecomesOfTheJobThatHasTheName(t *testing.T) {
	marked := func(cluster, unit string, run api.Digest) *kube.Object {
		return newJob(t, JobMarks{api.Key{Name: cluster}, unit, run}, "{name: smoke}", "").Object
	}
	leaving := marked("a", "web", "1")
	leaving.SetDeletionTimestamp(new(metav1.Now()))
	job := newJob(t, ourMarks, "{name: smoke}", "")
	for name, c := range map[string]struct {
		live *kube.Object
		want JobStep
	}{
		"none":                    {nil, CreateJob},
		"this run's":              {marked("a", "web", "1"), AwaitJob},
		"an earlier run's":        {marked("a", "web", "0"), ReplaceJob},
		"a unit's that waits":     {marked("a", "busy", "1"), AwaitName},
		"a unit's that has gone":  {marked("a", "gone", "1"), ReplaceJob},
		"a twin's":                {marked("b", "web", "1"), AwaitName},
		"one that is being ended": {leaving, AwaitName},
		"somebody else's":         {&kube.Object{Object: map[string]any{}}, LeaveJob},
	} {
		if got := job.Next(c.live, func(unit string) bool { return unit != "gone" }); got != c.want {
			t.Errorf("%s: got the step %d, want %d", name, got, c.want)
		}
	}
}

func TestAJobWithNoNameGetsOneThatTheNextWorkerFinds(t *testing.T) {
	name := func(unit string, run api.Digest) string {
		return newJob(t, JobMarks{Unit: unit, Run: run}, "{generateName: "+strings.Repeat("a", 60)+"}", "").Object.GetName()
	}
	if got := name("web", "1"); len(got) != 63 || got != name("web", "2") || got == name("db", "1") {
		t.Errorf("the names are %s, %s and %s", got, name("web", "2"), name("db", "1"))
	}
}

func TestTheClusterCollectsAJobThatNobodyComesBackFor(t *testing.T) {
	job := newJob(t, ourMarks, "null", "")
	spec := job.Object.Object["spec"].(map[string]any)
	if spec["activeDeadlineSeconds"] != int64(330) || spec["ttlSecondsAfterFinished"] != int64(3600) || job.Object.GetNamespace() != "default" {
		t.Errorf("the Job is %v", job.Object.Object)
	}
}

func TestReadsSecret(t *testing.T) {
	for container, want := range map[string]bool{
		"env: [{name: a, value: secret}]":                       false,
		"env: [{name: a, valueFrom: {secretKeyRef: {key: k}}}]": true,
		"envFrom: [{secretRef: {name: a}}]":                     true,
	} {
		if got := newJob(t, ourMarks, "{}", container).ReadsSecret(); got != want {
			t.Errorf("%s: got %t", container, got)
		}
	}
}

func TestTheContainerAtFaultIsFound(t *testing.T) {
	const crashed, running = "{name: test, state: {terminated: {exitCode: 2, reason: Error}}}", "{name: proxy, state: {running: {}}}"
	for name, c := range map[string]struct {
		// statuses are those of the pods, from the oldest to the newest.
		statuses []string
		want     string
		pod      int
		log      string
	}{
		"beside a sidecar":   {[]string{"containerStatuses: [" + running + ", " + crashed + "]"}, "container test exited with code 2 (Error)", 0, "test"},
		"the newest failure": {[]string{"containerStatuses: [" + crashed + "]", "containerStatuses: [" + crashed + "]", "containerStatuses: [" + running + "]"}, "code 2", 1, "test"},
		"restarted in place": {[]string{"containerStatuses: [{name: test, state: {waiting: {}}, lastState: {terminated: {exitCode: 1}}}]"}, "code 1", 0, "previous test"},
		"no image":           {[]string{"containerStatuses: [{name: test, state: {waiting: {reason: ImagePullBackOff}}}]"}, "has not started: ImagePullBackOff", 0, ""},
		"a slow init":        {[]string{"initContainerStatuses: [" + running + "], containerStatuses: [{name: test, state: {waiting: {reason: PodInitializing}}}]"}, "still runs", 0, "proxy"},
		"no node":            {[]string{"conditions: [{type: PodScheduled, status: 'False', message: no nodes}]"}, "its pod has not started: no nodes", 0, ""},
	} {
		pods := make([]corev1.Pod, len(c.statuses))
		for i, status := range c.statuses {
			pods[i].Name, pods[i].CreationTimestamp = string(rune('a'+i)), metav1.Unix(int64(i), 0)
			if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pods[i].Status); err != nil {
				t.Fatal(err)
			}
		}
		got, log := findCulprit(pods), ""
		if got.log != nil {
			log = map[bool]string{true: "previous "}[got.log.Previous] + got.log.Container
		}
		if !strings.Contains(got.state.Error(), c.want) || got.pod != string(rune('a'+c.pod)) || log != c.log {
			t.Errorf("%s: got %q of the pod %s, with the log %q", name, got.state, got.pod, log)
		}
	}
}

func TestLogTailKeepsTheEndAsPlainText(t *testing.T) {
	got := logTail(strings.Repeat("é", logBytes) + "\n\x1b[31mfailed\r\n")
	if !strings.HasPrefix(got, "...") || !strings.HasSuffix(got, "é\n[31mfailed") || len(got) > logBytes+3 {
		t.Errorf("got %q", got)
	}
}
