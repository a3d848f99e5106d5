package admission

import (
	"crypto/x509"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkIdentityProvider(c *fields.Checker, name string, spec *api.IdentityProviderSpec) {
	at := field.NewPath("spec")
	if len(validation.IsDNS1123Subdomain(name)) == 0 && len(validation.IsDNS1123Label(name)) > 0 {
		c.Refuse(field.NewPath("metadata", "name"), "a provider's name has at most 63 characters, and no dot")
	}
	checkSignInURL(c, at.Child("issuer"), spec.Issuer)
	if spec.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(spec.CA)) {
		c.Refuse(at.Child("ca"), "holds no certificate in PEM")
	}
	if spec.Client == nil && spec.Audience == "" {
		c.Refuse(at, "needs a client, for people with a browser, or an audience, for the identity tokens of CI jobs")
	}
	if spec.Client != nil {
		checkSignInClient(c, at.Child("client"), spec.Client)
	}
	if life := spec.SessionLifetime; life != nil && (life.Duration < time.Minute || life.Duration > limits.SessionHours*time.Hour) {
		c.Refuse(at.Child("sessionLifetime"), "must be from 1m to %dh", limits.SessionHours)
	}
	fields.Distinct(c, at.Child("rules"), spec.Rules, "name", func(rule api.SignInRule) string { return rule.Name })
	for i, rule := range spec.Rules {
		checkSignInRule(c, at.Child("rules").Index(i), spec.Issuer, rule)
	}
}

func checkSignInClient(c *fields.Checker, at *field.Path, client *api.SignInClient) {
	c.Required(at.Child("id"), client.ID)
	checkSignInURL(c, at.Child("gatewayURL"), client.GatewayURL)
	if ref := client.SecretRef; ref != nil {
		c.Required(at.Child("secretRef", "namespace"), ref.Namespace)
		c.Required(at.Child("secretRef", "name"), ref.Name)
		c.SecretReference(at.Child("secretRef"), ref)
	}
	for i, scope := range client.Scopes {
		if len(strings.Fields(scope)) != 1 {
			c.Refuse(at.Child("scopes").Index(i), "must be one word")
		}
	}
}

// checkSignInURL never quotes the address, which may hold a password.
func checkSignInURL(c *fields.Checker, at *field.Path, text string) {
	switch address, err := url.Parse(text); {
	case text == "":
		c.Required(at, text)
	case err != nil || address.Host == "" || !signin.IsProtected(address):
		c.Refuse(at, "must be a URL that begins with https://, or with http:// on loopback")
	case address.User != nil || strings.ContainsAny(text, "?# "):
		c.Refuse(at, "must have no user, query, fragment or space")
	}
}

func checkSignInRule(c *fields.Checker, at *field.Path, issuer string, rule api.SignInRule) {
	c.Required(at.Child("name"), rule.Name)
	c.Name(at.Child("name"), rule.Name)
	for _, claim := range slices.Sorted(maps.Keys(rule.Claims)) {
		at := at.Child("claims").Key(claim)
		if len(rule.Claims[claim]) == 0 {
			c.Refuse(at, "needs a value")
		}
		for i, pattern := range rule.Claims[claim] {
			if err := signin.CheckPattern(claim, pattern); err != nil {
				c.Refuse(at.Index(i), "%v", err)
			}
		}
	}
	if err := signin.CheckReach(issuer, rule); err != nil {
		c.Refuse(at.Child("claims"), "%v", err)
	}
	checkRights(c, at, new(rule.Rights()))
}
