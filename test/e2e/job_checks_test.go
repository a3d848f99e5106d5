package e2e

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// jobChecks is a list of checks, each of which runs the Job in the ConfigMap of its name.
func jobChecks(list string, feature api.Feature, names ...string) string {
	var checks []string
	for _, name := range names {
		checks = append(checks, fmt.Sprintf("{name: %s, featureID: %s, jobCheck: {jobRef: {kind: ConfigMap, namespace: '', name: %[1]s}}}", name, feature))
	}
	return list + ": [" + strings.Join(checks, ", ") + "]"
}

func jobSource(name string) string { return source(name, job(name)) }

// awaitJob returns a Job that has not ended.
func (c *cluster) awaitJob(name string) (found *batchv1.Job) {
	c.f.t.Helper()
	c.f.eventually(func() (err error) {
		if found, err = c.Client.BatchV1().Jobs(c.f.ns).Get(c.f.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		return unless(len(found.Status.Conditions) == 0, "the Job %s has ended", name)
	})
	return found
}

// endJob does what the controller of Jobs would, on a plane that has none. An empty reason is for a success.
func (c *cluster) endJob(name, reason string) {
	c.f.t.Helper()
	found, now := c.awaitJob(name), metav1.Now()
	found.Status.StartTime = &now
	types := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if reason == "" {
		types, found.Status.CompletionTime = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}, &now
	}
	for _, each := range types {
		found.Status.Conditions = append(found.Status.Conditions, batchv1.JobCondition{Type: each, Status: corev1.ConditionTrue, Reason: reason})
	}
	_, err := c.Client.BatchV1().Jobs(c.f.ns).UpdateStatus(c.f.t.Context(), found, metav1.UpdateOptions{})
	c.f.must(err)
}

// podLogs answers requests for the logs of pods, by their names. The sandbox's API servers can reach no kubelet.
type podLogs map[string]string

func (logs podLogs) answer(w http.ResponseWriter, r *http.Request) bool {
	pod, isLog := strings.CutSuffix(r.URL.Path, "/log")
	if isLog {
		fmt.Fprintln(w, logs[path.Base(pod)])
	}
	return isLog
}

// crashPod gives a Job a pod of the same name that has exited with 3.
func (c *cluster) crashPod(name string) {
	c.f.t.Helper()
	ctx, core, owner := c.f.t.Context(), c.Client.CoreV1(), c.awaitJob(name)
	c.create("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: $NS, name: default}}")
	pod := &corev1.Pod{ObjectMeta: owner.Spec.Template.ObjectMeta, Spec: owner.Spec.Template.Spec}
	pod.Name = name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod, err := core.Pods(c.f.ns).Create(ctx, pod, metav1.CreateOptions{})
	c.f.must(err)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "job", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Reason: "Error"}}}}
	_, err = core.Pods(c.f.ns).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	c.f.must(err)
}

// jobsMade counts the Jobs that Tender has created.
func (c *cluster) jobsMade() int { return len(c.writes().On("jobs").Verbs("create").Succeeded()) }

func (c *cluster) wantNoJobs() {
	c.f.t.Helper()
	equal(c.f, "the Jobs that are left", c.kubectl("", "get", "jobs", "-o", "name"), "")
}

func TestJobChecksRunInAllFourLists(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	c.create()
	web := func(mode string) string {
		return addon("web", "1", everywhere, "syncMode: "+mode,
			jobChecks("preDeployChecks", api.FeatureResources, "before"), jobChecks("validateHealths", api.FeatureResources, "healthy"),
			jobChecks("preDeleteChecks", api.FeatureResources, "may-go"), jobChecks("postDeleteChecks", api.FeatureResources, "gone"))
	}
	jobs := join(jobSource("before"), jobSource("healthy"), jobSource("may-go"))
	f.mentions(f.try(join(jobs, web("Continuous")), "plan", "-f", "-").String(), "postDeleteChecks", "ConfigMap default/gone does not exist")
	f.apply(jobs, web("DryRun"))
	c.awaitUnit("web", "validateHealths", api.StatePending, "DryRun")
	c.awaitUnit("web", "postDeleteChecks", api.StateFailed, "ConfigMap default/gone does not exist")
	equal(f, "Jobs of a dry run", c.jobsMade(), 0)

	f.deploy(jobSource("gone"), web("Continuous"))
	// The Jobs of the removal are pinned, so their sources can go with the profile.
	f.pipe(join(jobs, jobSource("gone"), web("Continuous")), "delete", "-f", "-", "--yes")
	f.wait()
	var order []string
	for _, r := range c.writes().Succeeded().In(f.ns) {
		order = append(order, r.Name)
	}
	equal(f, "writes", strings.Join(order, " "), "before before web healthy healthy may-go may-go web gone gone")
	c.wantNoJobs()
}

func TestFailedJobShowsItsLogAndIsTriedAgain(t *testing.T) {
	f := newFleet(t)
	c := f.addClusterBehind("a", bare, podLogs{"smoke": "GET /healthz: 503", "hidden": "the password is hunter2"}.answer)
	c.create()
	f.apply(jobSource("smoke"), addon("web", "1", everywhere, jobChecks("validateHealths", api.FeatureResources, "smoke")))
	c.awaitUnit("web", "validateHealths", api.StateProvisioning, "waits for Job "+f.ns+"/smoke")
	c.crashPod("smoke")
	c.endJob("smoke", "BackoffLimitExceeded")
	awaitAttempts := func(want int, message ...string) {
		t.Helper()
		c.awaitSummary("web", func(s summary) error {
			u := s.unit("validateHealths")
			if u.Attempts != want {
				return fmt.Errorf("%d attempts", u.Attempts)
			}
			return missing(u.Message, message...)
		})
	}
	awaitAttempts(1, "health check 'smoke' for feature Resources failed", "BackoffLimitExceeded", "exited with code 3", "GET /healthz: 503")
	c.endJob("smoke", "DeadlineExceeded")
	awaitAttempts(2, "DeadlineExceeded", "no pod")
	c.endJob("smoke", "")
	f.wait()
	equal(f, "Jobs", c.jobsMade(), 3)

	const check = "validateHealths: [{name: smoke, featureID: Resources, jobCheck: {%s}}]"
	f.apply(secretSource("hidden", job("hidden")), addon("web", "1", everywhere, fmt.Sprintf(check, "jobRef: {kind: Secret, name: hidden}")))
	c.crashPod("hidden")
	c.endJob("hidden", "BackoffLimitExceeded")
	awaitAttempts(1, "BackoffLimitExceeded", "exited with code 3", "***")
	f.omits(f.run("explain", "web", "a")+f.run("get", "clustersummaries", "-o", "yaml"), "hunter2")
	f.mentions(f.run("explain", "web", "a", "--reveal"), "the password is hunter2")

	f.apply(addon("web", "1", everywhere, fmt.Sprintf(check, "jobRef: {kind: ConfigMap, name: smoke}, timeout: 200ms")))
	c.awaitSummary("web", func(s summary) error { return missing(s.unit("validateHealths").Message, "has not ended within 200ms") })
	f.withdraw("web")
	c.wantNoJobs()
	f.server.Kill()
}

func TestJobsRunOnceThroughKillsAndGoWithTheirCheck(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create()
	web := func(value string, jobs ...string) string {
		return addon("web", value, everywhere, jobChecks("validateHealths", api.FeatureResources, jobs...))
	}
	f.apply(jobSource("first"), jobSource("second"), web("1", "first", "second"))
	c.awaitJob("first")
	f.restart()
	c.endJob("first", "")
	c.awaitJob("second")
	f.restart()
	c.endJob("second", "")
	f.wait()
	equal(f, "Jobs", c.jobsMade(), 2)
	c.wantNoJobs()

	// An edit in mid-run replaces the Job, whose result would be that of the version before.
	f.apply(web("2", "first"))
	outdated := c.awaitJob("first").UID
	f.apply(web("3", "first"))
	f.eventually(func() error { return unless(c.awaitJob("first").UID != outdated, "the Job is the same") })
	f.deploy(addon("web", "3", everywhere))
	c.awaitGone("job", "first")
}

func TestJobCheckLeavesOthersJobsAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(job("smoke"))
	began, checks := time.Now(), jobChecks("validateHealths", api.FeatureResources, "smoke")
	f.apply(jobSource("smoke"), addon("web", "1", everywhere, checks))
	c.awaitUnit("web", "validateHealths", api.StateFailed, "Job "+f.ns+"/smoke exists already")
	f.withdraw("web")
	equal(f, "writes to Jobs", len(c.writes().On("jobs").Since(began)), 0)

	// Two checks take turns at one name.
	c.kubectl("", "delete", "job", "smoke")
	f.apply(addon("web", "1", everywhere, checks), addon("db", "1", everywhere, checks))
	c.awaitUnit("web", "validateHealths", api.StateProvisioning, "waits for Job")
	c.awaitUnit("db", "validateHealths", api.StateProvisioning, "waits for Job")
	c.endJob("smoke", "")
	c.endJob("smoke", "")
	f.wait()
	equal(f, "Jobs", c.jobsMade(), 2)
}

func TestJobGatesTheUninstallOfADroppedRelease(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(releases ...release) string {
		return profile("web", everywhere, helmCharts(releases...), jobChecks("preDeleteChecks", api.FeatureHelm, "may-go"))
	}
	f.deploy(jobSource("may-go"), web(release{name: "web"}, release{name: "second"}))
	f.apply(web(release{name: "web"}))
	c.awaitJob("may-go")
	equal(f, "a dropped release while its Job runs", c.history("second"), history{1: "deployed"})
	c.endJob("may-go", "")
	f.wait()
	equal(f, "a dropped release", c.history("second"), history{})
	c.wantNoJobs()
}

func checksComeThroughTheBridge(f *fleet, h *hub) {
	c := h.register("a", bare, clusterCheck("readinessChecks", "network"))
	c.create()
	h.apply(addon("web", "1", everywhere, jobChecks("validateHealths", api.FeatureResources, "smoke")))
	h.startBridge()
	h.awaitText("get sveltoscluster a -o yaml", "cluster check network failed", api.ReasonCheckFailed)
	c.create(signal("network", "green"))
	h.awaitUnit("web-sveltos-a", "validateHealths", api.StateFailed, "ConfigMap default/smoke does not exist")
	h.apply(jobSource("smoke"))
	c.endJob("smoke", "")
	h.awaitUnit("web-sveltos-a", "validateHealths", api.StateProvisioned)
	equal(f, "Jobs", c.jobsMade(), 1)
}
