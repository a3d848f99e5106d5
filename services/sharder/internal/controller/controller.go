// Package controller keeps the Deployments of one namespace as the shards need them.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

const (
	retryBase = 200 * time.Millisecond
	// requestTimeout keeps a server that has stopped answering from blocking a pass for good.
	requestTimeout = 30 * time.Second
)

// Controller runs for as long as its replica leads. The next leader makes a new one.
type Controller struct {
	client  kubernetes.Interface
	log     *slog.Logger
	workers shard.Workers
	// configMap names the ConfigMap with the patches. It may be empty.
	configMap string

	woken chan struct{}
	// settled has, by name, the state in which each Deployment was last found or made to be as wanted.
	settled  map[string]state
	reported map[report]bool

	mu sync.Mutex
	// sizes is nil until they are known.
	sizes shard.Sizes
}

// New returns a controller that does nothing until it has been given sizes.
func New(client kubernetes.Interface, log *slog.Logger, workers shard.Workers, configMap string) *Controller {
	return &Controller{client: client, log: log, workers: workers, configMap: configMap, woken: make(chan struct{}, 1)}
}

// SetSizes gives the sizes of all the shards. It may be called while Run runs.
func (c *Controller) SetSizes(sizes shard.Sizes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sizes == nil || !maps.Equal(c.sizes, sizes) {
		c.sizes = sizes
		c.wake()
	}
}

func (c *Controller) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// Run makes a pass after each change, and again after one that failed, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	c.watch(ctx, &watches)

	var retry <-chan time.Time
	var lastFailure string
	failures := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.woken:
		case <-retry:
		}
		err := c.pass(ctx)
		if err == nil || ctx.Err() != nil {
			failures, retry, lastFailure = 0, nil, ""
			continue
		}
		if err.Error() != lastFailure && !apierrors.IsConflict(err) && !errors.Is(err, errPatchRefused) {
			c.log.Warn("cannot keep the shards' Deployments; trying again", "error", err)
		}
		failures++
		lastFailure = err.Error()
		retry = time.After(clock.Backoff(failures, retryBase))
	}
}

func (c *Controller) pass(ctx context.Context) error {
	c.mu.Lock()
	sizes := c.sizes
	c.mu.Unlock()
	if sizes == nil {
		return nil
	}
	world, patches, err := c.observe(ctx)
	if err != nil {
		return err
	}
	world.Sizes = sizes
	decision, err := shard.Decide(world)
	if err != nil {
		return err
	}
	refused, err := c.converge(ctx, decision.Wanted)
	return errors.Join(err, c.remove(ctx, decision.Unused), c.report(ctx, patches, append(decision.Problems, refused...)))
}

// observe asks the server and no cache: a cache that lagged would repeat a write, or undo an autoscaler's.
// The ConfigMap is nil if there is none.
func (c *Controller) observe(ctx context.Context) (world shard.World, patches *corev1.ConfigMap, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespace := c.workers.Namespace
	deployments, err := c.client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return world, nil, fmt.Errorf("list Deployments: %w", err)
	}
	autoscalers, err := c.client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return world, nil, fmt.Errorf("list HorizontalPodAutoscalers: %w", err)
	}
	world = shard.World{Workers: c.workers, Deployments: deployments.Items, Autoscalers: autoscalers.Items, Patches: map[string]string{}}
	if c.configMap == "" {
		return world, nil, nil
	}
	patches, err = c.client.CoreV1().ConfigMaps(namespace).Get(ctx, c.configMap, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return world, nil, nil
	case err != nil:
		return world, nil, fmt.Errorf("read the ConfigMap %s: %w", c.configMap, err)
	}
	maps.Copy(world.Patches, patches.Data)
	// kubectl puts a file here that is not UTF-8, such as one that PowerShell saved.
	for key, content := range patches.BinaryData {
		world.Patches[key] = string(content)
	}
	return world, patches, nil
}

// watch wakes the controller when something that it observes changes. A change of status alone does not.
func (c *Controller) watch(ctx context.Context, running *sync.WaitGroup) {
	source := func(client cache.Getter, resource string, selector fields.Selector) cache.ListerWatcher {
		return cache.NewListWatchFromClient(client, resource, c.workers.Namespace, selector)
	}
	deployments := source(c.client.AppsV1().RESTClient(), "deployments", fields.Everything())
	wakeOn(ctx, running, c.wake, deployments, &appsv1.Deployment{}, func(a, b *appsv1.Deployment) bool {
		return a.UID != b.UID || a.Generation != b.Generation || !maps.Equal(a.Labels, b.Labels)
	})
	autoscalers := source(c.client.AutoscalingV2().RESTClient(), "horizontalpodautoscalers", fields.Everything())
	wakeOn(ctx, running, c.wake, autoscalers, &autoscalingv2.HorizontalPodAutoscaler{}, func(a, b *autoscalingv2.HorizontalPodAutoscaler) bool {
		return a.Spec.ScaleTargetRef != b.Spec.ScaleTargetRef
	})
	if c.configMap != "" {
		patches := source(c.client.CoreV1().RESTClient(), "configmaps", fields.OneTermEqualSelector("metadata.name", c.configMap))
		wakeOn(ctx, running, c.wake, patches, &corev1.ConfigMap{}, func(a, b *corev1.ConfigMap) bool { return a.ResourceVersion != b.ResourceVersion })
	}
}

func wakeOn[T runtime.Object](ctx context.Context, running *sync.WaitGroup, wake func(), source cache.ListerWatcher, kind T, differ func(a, b T) bool) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{ListerWatcher: source, ObjectType: kind, Handler: cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { wake() },
		DeleteFunc: func(any) { wake() },
		UpdateFunc: func(before, after any) {
			if differ(before.(T), after.(T)) {
				wake()
			}
		},
	}})
	running.Go(func() { informer.RunWithContext(ctx) })
	// What went away before the watch began brings no event.
	running.Go(func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			wake()
		}
	})
}
