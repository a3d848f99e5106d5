package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	pushName = "push webhook"
	// pushLimit is how many seconds may pass between a push webhook and the write on a cluster.
	pushLimit  = 1
	pushSecret = "the webhook's secret"
)

// pushTrial is a Tender that follows a repository, which it polls too seldom to matter.
type pushTrial struct {
	running
	name    string
	git     *sandbox.Git
	cluster *sandbox.Cluster
}

func (b *bench) reportPush(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", pushName)
	name, err := b.newTrial(ctx)
	if err != nil {
		return err
	}
	t := pushTrial{name: name, cluster: b.box.Clusters[0]}
	if t.running, err = b.startTender(ctx, name, b.box.Clusters[:1]); err != nil {
		return err
	}
	defer t.Kill()
	if t.git, err = sandbox.NewGit(t.Dir); err != nil {
		return err
	}
	site := httptest.NewServer(t.git)
	defer site.Close()
	if err := t.commit("first"); err != nil {
		return err
	}
	if err := command(ctx, t.Tender, pushSecret, "follow", "fleet", site.URL+sandbox.GitPath, "--interval=1h", "--webhook-secret-file=-", "--wait"); err != nil {
		return err
	}
	var lags, clones []time.Duration
	for run := range runs {
		b.awaitCalm()
		lag, pushErr := t.push(ctx, fmt.Sprint("run ", run))
		clone, cloneErr := timed(func() error {
			_, err := t.git.Run("clone", "--depth=1", site.URL+sandbox.GitPath, filepath.Join(t.Dir, fmt.Sprint("clone-", run)))
			return err
		})
		if err := errors.Join(pushErr, cloneErr); err != nil {
			return err
		}
		lags, clones = append(lags, lag), append(clones, clone)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	worst := slices.Max(lags).Seconds()
	fmt.Fprintln(table, "\nA PUSH\tMEDIAN\tSLOWEST")
	fmt.Fprintf(table, "From the webhook to the write on a cluster\t%.3f s\t%.3f s %s\n", medianOf(lags, time.Duration.Seconds), worst, verdict(worst, pushLimit))
	fmt.Fprintf(table, "git clone --depth=1 alone\t%.3f s\t%.3f s\n", medianOf(clones, time.Duration.Seconds), slices.Max(clones).Seconds())
	return table.Flush()
}

func (t pushTrial) commit(content string) error {
	_, err := t.git.Commit(map[string]string{
		"profile.yaml": profile("web", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: web}]"),
		"web.yaml":     configMap("default", "web", configMap(t.name, "web", content)),
	})
	return err
}

// push returns how long after its webhook the API server got a commit's write.
func (t pushTrial) push(ctx context.Context, content string) (time.Duration, error) {
	if err := t.commit(content); err != nil {
		return 0, err
	}
	began := time.Now()
	if code, err := sandbox.Push(ctx, t.HTTP+"/hooks/default/fleet", pushSecret); code != http.StatusAccepted {
		return 0, errors.Join(fmt.Errorf("the webhook was answered with %d", code), err)
	}
	for ctx.Err() == nil && time.Since(began) < time.Minute {
		time.Sleep(250 * time.Millisecond) // The audit log has the time, so a slow look costs no precision.
		requests, err := t.cluster.Audit.By(t.name)
		if err != nil {
			return 0, err
		}
		if writes := requests.Since(began).Writes(); len(writes) > 0 {
			return writes[0].Received.Sub(began), nil
		}
	}
	return 0, errors.New("the commit was not written to the cluster")
}
