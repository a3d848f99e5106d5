package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/browser"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	statusName    = "status"
	answerLimitMS = 300
	foldLimit     = 2
	smallFleet    = 100
	// Each run of the fold has foldRounds rounds of foldBatch outcomes, no two of a round for one unit.
	foldRounds, foldBatch = 20, 1000
)

var largeFleet = flag.Int("status-clusters", 10_000, "how many clusters the workload status simulates")

// statusRig is NATS, the status service and the gateway as three processes, on a simulated fleet.
type statusRig struct {
	simulation
	tender          sandbox.Tender
	status, gateway *sandbox.Server
	token           string
	// startup is the time until the status service answers, and startupWork its processor time until then.
	startup, startupWork time.Duration
	// written counts the outcomes of the fold's runs.
	written int
}

func (b *bench) reportStatus(ctx context.Context, out io.Writer, runs int) error {
	var small []sample
	fmt.Fprintln(os.Stderr, "Measuring:", statusName)
	err := b.withStatusRig(ctx, smallFleet, func(rig *statusRig) (err error) {
		small, err = sampled(runs, func() (time.Duration, error) { return rig.fold(ctx) })
		return err
	})
	if err != nil {
		return err
	}
	return b.withStatusRig(ctx, max(*largeFleet, smallFleet+1), func(rig *statusRig) error {
		fmt.Fprintf(out, "\nStatus of a simulated fleet: %d clusters and %d profiles, written straight to the streams. Medians of %d runs.\n\n", rig.clusters, simulatedProfiles, runs)
		table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
		defer table.Flush()
		fmt.Fprintln(table, "QUESTION\tTIME\tSLOWEST")
		tab, closeBrowser, err := browser.Start(ctx)
		if err != nil {
			return err
		}
		defer closeBrowser()
		pages, err := rig.pages(tab)
		if err != nil {
			return err
		}
		for _, question := range append(rig.questions(ctx), pages...) {
			samples, err := sampled(runs, question.time)
			if err != nil {
				return fmt.Errorf("%s: %w", question.name, err)
			}
			ms := median(samples).elapsed.Seconds() * 1000
			fmt.Fprintf(table, "%s\t%.0f ms %s\t%d ms\n", question.name, ms, verdict(ms, answerLimitMS), slices.MaxFunc(samples, byTime).elapsed.Milliseconds())
		}
		closeBrowser() // Its polls would count as the cost of the fold.
		large, err := sampled(runs, func() (time.Duration, error) { return rig.fold(ctx) })
		if err != nil {
			return err
		}
		ratio := median(large).elapsed.Seconds() / median(small).elapsed.Seconds()
		fmt.Fprintf(table, "\nProcessor time for one outcome\t%s, and %s at %d clusters: %.2f times %s\n",
			median(large).elapsed, median(small).elapsed, smallFleet, ratio, verdict(ratio, foldLimit))
		fmt.Fprintf(table, "The service's start\t%.1f s, with %.1f s of processor time\nIts peak of memory\t%d MiB\n",
			rig.startup.Seconds(), rig.startupWork.Seconds(), peakMiB(rig.status.PID()))
		return nil
	})
}

func sampled(runs int, measure func() (time.Duration, error)) (samples []sample, err error) {
	for range runs {
		elapsed, err := measure()
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample{elapsed: elapsed})
	}
	return samples, nil
}

func (b *bench) withStatusRig(ctx context.Context, clusters int, use func(*statusRig) error) error {
	rig := &statusRig{tender: sandbox.Tender{Binary: b.binary, Dir: filepath.Join(b.dir, fmt.Sprint(statusName, clusters))}}
	if err := os.Mkdir(rig.tender.Dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(rig.tender.Dir)
	server, err := rig.tender.Up(ctx, "--services=")
	if err != nil {
		return err
	}
	defer server.Kill()
	options := connect.Options{Home: rig.tender.Home()}
	conn, err := connect.Dial(options)
	if err != nil {
		return err
	}
	defer conn.Close()
	if rig.token, err = connect.RootToken(options); err != nil {
		return err
	}
	if rig.bus, err = store.Open(ctx, conn, "bench"); err != nil {
		return err
	}
	rig.clusters = clusters
	if err := rig.fill(ctx); err != nil {
		return err
	}
	began := time.Now()
	if rig.status, err = rig.tender.Serve(ctx, "run", "status"); err != nil {
		return err
	}
	defer rig.status.Kill()
	rig.startup = time.Since(began)
	if rig.startupWork, err = processorTime(rig.status.PID()); err != nil {
		return err
	}
	if rig.gateway, err = rig.tender.Serve(ctx, "run", "gateway", "--http", "127.0.0.1:0"); err != nil {
		return err
	}
	defer rig.gateway.Kill()
	return use(rig)
}

type timedQuestion struct {
	name string
	time func() (time.Duration, error)
}

// questions each name something that a right answer has.
func (r *statusRig) questions(ctx context.Context) (questions []timedQuestion) {
	add := func(name, want string, ask func() ([]byte, error)) {
		questions = append(questions, timedQuestion{name, func() (time.Duration, error) {
			began := time.Now()
			answer, err := ask()
			if err == nil && !strings.Contains(string(answer), want) {
				err = errors.New("the answer lacks " + want)
			}
			if err != nil {
				return 0, fmt.Errorf("%w\n%.2000s", err, answer)
			}
			return time.Since(began), nil
		}})
	}
	failing := (r.clusters + 46) / 47
	for _, c := range [][2]string{
		{"status", fmt.Sprintf("%d clusters: the quota of <cluster> allows <n> more pods", failing)},
		{"status profile addon-07", fmt.Sprint(failing, " failed")},
		{"explain addon-07 edge-00047", "the quota of edge-00047"},
		{"get clusterprofiles", "addon-49"},
		{"get releases", "addon-49"},
		{"get releases --cluster edge-00047", "addons/addon-49"},
		{"get clustergroups -A", "region-9"},
	} {
		add("tender "+c[0], c[1], func() ([]byte, error) { return r.tender.Command(ctx, strings.Fields(c[0])...).CombinedOutput() })
	}
	const cluster, profile, group = "SveltosCluster/fleet/edge-00047", "ClusterProfile/addon-07", "ClusterGroup/fleet/all"
	total := func(n int) string { return fmt.Sprintf(`"total":%d`, n) }
	for _, c := range [][2]string{
		{"overview", total(r.clusters * simulatedProfiles)},
		{"overview?of=" + group, total(r.clusters)},
		{"overview?of=" + profile, total(r.clusters)},
		{"overview?of=" + cluster, "the quota of edge-00047"},
		{"matrix", total(r.clusters)},
		{"matrix?selector=env=bench&state=Failed", total(failing)},
		{"graph", "addon-49"},
		{"explanation?profile=" + profile + "&cluster=" + cluster, "the quota of edge-00047"},
		{"names?kinds=SveltosCluster&name=egde-00047", cluster},
		{"progress", `"done":false`},
		{"workers", fmt.Sprintf(`"backlog":%d`, failing)},
	} {
		add("GET /api/v1/"+c[0], c[1], func() ([]byte, error) { return r.get(ctx, c[0]) })
	}
	return questions
}

func (r *statusRig) get(ctx context.Context, route string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.gateway.HTTP+"/api/v1/"+route, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return body, err
}

// fold returns the status service's processor time for each outcome: reading, decoding and all totals. The outcomes
// are spread over all clusters, and each changes its unit's state. A question after each round waits for the totals.
func (r *statusRig) fold(ctx context.Context) (time.Duration, error) {
	before, err := processorTime(r.status.PID())
	if err != nil {
		return 0, err
	}
	for round := range foldRounds {
		state := api.StateProvisioning
		if round%2 == 1 {
			state, r.written = api.StateProvisioned, r.written-foldBatch
		}
		batch := make([]bus.Message, foldBatch)
		for i := range batch {
			// The stride is prime, so that neighbours in time are far apart in the fleet.
			pair := (r.written + i) * 7919 % (r.clusters * simulatedProfiles)
			batch[i] = r.outcome(ctx, pair/simulatedProfiles, pair%simulatedProfiles, state)
		}
		r.written += foldBatch
		if err := r.bus.Publish(ctx, batch...); err != nil {
			return 0, err
		}
		want := `"provisioning":0`
		if state == api.StateProvisioning {
			want = `"state":"Provisioning"`
		}
		if answer, err := r.get(ctx, "graph"); err != nil || !strings.Contains(string(answer), want) {
			return 0, errors.Join(err, fmt.Errorf("the graph lacks %s", want))
		}
	}
	after, err := processorTime(r.status.PID())
	return (after - before) / (foldRounds * foldBatch), err
}

// processorTime is that of all a process's threads so far. It needs Linux.
func processorTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	const tick = 10 * time.Millisecond
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, errUser := strconv.Atoi(fields[11])
	system, errSystem := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick, errors.Join(errUser, errSystem)
}
