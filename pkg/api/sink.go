package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindWebhookSink is the kind of a WebhookSink.
const KindWebhookSink Kind = "WebhookSink"

// WebhookSink gets Tender's notices over HTTP.
type WebhookSink struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   WebhookSinkSpec   `json:"spec"`
	Status WebhookSinkStatus `json:"status,omitzero"`
}

// Secret is the key of the sink's Secret.
func (s *WebhookSink) Secret() Key {
	return Key{Kind: KindSecret, Namespace: s.Spec.SecretRef.Namespace, Name: s.Spec.SecretRef.Name}
}

// WebhookSinkSpec says which notices go where.
type WebhookSinkSpec struct {
	// URL is the receiver's address, or a chat's incoming webhook. With a Format, it may be in the Secret instead.
	URL string `json:"url,omitempty"`
	// Format is that of the receiver. The default is signed CloudEvents.
	Format SinkFormat `json:"format,omitempty"`
	// Types are such as dev.tender.unit.failed.v1, unit.failed or unit.*. Without any, a sink of CloudEvents gets every
	// notice, and any other gets faults, recoveries and what waits for a person.
	Types []string `json:"types,omitempty"`
	// SecretRef names a Secret with the signing key under "secret" and, if the server needs one, a CA under "ca.crt".
	// With a Format it has that service's settings in place of the signing key.
	SecretRef corev1.SecretReference `json:"secretRef,omitzero"`
}

// Signed reports whether the sink gets signed CloudEvents.
func (s WebhookSinkSpec) Signed() bool { return s.Format == "" || s.Format == FormatCloudEvents }

// SinkFormat says what kind of service a WebhookSink is.
type SinkFormat string

// The formats.
const (
	FormatCloudEvents  SinkFormat = "CloudEvents"
	FormatSlack        SinkFormat = "Slack"
	FormatTeams        SinkFormat = "Teams"
	FormatDiscord      SinkFormat = "Discord"
	FormatWebex        SinkFormat = "Webex"
	FormatTelegram     SinkFormat = "Telegram"
	FormatSMTP         SinkFormat = "SMTP"
	FormatAlertmanager SinkFormat = "Alertmanager"
)

// WebhookSinkStatus says how far delivery has come.
type WebhookSinkStatus struct {
	// Delivered counts the notices that the sink took, and Dropped those that it refused for good.
	Delivered        int         `json:"delivered"`
	Dropped          int         `json:"dropped,omitempty"`
	LastDeliveryTime metav1.Time `json:"lastDeliveryTime,omitzero"`
	LastDeliveredID  string      `json:"lastDeliveredID,omitempty"`
	LastError        string      `json:"lastError,omitempty"`
	LastErrorTime    metav1.Time `json:"lastErrorTime,omitzero"`
	// Failures counts the failed attempts at the notice whose turn it is.
	Failures      int                `json:"failures,omitempty"`
	NextRetryTime metav1.Time        `json:"nextRetryTime,omitzero"`
	Conditions    []metav1.Condition `json:"conditions,omitempty"`
}
