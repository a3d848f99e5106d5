package e2e

import (
	"fmt"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// wantAllowed works out which connections the NetworkPolicies allow, as FROM>TO:PORT, since the sandbox has no network
// to enforce them. A stranger is another pod of the namespace.
func (c *cluster) wantAllowed(want ...string) {
	f := c.f
	f.t.Helper()
	pods, err := c.Client.CoreV1().Pods(f.ns).List(f.t.Context(), metav1.ListOptions{})
	f.must(err)
	policies, err := c.Client.NetworkingV1().NetworkPolicies(f.ns).List(f.t.Context(), metav1.ListOptions{})
	f.must(err)
	selects := func(selector *metav1.LabelSelector, pod labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		f.must(err)
		return parsed.Matches(pod)
	}
	allows := func(from, to labels.Set, port int32) bool {
		isolated := false
		for _, policy := range policies.Items {
			if !selects(&policy.Spec.PodSelector, to) {
				continue
			}
			isolated = true
			for _, rule := range policy.Spec.Ingress {
				onPort := slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntVal == port })
				if onPort && (rule.From == nil || slices.ContainsFunc(rule.From, func(p networkingv1.NetworkPolicyPeer) bool { return selects(p.PodSelector, from) })) {
					return true
				}
			}
		}
		return !isolated
	}
	name := func(pod labels.Set) string {
		if pod.Has("tender.dev/shard") {
			return "shard"
		}
		return pod["app.kubernetes.io/component"]
	}
	senders := map[string]labels.Set{"stranger": {"name": "stranger"}}
	for _, pod := range pods.Items {
		senders[name(pod.Labels)] = pod.Labels
	}
	allowed := map[string]bool{}
	for _, pod := range pods.Items {
		for _, port := range pod.Spec.Containers[0].Ports {
			for sender, from := range senders {
				if allows(from, pod.Labels, port.ContainerPort) {
					allowed[fmt.Sprintf("%s>%s:%d", sender, name(pod.Labels), port.ContainerPort)] = true
				}
			}
		}
	}
	equal(f, "the allowed connections", slices.Sorted(maps.Keys(allowed)), slices.Sorted(slices.Values(want)))
}
