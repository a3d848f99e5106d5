package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
	traceparent = "00-" + callerTrace + "-" + callerSpan + "-01"
)

// traceTo has all that the fleet runs from now on send its spans to a new collector.
func (f *fleet) traceTo(over sandbox.Protocol, variables ...string) *sandbox.Collector {
	f.t.Helper()
	collector, err := sandbox.NewCollector()
	f.must(err)
	f.t.Cleanup(collector.Close)
	f.tender.Env = append(collector.Variables(over), variables...)
	return collector
}

// stopAll ends the processes as an operator would, the last first, and so has their spans sent.
func (f *fleet) stopAll() {
	f.t.Helper()
	for _, server := range slices.Backward(f.servers) {
		f.must(server.Stop())
	}
}

func (f *fleet) wantPaths(spans sandbox.Spans, want ...string) {
	f.t.Helper()
	for _, path := range want {
		if !slices.Contains(spans.Paths(), path) {
			f.t.Fatalf("want %s in:\n%s", path, spans)
		}
	}
}

func distinct(spans sandbox.Spans, of func(sandbox.Span) string) (values []string) {
	for _, s := range spans {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func serviceOf(s sandbox.Span) string { return s.Service }

func TestApplyIsOneTraceAcrossProcesses(t *testing.T) {
	for _, over := range []sandbox.Protocol{sandbox.OTLPOverHTTP, sandbox.OTLPOverGRPC} {
		t.Run(string(over), func(t *testing.T) {
			f := newStoppedFleet(t, "--services=")
			// No batch is due during the test, so each span that arrives was sent at an exit.
			collector := f.traceTo(over, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=test")
			f.start()
			f.serve("status")
			f.serve("planner")
			deployer := f.serve("deployer", fastProbes)
			c := f.addCluster("a", bare)
			f.wait()
			f.deploy(chartProfile(release{name: "db"}), addon("web", "1", everywhere, dependsOn("db"), driftMode))
			trace := c.summary("web").unit(sourceUnit("web")).TraceID
			equal(f, "the other unit's trace", c.summary("db").unit(releaseUnit("db")).TraceID, trace)
			f.mentions(deployer.Log(), "trace_id="+trace+" state=Provisioned")
			c.setValue("web", "edited")
			c.awaitRepairs("web", sourceUnit("web"), 1)
			f.stopAll()

			spans, job := collector.Spans().In(trace), "tender apply > admit > job"
			f.wantPaths(spans, "tender apply > admit > plan", "tender apply > admit > fetch", job+" > wait", job+" > unit > render",
				job+" > unit > helm > POST", job+" > unit > helm > GET", job+" > unit > apply > PATCH", job+" > unit > fold")
			equal(f, "services", distinct(spans, serviceOf), []string{"tender-cli", "tender-deployer", "tender-planner", "tender-status"})
			equal(f, "processes", len(distinct(spans, func(s sandbox.Span) string { return s.Resource["service.instance.id"] })), 4)
			equal(f, "resource", spans[0].Resource["deployment.environment.name"], "test")
			equal(f, "jobs", len(spans.Named("job")), 2)
			equal(f, "awaited", spans.Named("wait")[0].Attributes["tender.awaited"], "db")
			for i, path := range spans.Paths() {
				if s := spans[i]; !strings.HasPrefix(path, "tender apply") || s.Failed || s.Name == "WATCH" || s.Attributes["url.path"] == "/version" {
					t.Errorf("%s does not belong in the trace: %+v", path, s)
				}
			}
			// A look that finds nothing to repair has a trace too, and may come before the repair or after it.
			var upkeep sandbox.Spans
			for _, root := range collector.Spans().Named("upkeep") {
				if slices.Contains(root.Links, trace) && root.Trace != trace {
					upkeep = append(upkeep, collector.Spans().In(root.Trace)...)
				}
			}
			f.wantPaths(upkeep, "upkeep > PATCH")
		})
	}
}

// postTraced sends documents to the gateway as one event, and returns once it has its verdict.
func (f *fleet) postTraced(header, documents string) {
	f.t.Helper()
	token, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.server.HTTP+"/events", strings.NewReader(f.expand(documents)))
	f.must(err)
	for name, value := range map[string]string{
		"Authorization": "Bearer " + strings.TrimSpace(string(token)), "Content-Type": "application/yaml", "Traceparent": header,
		"Ce-Specversion": "1.0", "Ce-Type": "dev.tender.object.apply.v1", "Ce-Source": "test", "Ce-Id": header,
	} {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	f.must(err)
	response.Body.Close()
	equal(f, "status", response.StatusCode, http.StatusOK)
}

func TestTraceContinuesItsCaller(t *testing.T) {
	f := newStoppedFleet(t)
	collector := f.traceTo(sandbox.OTLPOverHTTP)
	f.start()
	c := f.addCluster("a", bare)
	f.wait()
	unsampled, script := strings.Repeat("1", 32), strings.Repeat("2", 32)
	f.postTraced(traceparent, addon("posted", "1", everywhere))
	f.postTraced("00-"+unsampled+"-"+callerSpan+"-00", addon("unsampled", "1", everywhere))
	f.postTraced("00-nonsense", addon("malformed", "1", everywhere))
	// These commands have no collector of their own.
	f.tender.Env = []string{"TRACEPARENT=00-" + script + "-" + callerSpan + "-01"}
	f.deploy(addon("script", "1", everywhere))
	f.tender.Env = nil
	f.deploy(addon("plain", "1", everywhere))
	f.wait()
	traceOf := map[string]string{}
	for _, name := range []string{"posted", "unsampled", "malformed", "script", "plain"} {
		traceOf[name] = c.summary(name).unit(sourceUnit(name)).TraceID
	}
	f.stopAll()

	equal(f, "traces", []string{traceOf["posted"], traceOf["unsampled"], traceOf["script"]}, []string{callerTrace, unsampled, script})
	spans := collector.Spans()
	f.wantPaths(spans.In(callerTrace), callerSpan+" > receive > admit > job > unit > apply > PATCH")
	engine := "tender-deployer"
	if f.pulls() {
		engine = "tender-agent"
	}
	equal(f, "services of one process", distinct(spans.In(callerTrace), serviceOf), []string{engine, "tender-gateway", "tender-planner", "tender-status"})
	equal(f, "spans that were not sampled", spans.In(unsampled).String(), "")
	f.wantPaths(spans.In(traceOf["malformed"]), "receive > admit > job > unit > apply > PATCH")
	f.wantPaths(spans.In(script), callerSpan+" > admit > job > unit > apply > PATCH")
	f.wantPaths(spans.In(traceOf["plain"]), "admit > job > unit > apply > PATCH")
}

func TestTraceOfAFailingFanOutIsBounded(t *testing.T) {
	const clusters, detailed, attempts = 23, 20, 3
	f := newStoppedFleet(t)
	collector := f.traceTo(sandbox.OTLPOverGRPC)
	f.start()
	c := f.addCluster("a", bare)
	var others []string
	for i := range clusters - 1 {
		others = append(others, sveltosCluster("default", fmt.Sprint("copy-", i), "kubeconfigName: a-sveltos-kubeconfig"))
	}
	f.deploy(others...)
	f.wait()
	// The API server quotes the Secret's value in its refusal.
	f.apply(secretSource("secret", "apiVersion: v1\nkind: Service\nmetadata: {namespace: default, name: $NS}\nspec: {type: ExternalName, externalName: hunter2_hunter2}"),
		profile("web", everywhere, "policyRefs: [{kind: Secret, namespace: default, name: secret}]"))
	f.eventually(func() error {
		late := slices.DeleteFunc(list[api.ClusterSummary](f, "clustersummary"), func(s api.ClusterSummary) bool {
			return len(s.Status.Units) == 0 || s.Status.Units[0].Attempts <= attempts
		})
		return unless(len(late) == clusters, "%d clusters have had a late retry", len(late))
	})
	trace := c.summary("web").unit("Secret/default/secret").TraceID
	f.stopAll()

	spans := collector.Spans().In(trace)
	failed := spans.Named("unit").Where(func(s sandbox.Span) bool {
		return s.Failed && strings.Contains(s.Error, "spec.externalName: Invalid value")
	})
	equal(f, "jobs", len(spans.Named("job")), detailed)
	// A new unit first tries to create its object with no read, which is one more.
	equal(f, "writes", len(spans.Named("PATCH")), detailed*(attempts+1))
	equal(f, "failed attempts", len(failed), clusters*attempts)
	equal(f, "clusters with a failure", len(distinct(failed, func(s sandbox.Span) string { return s.Attributes["tender.cluster"] })), clusters)
	late := collector.Spans().Named("unit").Where(func(s sandbox.Span) bool { return s.Parent == "" && slices.Contains(s.Links, trace) })
	equal(f, "a late retry links to the change", len(late) > 0, true)
	equal(f, "spans with the Secret's value", collector.Spans().Where(func(s sandbox.Span) bool { return strings.Contains(fmt.Sprint(s), "hunter2") }).String(), "")
}

func TestTracingNeverStopsWork(t *testing.T) {
	f := newStoppedFleet(t)
	collector := f.traceTo(sandbox.OTLPOverGRPC, "OTEL_BSP_SCHEDULE_DELAY=10")
	collector.Close()
	f.start()
	c := f.addCluster("a", bare)
	equal(f, "what the CLI says of a collector that is away", f.try(addon("web", "1", everywhere), "apply", "-f", "-", "--wait").stderr, "")
	c.want(values{"web": "1"})

	f.tender.Env = append(f.tender.Env, "OTEL_EXPORTER_OTLP_PROTOCOL=thrift")
	r := f.try(addon("web", "2", everywhere), "apply", "-f", "-", "--wait")
	f.mentions(r.stderr, "warning: ", `OTEL_EXPORTER_OTLP_PROTOCOL is "thrift"`)
	c.want(values{"web": "2"})
	f.mentions(f.fail("", "run", "status"), `OTEL_EXPORTER_OTLP_PROTOCOL is "thrift"`)
	f.stopAll()
	equal(f, "log lines about the collector", strings.Count(f.server.Log(), "collector"), 1)
}
