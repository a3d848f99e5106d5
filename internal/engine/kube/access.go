package kube

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedauthorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// MayWriteSecrets asks the cluster whether the client may, in one namespace or with "" in all.
func (c *Client) MayWriteSecrets(ctx context.Context, namespace string) (bool, error) {
	authorization, err := typedauthorizationv1.NewForConfig(c.Bound(ctx))
	if err != nil {
		return false, err
	}
	for _, verb := range []string{"create", "patch", "update"} {
		question := &authorizationv1.SelfSubjectAccessReview{}
		question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: "secrets"}
		answer, err := authorization.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		switch {
		case errors.As(err, new(unconfirmedGuise)):
			return false, nil // Nothing is ever sent as this user.
		case err != nil:
			return false, err
		case answer.Status.Allowed:
			return true, nil
		}
	}
	return false, nil
}
