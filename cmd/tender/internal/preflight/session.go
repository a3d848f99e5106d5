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

const pollInterval = 200 * time.Millisecond

// session gathers what the services report while they run.
type session struct {
	Config
	intake atomic.Pointer[rehearsal.Intake]

	mu          sync.Mutex
	adjustments map[api.Key]adjustment
}

func (s *session) edit(object *unstructured.Unstructured) {
	made := makeDryRun(object)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.adjustments == nil {
		s.adjustments = map[api.Key]adjustment{}
	}
	key := api.KeyOf(object)
	if made.dryRun || made.generated || made.notes != nil {
		s.adjustments[key] = made
	} else {
		delete(s.adjustments, key)
	}
}

// await polls until all is reported or the time is over.
func (s *session) await(ctx context.Context, conn *nats.Conn) (*Findings, error) {
	unserved, err := unservedKinds(ctx, s.Bridge.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the management cluster: %w", err)
	}
	tender, err := client.New(conn)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	for {
		_ = clock.Sleep(limited, pollInterval)
		last := limited.Err() != nil
		seen, complete, err := s.poll(ctx, tender, last)
		if err != nil {
			return nil, err
		}
		if complete || last {
			findings := seen.findings()
			findings.Unserved = unserved
			if !complete {
				findings.Failures = append(findings.Failures, Finding{Message: fmt.Sprintf("the rehearsal was not over after %s; give it a longer --timeout", s.Timeout)})
			}
			return findings, nil
		}
	}
}

// poll reads the clusters, the triggers, the progress and the reports, in the order in which they become final. Unless it is the
// last poll, it stops at the first that is not.
func (s *session) poll(ctx context.Context, tender *client.Client, last bool) (seen snapshot, complete bool, err error) {
	if intake := s.intake.Load(); intake != nil {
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
	if err := seen.triggers.read(ctx, tender); err != nil {
		return seen, false, err
	}
	progress, err := tender.Progress(ctx, contract.ProgressQuery{SkipUnreachable: true})
	if err != nil {
		return seen, false, err
	}
	complete = complete && seen.triggers.isFinal() && !working(progress)
	if !complete && !last {
		return seen, false, nil
	}
	if seen.summaries, err = list[api.ClusterSummary](ctx, tender, api.KindClusterSummary); err != nil {
		return seen, false, err
	}
	if seen.classifiers, err = list[classifier](ctx, tender, api.KindClassifier, api.KindManagementClassifier); err != nil {
		return seen, false, err
	}
	seen.reports, err = list[api.ClusterReport](ctx, tender, api.KindClusterReport)
	s.mu.Lock()
	defer s.mu.Unlock()
	seen.adjustments = maps.Clone(s.adjustments)
	return seen, complete && seen.isFinal(), err
}

// working leaves out the runs that have their revision, since no stage passes in a rehearsal.
func working(progress contract.Progress) bool {
	return slices.ContainsFunc(progress.Outstanding, func(o contract.Outstanding) bool {
		return !isFinal(o.Unit) && !slices.ContainsFunc(progress.Promotions, func(run contract.PromotionProgress) bool {
			return !run.Preparing && run.Summary == o.Unit.Message
		})
	})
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
