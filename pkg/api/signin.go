package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds of sign-in.
const (
	KindIdentityProvider Kind = "IdentityProvider"
	KindSession          Kind = "Session"
)

// ClientSecretKey is the key of the client's secret in an IdentityProvider's Secret.
const ClientSecretKey = "client-secret"

// IdentityProvider is an OpenID Connect issuer, with the rules that say what its people or CI jobs may do.
type IdentityProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec IdentityProviderSpec `json:"spec"`
}

// IdentityProviderSpec needs a Client, an Audience or both.
type IdentityProviderSpec struct {
	// Issuer is the claim iss, letter for letter.
	Issuer string `json:"issuer"`
	// CA holds certificates in PEM, which are trusted for this issuer in place of the system's.
	CA string `json:"ca,omitempty"`
	// Client lets people sign in with a browser.
	Client *SignInClient `json:"client,omitempty"`
	// Audience lets jobs present an identity token that was made for it.
	Audience string `json:"audience,omitempty"`
	// NameClaim names the person in the history. The default is a verified email, or else sub.
	NameClaim string `json:"nameClaim,omitempty"`
	// SessionLifetime is by default eight hours after a sign-in with a browser, and one hour for an identity token.
	SessionLifetime *metav1.Duration `json:"sessionLifetime,omitempty"`
	// Rules are tried in order, and the first that matches counts.
	Rules []SignInRule `json:"rules,omitempty"`
}

// SignInClient is Tender as it is registered with a provider.
type SignInClient struct {
	ID string `json:"id"`
	// SecretRef names a Secret with the key client-secret. A public client has none.
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`
	// GatewayURL is where browsers reach the gateway. The provider sends them back to /signin/callback/NAME under it.
	GatewayURL string `json:"gatewayURL"`
	// Scopes are asked for besides openid. The default is email and profile.
	Scopes []string `json:"scopes,omitempty"`
}

// SignInRule gives a role to those whose claims match. The fields after Claims mean what they mean in a Token.
type SignInRule struct {
	Name string `json:"name"`
	// Claims must all match, each with one of its values. A value may end in *, and an email may be *@domain.
	Claims map[string][]string `json:"claims"`

	Role            Role         `json:"role"`
	Tenant          Tenant       `json:"tenant,omitzero"`
	Objects         *ObjectGrant `json:"objects,omitempty"`
	ClusterLabels   []string     `json:"clusterLabels,omitempty"`
	EventsPerSecond int          `json:"eventsPerSecond,omitempty"`
}

// Rights is what the rule gives, as a token with no secret.
func (r SignInRule) Rights() TokenSpec {
	return TokenSpec{Role: r.Role, Tenant: r.Tenant, Objects: r.Objects, ClusterLabels: r.ClusterLabels, EventsPerSecond: r.EventsPerSecond}
}

// Session is the short-lived token that a sign-in is traded for. Only Tender makes one, so nobody can choose its person.
type Session struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec TokenSpec `json:"spec"`
}

// SignIn says whose a session is, and which rule gave it.
type SignIn struct {
	Provider string `json:"provider"`
	Rule     string `json:"rule"`
	// Basis is the digest of the rule and of the provider's settings. The session ends when they change.
	Basis Digest `json:"basis"`
	// Name is what the provider calls the person or job, and Subject is its claim sub.
	Name    string `json:"name"`
	Subject string `json:"subject"`
}

// Person is the name in the history, such as corp:ada@example.com. No token's name has a colon.
func (s SignIn) Person() string { return s.Provider + ":" + s.Name }
