// Command demo starts three clusters and Tender, deploys an example, and cleans up after itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tenderfleet/tender/test/sandbox"
)

func main() {
	once := flag.Bool("once", false, "exit after the deployment, instead of at Ctrl-C")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: demo [-once] DIR, where DIR holds charts/ and profiles/")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, flag.Arg(0), *once)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, example string, once bool) (err error) {
	fmt.Println("Starting three Kubernetes control planes on loopback. Their nodes are simulated: no container runs.")
	box, err := sandbox.Start(ctx,
		sandbox.ClusterOptions{Name: "staging", Workloads: true},
		sandbox.ClusterOptions{Name: "prod-eu", Workloads: true},
		sandbox.ClusterOptions{Name: "prod-us", Workloads: true})
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, box.Close()); err == nil {
			fmt.Println("\nThe clusters and Tender are stopped, and their files removed.")
		}
	}()
	repository, err := serveCharts(filepath.Join(example, "charts"))
	if err != nil {
		return err
	}
	defer repository.Close()
	binary, err := sandbox.TenderBinary(ctx, box.Dir)
	if err != nil {
		return err
	}
	tender := sandbox.Tender{Binary: binary, Dir: box.Dir, Online: true}
	shell, err := newShell(ctx, box, tender)
	if err != nil {
		return err
	}
	if err := copyProfiles(filepath.Join(example, "profiles"), filepath.Join(box.Dir, "profiles"), repository.URL()); err != nil {
		return err
	}
	server, err := tender.Up(ctx)
	if err != nil {
		return err
	}
	defer server.Kill()
	fmt.Printf("Tender is up, with its dashboard at %s.\n", server.HTTP)

	if err := shell.show(ctx, strings.Split(registration, "\n")...); err != nil {
		return fmt.Errorf("%w\nTender's log:\n%s", err, server.Log())
	}
	agent, err := shell.start(ctx, fmt.Sprintf(agentCommand, server.HTTP))
	if err != nil {
		return err
	}
	defer agent.Kill()
	if err := shell.show(ctx, strings.Split(tour, "\n")...); err != nil {
		return fmt.Errorf("%w\nTender's log:\n%s\nThe agent's log:\n%s", err, server.Log(), agent.Log())
	}
	if once {
		fmt.Println("\nRun make demo without ONCE=1 to keep the clusters, and look further with tender, kubectl and helm.")
		return nil
	}
	token, err := tender.Command(ctx, "token", "create", "dashboard", "--role", "viewer").Output()
	if err != nil {
		return fmt.Errorf("make a token for the dashboard: %w", err)
	}
	fmt.Printf(invitation, shell.setup, box.Dir, server.HTTP, strings.TrimSpace(string(token)))
	<-ctx.Done()
	return nil
}

const registration = `tender cluster add staging --kubeconfig kubeconfig --context staging --label env=staging --label region=eu
tender cluster add prod-eu --kubeconfig kubeconfig --context prod-eu --label env=production --label region=eu
tender cluster add prod-us --pull --print-token --label env=production --label region=us > join-token
kubectl config view --context prod-us --minify --raw > prod-us.kubeconfig`

const agentCommand = `tender agent --server %s --join-token "$(cat join-token)" --kubeconfig prod-us.kubeconfig --home agent-home`

const tour = `tender apply -f profiles --wait --timeout 5m
tender status
tender get clusters
tender get units
helm --kube-context prod-eu list --all-namespaces
kubectl --context prod-eu get pods --all-namespaces`

const invitation = `
To look further, in another terminal:

  . '%s'
  tender get clustersummary shop-sveltos-staging -o yaml
  kubectl --context staging get all -n shop
  helm --kube-context staging history storefront -n shop

To change something, and watch it in the dashboard:

  tender label sveltoscluster staging env=production --overwrite   # staging gets monitoring too
  tender apply -f '%s/profiles' --wait   # after you edit a file there
  tender delete clusterprofile shop --wait   # the database leaves after it

The dashboard is at %s. Sign in with this viewer's token:

  %s

Press Ctrl-C to stop everything.
`
