package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const lookInterval = 200 * time.Millisecond

// trial is what the services tell while they run.
type trial struct {
	Config
	intake atomic.Pointer[rehearsal.Intake]

	mu      sync.Mutex
	changes map[api.Key]change
}

func (r *trial) edit(object *unstructured.Unstructured) {
	made := disarm(object)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changes == nil {
		r.changes = map[api.Key]change{}
	}
	key := api.KeyOf(object)
	if made.dryRun || made.notes != nil {
		r.changes[key] = made
	} else {
		delete(r.changes, key)
	}
}

// observe looks until all is reported or the time is over.
func (r *trial) observe(ctx context.Context, conn *nats.Conn) (*Findings, error) {
	unserved, err := unservedKinds(ctx, r.Bridge.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the management cluster: %w", err)
	}
	tender, err := client.New(conn)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for {
		_ = clock.Sleep(limited, lookInterval)
		last := limited.Err() != nil
		seen, complete, err := r.look(ctx, tender, last)
		if err != nil {
			return nil, err
		}
		if complete || last {
			findings := seen.findings()
			findings.Unserved = unserved
			if !complete {
				findings.Failures = append(findings.Failures, Finding{Message: fmt.Sprintf("the rehearsal was not over after %s; give it a longer --timeout", r.Timeout)})
			}
			return findings, nil
		}
	}
}

// look reads each thing after what leads to it, and stops at the first that is not final unless it is the last look.
func (r *trial) look(ctx context.Context, tender *client.Client, last bool) (seen snapshot, complete bool, err error) {
	if intake := r.intake.Load(); intake != nil {
		seen.intake = *intake
	}
	if slices.ContainsFunc(seen.intake.Unread, apierrors.IsForbidden) {
		return seen, false, fmt.Errorf("read the management cluster: %w", errors.Join(seen.intake.Unread...))
	}
	complete = seen.intake.InSync
	if !complete && !last {
		return seen, false, nil
	}
	if seen.clusters, err = list[api.Cluster](ctx, tender, api.KindCluster, api.KindCAPICluster); err != nil {
		return seen, false, err
	}
	progress, err := tender.Progress(ctx, contract.ProgressQuery{SkipUnreachable: true})
	if err != nil {
		return seen, false, err
	}
	working := slices.ContainsFunc(progress.Outstanding, func(o contract.Outstanding) bool { return !isFinal(o.Unit) })
	complete = complete && !working
	if !complete && !last {
		return seen, false, nil
	}
	if seen.summaries, err = list[api.ClusterSummary](ctx, tender, api.KindClusterSummary); err != nil {
		return seen, false, err
	}
	seen.reports, err = list[api.ClusterReport](ctx, tender, api.KindClusterReport)
	r.mu.Lock()
	defer r.mu.Unlock()
	seen.changes = maps.Clone(r.changes)
	return seen, complete && seen.isFinal(), err
}

func list[T any](ctx context.Context, tender *client.Client, kinds ...api.Kind) (all []T, err error) {
	for _, kind := range kinds {
		listing, err := tender.List(ctx, contract.ListQuery{Kind: kind})
		if err != nil {
			return nil, err
		}
		for _, item := range listing.Items {
			var object T
			if err := json.Unmarshal(item, &object); err != nil {
				return nil, fmt.Errorf("read a %s: %w", kind, err)
			}
			all = append(all, object)
		}
	}
	return all, nil
}
