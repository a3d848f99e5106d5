// Package signin decides whom an identity provider's rules name. It does no I/O.
package signin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Admit finds the rule for some verified claims: the first that matches, or the one that is wanted.
func Admit(name string, provider *api.IdentityProviderSpec, claims Claims, wanted string) (api.SignIn, api.SignInRule, error) {
	who := api.SignIn{Provider: name, Subject: claims.one("sub"), Name: nameOf(provider, claims)}
	switch {
	case !isName(who.Subject):
		return who, api.SignInRule{}, errors.New("the provider's token has no usable claim sub")
	case !isName(who.Name):
		return who, api.SignInRule{}, fmt.Errorf("the provider's token has no usable name in the claim %q%s", provider.NameClaim, claims.emailNote())
	}
	for _, rule := range provider.Rules {
		if (wanted == "" || wanted == rule.Name) && matches(rule, claims) {
			who.Rule, who.Basis = rule.Name, Basis(provider, rule)
			return who, rule, nil
		}
	}
	which := "no rule"
	if wanted != "" {
		which = fmt.Sprintf("no rule called %.63q", wanted)
	}
	return who, api.SignInRule{}, fmt.Errorf("%s of the identity provider %s names %s%s", which, name, who.Name, claims.emailNote())
}

// Basis is the digest of all that a session rests on. A new CA, client secret or address of the gateway leaves it as it is.
func Basis(provider *api.IdentityProviderSpec, rule api.SignInRule) api.Digest {
	bare := api.IdentityProviderSpec{Issuer: provider.Issuer, Audience: provider.Audience, NameClaim: provider.NameClaim, Rules: []api.SignInRule{rule}}
	if provider.Client != nil {
		bare.Client = &api.SignInClient{ID: provider.Client.ID}
	}
	return wire.Sum(wire.Canonical(bare))
}

// RuleOf returns the rule that a sign-in rests on, if the provider still has it unchanged.
func RuleOf(provider *api.IdentityProviderSpec, who api.SignIn) (rule api.SignInRule, stands bool) {
	at := slices.IndexFunc(provider.Rules, func(rule api.SignInRule) bool { return rule.Name == who.Rule })
	if at < 0 || Basis(provider, provider.Rules[at]) != who.Basis {
		return rule, false
	}
	return provider.Rules[at], true
}

func nameOf(provider *api.IdentityProviderSpec, claims Claims) string {
	subject := claims.one("sub")
	switch email := claims.one(emailClaim); {
	case provider.NameClaim != "":
		return claims.one(provider.NameClaim)
	case isName(email):
		return email
	case strings.Contains(subject, "@"):
		return "sub:" + subject // It must not pass for somebody's verified email.
	}
	return subject
}

func isName(text string) bool {
	return text != "" && len(text) <= limits.PersonBytes && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func matches(rule api.SignInRule, claims Claims) bool {
	for claim, patterns := range rule.Claims {
		fitsOne := func(value string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return fits(claim, pattern, value) })
		}
		if !slices.ContainsFunc(claims.values[claim], fitsOne) {
			return false
		}
	}
	return len(rule.Claims) > 0
}

func fits(claim, pattern, value string) bool {
	if claim == emailClaim {
		pattern, value = lowerASCII(pattern), lowerASCII(value)
	}
	if domain, anyone := strings.CutPrefix(pattern, "*@"); anyone {
		_, actual, _ := strings.Cut(value, "@")
		return actual == domain
	}
	if prefix, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(value, prefix)
	}
	return value == pattern
}

// lowerASCII leaves other letters alone, since Unicode would turn the Kelvin sign into a k.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, text)
}
