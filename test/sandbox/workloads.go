package sandbox

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// NodeName is the name of the one node of a cluster with workloads.
const NodeName = "node"

func (s *Sandbox) startWorkloads(ctx context.Context, c *Cluster) error {
	stages, err := tools.KwokStages(ctx)
	if err != nil {
		return err
	}
	kubeconfig := "--kubeconfig=" + c.AdminKubeconfig
	kwokArgs := []string{kubeconfig, "--manage-all-nodes=true", "--cidr=10.244.0.0/16"}
	for _, stage := range stages {
		kwokArgs = append(kwokArgs, "--config="+stage)
	}
	kwok, err := s.run(ctx, tools.Kwok, c.Name, kwokArgs...)
	if err != nil {
		return err
	}
	common := []string{kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	scheduler, err := s.run(ctx, tools.Scheduler, c.Name, common...)
	if err != nil {
		return err
	}
	// On a busy machine a late heartbeat would taint the node and evict its pods.
	manager, err := s.run(ctx, tools.ControllerManager, c.Name, append(common, "--controllers=*,-node-lifecycle-controller",
		"--root-ca-file="+s.path("ca.crt"), "--service-account-private-key-file="+s.path("server.key"),
		"--flex-volume-plugin-dir="+s.path("volume-plugins"))...)
	if err != nil {
		return err
	}
	if err := c.addNode(ctx); err != nil {
		return err
	}
	if err := manager.await(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}); err != nil {
		return err
	}
	return c.runCanary(ctx, scheduler, kwok)
}

func (c *Cluster) addNode(ctx context.Context) error {
	nodes := c.Client.CoreV1().Nodes()
	node, err := nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:   NodeName,
		Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: NodeName},
	}}, metav1.CreateOptions{})
	if err == nil {
		// Admission taints a new node as not ready, and the controller that would lift that is off.
		node.Spec.Taints, node.ResourceVersion = nil, ""
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("add a node: %w", err)
	}
	return nil
}

// runCanary sees one pod through, which shows that the scheduler and kwok both work.
func (c *Cluster) runCanary(ctx context.Context, scheduler, kwok *Process) error {
	pods := c.Client.CoreV1().Pods(metav1.NamespaceSystem)
	canary, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "canary"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "canary", Image: "canary"}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	until := func(done func(*corev1.Pod) bool) func(context.Context) error {
		return func(ctx context.Context) error {
			pod, err := pods.Get(ctx, canary.Name, metav1.GetOptions{})
			if err == nil && !done(pod) {
				return errors.New("the first pod is still pending")
			}
			return err
		}
	}
	if err := kwok.await(ctx, until(func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning || scheduler.Exited() })); err != nil {
		return err
	}
	if err := scheduler.await(ctx, until(func(p *corev1.Pod) bool { return p.Spec.NodeName != "" })); err != nil {
		return err
	}
	return pods.Delete(ctx, canary.Name, *metav1.NewDeleteOptions(0))
}
