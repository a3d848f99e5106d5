package signin

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// commonClaims have values that strangers share or choose, so they only narrow a rule that names somebody.
var commonClaims = []string{
	"iss", "aud", "azp", "exp", "iat", "nbf", "jti", "nonce", "typ", "ver", "acr", "amr", "scope", "auth_time",
	"email_verified", "name", "given_name", "family_name", "nickname", "locale", "zoneinfo",
	"ref", "ref_type", "ref_path", "ref_protected", "base_ref", "head_ref", "sha", "environment", "environment_protected", "deployment_tier",
	"event_name", "workflow", "job_workflow_ref", "pipeline_source", "runner_environment", "repository_visibility", "project_visibility", "user_access_level",
}

// publicIssuers has the hosts at which anybody can get a token, and the claims that say whose a token is there.
var publicIssuers = map[string][]string{
	"token.actions.githubusercontent.com": {"repository", "repository_id", "repository_owner", "repository_owner_id", "enterprise", "enterprise_id", "workflow_ref", "sub"},
	"gitlab.com":                          {"project_path", "project_id", "namespace_path", "namespace_id", "groups_direct", "email", "sub"},
	"accounts.google.com":                 {"hd", "email", "sub"},
	"agent.buildkite.com":                 {"organization_slug", "organization_id", "pipeline_id", "sub"},
	"app.terraform.io":                    {"terraform_organization_name", "terraform_organization_id", "terraform_workspace_id", "sub"},
}

// publicMail has domains at which anybody can get an address.
var publicMail = []string{"gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "live.com", "yahoo.com", "icloud.com", "proton.me", "protonmail.com"}

// ownersPrefix matches a pattern that spells a whole owner out before its star: acme/* and repo:acme/shop:*, but not acme* or repo:*.
var ownersPrefix = regexp.MustCompile(`^[^/]*[^/:]/.*\*$`)

// CheckPattern says what is wrong with one of a claim's values in a rule.
func CheckPattern(claim, pattern string) error {
	domain, anyone := strings.CutPrefix(pattern, "*@")
	switch {
	case pattern == "", anyone && domain == "":
		return errors.New("is empty")
	case anyone && !strings.Contains(domain, "*"), !strings.Contains(pattern, "*"):
		return nil
	case claim == emailClaim:
		return errors.New("must be a whole address, or *@ and a whole domain")
	case anyone, strings.Contains(strings.TrimSuffix(pattern, "*"), "*"):
		return errors.New("may have one *, at its end or before @ and a domain")
	}
	return nil
}

// CheckReach refuses a rule that strangers could match.
func CheckReach(issuer string, rule api.SignInRule) error {
	var host string
	if address, err := url.Parse(issuer); err == nil {
		host = strings.ToLower(address.Hostname())
	}
	owning, public := publicIssuers[host]
	isOpen := func(pattern string) bool {
		if domain, anyone := strings.CutPrefix(pattern, "*@"); anyone {
			return slices.Contains(publicMail, strings.ToLower(domain))
		}
		return pattern == "*" || public && strings.HasSuffix(pattern, "*") && !ownersPrefix.MatchString(pattern)
	}
	for claim, patterns := range rule.Claims {
		names := !slices.Contains(commonClaims, claim) && (!public || slices.Contains(owning, claim))
		if names && !slices.ContainsFunc(patterns, isOpen) {
			return nil
		}
	}
	if public {
		return fmt.Errorf("would match strangers, since anybody can get a token from %s; name your own with one of %s, and put no * before the / that ends the owner",
			host, strings.Join(owning, ", "))
	}
	return errors.New("would match everyone whom the issuer knows; name somebody, with a claim such as groups, email, sub or repository")
}

// IsProtected reports whether nobody on the network can read or change what is sent to an address.
func IsProtected(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	loopback := address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
	return address.Scheme == "https" || address.Scheme == "http" && loopback
}
