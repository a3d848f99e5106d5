package keeper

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

// report is a problem under one version of the ConfigMap. An edit that does not cure it has it told again.
type report struct {
	shard.Problem
	version string
}

// report tells of each problem once. The value in k.reported says that its Event, if it gets one, is stored.
func (k *Keeper) report(ctx context.Context, patches *corev1.ConfigMap, problems []shard.Problem) error {
	var version string
	if patches != nil {
		version = patches.ResourceVersion
	} else if k.configMap != "" {
		problems = append(problems, shard.Problem{Reason: shard.ReasonNoConfigMap, Message: "the ConfigMap " + k.configMap + " does not exist, so no patches apply"})
	}
	var failures []error
	known := k.reported
	k.reported = map[report]bool{}
	for _, problem := range problems {
		r := report{problem, version}
		stored, logged := known[r]
		if !logged {
			k.log.Warn("the shards' Deployments need attention", "reason", r.Reason, "problem", r.Message)
		}
		var err error
		if !stored && patches != nil {
			err = k.createEvent(ctx, patches, r)
		}
		k.reported[r], failures = err == nil, append(failures, err)
	}
	return errors.Join(failures...)
}

// createEvent names the Event after its content, so that the next leader does not repeat it.
func (k *Keeper) createEvent(ctx context.Context, about *corev1.ConfigMap, r report) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sum, now := sha256.Sum256([]byte(string(about.UID)+r.version+r.Message)), metav1.Now()
	_, err := k.client.CoreV1().Events(about.Namespace).Create(ctx, &corev1.Event{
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
