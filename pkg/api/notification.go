package api

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Secret is the key of the notification's Secret, if it has one.
func (n Notification) Secret() (key Key, has bool) {
	ref := n.NotificationRef
	if ref == nil || ref.Name == "" || n.Type == NotifyKubernetesEvent {
		return key, false
	}
	return Key{Kind: KindSecret, Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), Name: ref.Name}, true
}
