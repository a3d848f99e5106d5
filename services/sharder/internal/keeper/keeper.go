// Package keeper keeps the Deployments of one namespace as the shards need them.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

const (
	retryBase = 200 * time.Millisecond
	// requestTimeout keeps a server that has stopped answering from holding a pass for good.
	requestTimeout = 30 * time.Second
)

// Keeper serves for one term as the leader.
type Keeper struct {
	client  kubernetes.Interface
	log     *slog.Logger
	workers shard.Workers
	// configMap names the one with the patches. It may be empty.
	configMap string

	woken chan struct{}
	// settled has, by name, the state in which each Deployment was last found or made to be as wanted.
	settled  map[string]state
	reported map[report]bool

	mu sync.Mutex
	// sizes is nil until they are known.
	sizes shard.Sizes
}

// New returns a keeper that does nothing until it has been given sizes.
func New(client kubernetes.Interface, log *slog.Logger, workers shard.Workers, configMap string) *Keeper {
	return &Keeper{client: client, log: log, workers: workers, configMap: configMap, woken: make(chan struct{}, 1)}
}

// SetSizes says which shards there are: all of them. It may be called while Run runs.
func (k *Keeper) SetSizes(sizes shard.Sizes) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sizes == nil || !maps.Equal(k.sizes, sizes) {
		k.sizes = sizes
		k.wake()
	}
}

func (k *Keeper) wake() {
	select {
	case k.woken <- struct{}{}:
	default:
	}
}

// Run makes a pass after each change, and again after one that failed, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	k.watch(ctx, &watches)

	var retry <-chan time.Time
	var lastFailure string
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-k.woken:
		case <-retry:
		}
		err := k.pass(ctx)
		if err == nil || ctx.Err() != nil {
			failures, retry, lastFailure = 0, nil, ""
			continue
		}
		if err.Error() != lastFailure && !apierrors.IsConflict(err) && !errors.Is(err, errPatchRefused) {
			k.log.Warn("cannot keep the shards' Deployments; trying again", "error", err)
		}
		failures++
		retry, lastFailure = time.After(clock.Backoff(failures, retryBase)), err.Error()
	}
}

func (k *Keeper) pass(ctx context.Context) error {
	k.mu.Lock()
	sizes := k.sizes
	k.mu.Unlock()
	if sizes == nil {
		return nil
	}
	world, patches, err := k.observe(ctx)
	if err != nil {
		return err
	}
	world.Sizes = sizes
	decision, err := shard.Decide(world)
	if err != nil {
		return err
	}
	refused, err := k.converge(ctx, decision.Wanted)
	return errors.Join(err, k.remove(ctx, decision.Unused), k.report(ctx, patches, append(decision.Problems, refused...)))
}

// observe asks the server and no cache: one that lagged would repeat a write, or undo an autoscaler's.
// The ConfigMap is nil if there is none.
func (k *Keeper) observe(ctx context.Context) (world shard.World, patches *corev1.ConfigMap, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespace := k.workers.Namespace
	deployments, err := k.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return world, nil, fmt.Errorf("list Deployments: %w", err)
	}
	autoscalers, err := k.client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return world, nil, fmt.Errorf("list HorizontalPodAutoscalers: %w", err)
	}
	world = shard.World{Workers: k.workers, Deployments: deployments.Items, Autoscalers: autoscalers.Items, Patches: map[string]string{}}
	if k.configMap == "" {
		return world, nil, nil
	}
	patches, err = k.client.CoreV1().ConfigMaps(namespace).Get(ctx, k.configMap, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return world, nil, nil
	case err != nil:
		return world, nil, fmt.Errorf("read the ConfigMap %s: %w", k.configMap, err)
	}
	maps.Copy(world.Patches, patches.Data)
	// kubectl puts a file here that is not UTF-8, such as one that PowerShell saved.
	for key, content := range patches.BinaryData {
		world.Patches[key] = string(content)
	}
	return world, patches, nil
}
