package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

const maxEventMessage = 1024

// report is a problem under one version of the ConfigMap. After an edit that does not cure the problem, it is reported again.
type report struct {
	shard.Problem
	version string
}

// report logs each problem once, and makes an Event of it. The value in c.reported says that its Event, if it gets one, is stored.
func (c *Controller) report(ctx context.Context, patches *corev1.ConfigMap, problems []shard.Problem) error {
	var version string
	if patches != nil {
		version = patches.ResourceVersion
	} else if c.configMap != "" {
		problems = append(problems, shard.Problem{Reason: shard.ReasonNoConfigMap, Message: "the ConfigMap " + c.configMap + " does not exist, so no patches apply"})
	}
	var failures []error
	known := c.reported
	c.reported = map[report]bool{}
	for _, problem := range problems {
		r := report{problem, version}
		stored, logged := known[r]
		if !logged {
			c.log.Warn("the shards' Deployments need attention", "reason", r.Reason, "problem", r.Message)
		}
		var err error
		if !stored && patches != nil {
			err = c.createEvent(ctx, patches, r)
		}
		c.reported[r] = err == nil
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// createEvent names the Event after its content, so that the next leader does not repeat it.
func (c *Controller) createEvent(ctx context.Context, about *corev1.ConfigMap, r report) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sum, now := sha256.Sum256([]byte(string(about.UID)+r.version+r.Message)), metav1.Now()
	_, err := c.client.CoreV1().Events(about.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", shard.Manager, sum[:10])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: about.Namespace, Name: about.Name, UID: about.UID, ResourceVersion: r.version,
		},
		Type: corev1.EventTypeWarning, Reason: string(r.Reason), Message: strings.ToValidUTF8(r.Message[:min(len(r.Message), maxEventMessage)], ""),
		Source: corev1.EventSource{Component: shard.Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create an Event: %w", err)
	}
	return nil
}
