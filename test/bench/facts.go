package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	factsName = "facts"
	// creationLimit is how many seconds may pass between an object's creation and the write of the add-on that it triggers.
	creationLimit = 0.5
	// factsGrowthLimit is how many times the cost of an update may grow with ten times the objects.
	factsGrowthLimit = 2
	// Updates are spaced out, so that each is evaluated alone.
	updateCount, updateSpacing = 300, 40 * time.Millisecond
	// observerCount is how many observers the ConfigMaps have: an EventSource, a HealthCheck, and Classifiers.
	observerCount = 10
)

// factsTrial is a Tender whose observers all select the ConfigMaps of one namespace.
type factsTrial struct {
	running
	bench   *bench
	name    string
	cluster *sandbox.Cluster
	js      jetstream.JetStream
	bus     *bus.Bus
	// objects counts the ConfigMaps that are only there to be watched.
	objects int
}

// factsFigures are those for one number of objects.
type factsFigures struct {
	objects, watches, peakMiB int
	lags                      []time.Duration
	messages                  uint64
	perUpdate                 time.Duration
}

func (b *bench) reportFacts(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", factsName)
	name, err := b.newTrial(ctx)
	if err != nil {
		return err
	}
	t := &factsTrial{bench: b, name: name, cluster: b.box.Clusters[0]}
	others, err := t.openWatches(ctx)
	if err != nil {
		return err
	}
	if t.running, err = b.startTender(ctx, name, b.box.Clusters[:1]); err != nil {
		return err
	}
	defer t.Kill()
	conn, err := connect.Dial(connect.Options{Home: t.Home()})
	if err != nil {
		return err
	}
	defer conn.Close()
	if t.js, err = jetstream.New(conn); err != nil {
		return err
	}
	if t.bus, err = bus.New(conn, "bench"); err != nil {
		return err
	}
	if err := command(ctx, t.Tender, strings.Join(t.documents(), "\n---\n"), "apply", "-f", "-"); err != nil {
		return err
	}
	var sizes []factsFigures
	for _, objects := range []int{1_000, 10_000} {
		figures, err := t.measure(ctx, objects, runs)
		if err != nil {
			return fmt.Errorf("with %d objects: %w", objects, err)
		}
		figures.watches -= others
		sizes = append(sizes, figures)
	}
	return printFacts(out, sizes[0], sizes[1])
}

func printFacts(out io.Writer, few, many factsFigures) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	row := func(name string, cell func(factsFigures) string) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, cell(few), cell(many))
	}
	limited := func(value, limit float64) string { return fmt.Sprintf("%.3g %s", value, verdict(value, limit)) }
	row(fmt.Sprintf("\nFACTS, WITH %d OBSERVERS OF ONE KIND", observerCount), func(f factsFigures) string { return fmt.Sprint(f.objects, " OBJECTS") })
	row("seconds from a creation to the add-on's write, median", func(f factsFigures) string {
		return fmt.Sprintf("%.3g", medianOf(f.lags, time.Duration.Seconds))
	})
	row("the same at worst", func(f factsFigures) string { return limited(slices.Max(f.lags).Seconds(), creationLimit) })
	row("watches on the kind, with drift detection", func(f factsFigures) string { return limited(float64(f.watches), 1) })
	row(fmt.Sprintf("messages for %d updates that change no answer", updateCount), func(f factsFigures) string { return limited(float64(f.messages), 0) })
	row("processor time for one of them", func(f factsFigures) string { return f.perUpdate.Round(10 * time.Microsecond).String() })
	fmt.Fprintf(table, "times that among %d\t\t%s\n", few.objects, limited(float64(many.perUpdate)/float64(few.perUpdate), factsGrowthLimit))
	row("peak memory", func(f factsFigures) string { return fmt.Sprint(f.peakMiB, " MiB") })
	return table.Flush()
}

// documents has each way to select: by Lua, by CEL, by labels alone, and a script that judges every object.
func (t *factsTrial) documents() []string {
	lib := func(kind, name, spec string) string {
		return fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
	}
	selecting := func(more string) string {
		return fmt.Sprintf("resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: %s, %s}]", t.name, more)
	}
	const judge = `function evaluate() local bad = {} for _, o in ipairs(resources) do ` +
		`if o.data.content == "broken" then table.insert(bad, {resource = o, status = "Degraded"}) end end return {resources = bad} end`
	kit := configMap("default", "kit", configMap(t.name, "for-{{ .MatchingResource.Name }}", "made"))
	documents := []string{
		lib("EventSource", "tenants", selecting(`evaluate: 'function evaluate() return {matching = obj.data.content == "tenant"} end'`)),
		lib("EventTrigger", "tenants", "sourceClusterSelector: {matchLabels: {env: bench}}, eventSourceName: tenants, oneForEvent: true, "+
			"syncMode: ContinuousWithDriftDetection, policyRefs: [{kind: ConfigMap, namespace: default, name: kit}]"),
		strings.Replace(kit, `"metadata": {`, `"metadata": {"annotations": {"`+api.AnnotationInstantiate+`": "ok"}, `, 1),
		lib("HealthCheck", "contents", selecting("")+", evaluateHealth: '"+judge+"'"),
		lib("ClusterHealthCheck", "contents", everywhere+", notifications: [], livenessChecks: [{name: contents, type: HealthCheck, livenessSourceRef: {name: contents}}]"),
	}
	for i := range observerCount - 2 {
		narrowing := []string{"", `evaluateCEL: [{name: last, rule: 'resource.data.content == "last"'}]`}[i%2]
		documents = append(documents, lib("Classifier", fmt.Sprint("c", i),
			fmt.Sprintf("classifierLabels: [{key: c%d, value: seen}], deployedResourceConstraint: {%s}", i, selecting(narrowing))))
	}
	return documents
}

func (t *factsTrial) measure(ctx context.Context, objects, runs int) (figures factsFigures, err error) {
	figures.objects = objects
	if err := t.growTo(ctx, objects); err != nil {
		return figures, err
	}
	for run := range runs {
		t.bench.awaitCalm()
		lag, err := t.trigger(ctx, fmt.Sprintf("tenant-%d-%d", objects, run))
		if err != nil {
			return figures, err
		}
		figures.lags = append(figures.lags, lag)
	}
	if figures.perUpdate, figures.messages, err = t.update(ctx); err != nil {
		return figures, err
	}
	figures.peakMiB = peakMiB(t.PID())
	figures.watches, err = t.openWatches(ctx)
	return figures, err
}

func (t *factsTrial) create(ctx context.Context, name, content string) error {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"content": content}}
	_, err := t.cluster.Client.CoreV1().ConfigMaps(t.name).Create(ctx, object, metav1.CreateOptions{})
	return err
}

// growTo returns once every observer has an answer, and the HealthCheck has judged the last object.
func (t *factsTrial) growTo(ctx context.Context, objects int) error {
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for ; t.objects < objects-1; t.objects++ {
		name := fmt.Sprint("object-", t.objects)
		group.Go(func() error { return t.create(creating, name, "whole") })
	}
	last := fmt.Sprint("object-", t.objects)
	t.objects++
	if err := errors.Join(group.Wait(), t.create(ctx, last, "broken")); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		cluster := api.Key{Kind: api.KindCluster, Namespace: "default", Name: t.cluster.Name}
		report, _, err := bus.LastOf[wire.Report](ctx, t.bus, bus.Outcomes, wire.ReportSubject(cluster))
		known, judged := 0, false
		for observer, fact := range report.Facts {
			if report.Known(observer, fact.Query) != nil {
				known++
				judged = judged || slices.ContainsFunc(fact.Finding.Objects, func(o wire.Found) bool { return o.Name == last && o.Health != "" })
			}
		}
		return known == observerCount && judged, err
	})
}

// trigger returns how long after the start of an object's creation the API server got the write of its add-on.
func (t *factsTrial) trigger(ctx context.Context, name string) (lag time.Duration, err error) {
	began := time.Now()
	if err := t.create(ctx, name, "tenant"); err != nil {
		return 0, err
	}
	time.Sleep(time.Second) // The audit log has the time, and reading it would take a core from Tender.
	err = poll(ctx, func() (bool, error) {
		requests, err := t.cluster.Audit.By(t.name)
		writes := requests.Since(began).Writes().Succeeded()
		at := slices.Index(writes.Names(), "for-"+name)
		if at >= 0 {
			lag = writes[at].Received.Sub(began)
		}
		return at >= 0, err
	})
	if err != nil {
		return 0, fmt.Errorf("wait for the add-on of %s: %w", name, err)
	}
	return lag, nil
}

// update edits objects in a way that changes no answer. The cost is without what Tender uses when it is idle.
func (t *factsTrial) update(ctx context.Context) (perUpdate time.Duration, messages uint64, err error) {
	const idleTime = 3 * time.Second
	time.Sleep(idleTime) // The last add-on is still being reported.
	idleFrom := cpuTime(t.PID())
	time.Sleep(idleTime)
	idleShare := float64(cpuTime(t.PID())-idleFrom) / float64(idleTime)

	before, err := t.storedMessages(ctx)
	if err != nil {
		return 0, 0, err
	}
	began, from := time.Now(), cpuTime(t.PID())
	patch := fmt.Appendf(nil, `{"data": {"content": "edited among %d"}}`, t.objects)
	for i := range updateCount {
		if _, err := t.cluster.Client.CoreV1().ConfigMaps(t.name).Patch(ctx, fmt.Sprint("object-", i), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return 0, 0, err
		}
		time.Sleep(updateSpacing)
	}
	used := cpuTime(t.PID()) - from - time.Duration(idleShare*float64(time.Since(began)))
	after, err := t.storedMessages(ctx)
	return used / updateCount, after - before, err
}

// storedMessages counts all that have ever been stored, but for leases.
func (t *factsTrial) storedMessages(ctx context.Context) (count uint64, err error) {
	streams := t.js.ListStreams(ctx)
	for stream := range streams.Info() {
		if stream.Config.Name != string(bus.Leases) {
			count += stream.State.LastSeq
		}
	}
	return count, streams.Err()
}

var watchGauge = regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*resource="configmaps".*verb="WATCH".*\} (\d+)$`)

// openWatches asks the API server how many watches on ConfigMaps it serves.
func (t *factsTrial) openWatches(ctx context.Context) (count int, err error) {
	metrics, err := t.cluster.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	gauges := watchGauge.FindAllSubmatch(metrics, -1)
	if err != nil || len(gauges) == 0 {
		return 0, errors.Join(errors.New("the API server does not count its watches"), err)
	}
	for _, gauge := range gauges {
		open, _ := strconv.Atoi(string(gauge[1]))
		count += open
	}
	return count, nil
}
