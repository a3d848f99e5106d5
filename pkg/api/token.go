package api

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/limits"
)

// KindToken is the kind of a Token.
const KindToken Kind = "Token"

// Token is a credential for HTTP and NATS. Tender keeps only the digest of its secret.
type Token struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   TokenSpec   `json:"spec"`
	Status TokenStatus `json:"status,omitzero"`
}

// TokenStatus is what Tender has seen of a token.
type TokenStatus struct {
	// LastUsed is the time of a request over HTTP or of a login to NATS. Uses in the ten minutes after it are not recorded.
	LastUsed *metav1.Time `json:"lastUsed,omitempty"`
}

// Role is what the holder of a token may do.
type Role string

// The roles.
const (
	// RoleAdmin may do everything.
	RoleAdmin Role = "admin"
	// RoleViewer reads everything but Secrets and tokens.
	RoleViewer Role = "viewer"
	// RoleReviewer is a viewer that may also ask for a plan, which is made without the values of Secrets.
	RoleReviewer Role = "reviewer"
	// RolePublisher sends events, and learns what became of its own.
	RolePublisher Role = "publisher"
	// RoleTenant changes and reads the objects of one tenant, and no others.
	RoleTenant Role = "tenant"
)

// OnlyReads reports whether the role is a viewer's or a reviewer's, which send no events.
func (r Role) OnlyReads() bool { return r == RoleViewer || r == RoleReviewer }

// TokenSpec says who may do what.
type TokenSpec struct {
	Role Role `json:"role"`
	// SHA256 is the sum of the token's text, in hexadecimal.
	SHA256 string `json:"sha256"`
	// Tenant is whose objects a token of the role tenant is for.
	Tenant Tenant `json:"tenant,omitzero"`
	// Expires is when the token ends. With none it lasts until it is revoked.
	Expires *metav1.Time `json:"expires,omitempty"`
	// Objects lets a publisher send the events that change stored objects.
	Objects *ObjectGrant `json:"objects,omitempty"`
	// ClusterLabels are the label keys that a publisher may set on clusters and remove from them, with any event.
	// If Objects names namespaces, the cluster must be in one.
	ClusterLabels []string `json:"clusterLabels,omitempty"`
	// EventsPerSecond is the lasting rate. Ten seconds' worth may come at once. The default is 100, and none for an admin.
	EventsPerSecond int `json:"eventsPerSecond,omitempty"`
	// SignIn is set in a Session, and never in a Token.
	SignIn SignIn `json:"signIn,omitzero"`
}

// ObjectGrant names the objects that a publisher may change: those of one of the kinds, in one of the namespaces.
// A kind that has no namespace needs only to be among the kinds. With no kinds, the namespaces only bound ClusterLabels.
type ObjectGrant struct {
	Kinds      []Kind   `json:"kinds"`
	Namespaces []string `json:"namespaces,omitempty"`
}

// Grantable is false for the kinds through which a grant could be widened.
func (k Kind) Grantable() bool {
	return k != KindToken && k != KindIdentityProvider && k != KindSession && k != KindFleetSync
}

// IsSession reports whether somebody has signed in for the token.
func (s *TokenSpec) IsSession() bool { return s.SignIn != SignIn{} }

// Rate is how many events a second the token may send, or 0 for any number.
func (s *TokenSpec) Rate() int {
	if s.EventsPerSecond == 0 && s.Role != RoleAdmin {
		return limits.EventsPerSecond
	}
	return s.EventsPerSecond
}

// CheckExpiry returns a TokenExpiredError from the moment at which the token ends.
func (s *TokenSpec) CheckExpiry(now time.Time) error {
	if s.Expires != nil && !now.Before(s.Expires.Time) {
		return TokenExpiredError{At: s.Expires.Time}
	}
	return nil
}

// TokenExpiredError says when a token has ended.
type TokenExpiredError struct{ At time.Time }

func (e TokenExpiredError) Error() string {
	return fmt.Sprintf("the token has expired, at %s", e.At.UTC().Format(time.RFC3339))
}
