package controller

import (
	"context"
	"maps"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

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
