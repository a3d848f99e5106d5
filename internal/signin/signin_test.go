package signin_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhomTheRulesName(t *testing.T) {
	provider := parse[api.IdentityProviderSpec](t, `rules:
- {name: admins, claims: {groups: [platform, sre]}}
- {name: main, claims: {repository: [acme/shop], ref: [refs/heads/main, refs/tags/v*]}}
- {name: owner, claims: {repository: [acme/*]}}
- {name: kim, claims: {email: [kim@example.org]}}
- {name: staff, claims: {email: ["*@example.com"]}}
- {name: typed, claims: {project_id: ["12345678901234567"], ref_protected: ["true"]}}
- {name: nested, claims: {realm_access.roles: [ops]}}
- {name: empty}`)
	for _, c := range []struct{ claims, wanted, want string }{
		{`{sub: a, groups: [x, sre], email: ada@example.com, email_verified: true}`, "", "corp:ada@example.com admins"},
		{`{sub: a, groups: [x, sre], email: ada@example.com, email_verified: true}`, "staff", "corp:ada@example.com staff"},
		{`{sub: a, groups: sre}`, "", "corp:a admins"},
		{`{sub: a, groups: [sre]}`, "staff", `no rule called "staff"`},
		{`{sub: a, groups: [SRE, sre-interns]}`, "", "no rule"},
		{`{sub: a}`, "empty", "no rule"},
		{`{sub: a, repository: acme/shop, ref: refs/tags/v1}`, "", "corp:a main"},
		{`{sub: a, repository: acme/shop, ref: refs/heads/main2}`, "", "corp:a owner"},
		{`{sub: a, repository: acme/shop}`, "", "corp:a owner"},
		{`{sub: a, repository: acme-not/shop, ref: refs/heads/main}`, "", "no rule"},
		{`{sub: a, email: Ada@Example.com, email_verified: "true"}`, "", "corp:Ada@Example.com staff"},
		{`{sub: a, email: ada@example.com}`, "", "has not verified the email"},
		{`{sub: a, email: ada@example.com, email_verified: "false"}`, "", "has not verified the email"},
		{`{sub: a, email: ada@example.com, email_verified: false, groups: [sre]}`, "", "corp:a admins"},
		{`{sub: ada@example.com, groups: [sre]}`, "", "corp:sub:ada@example.com admins"},
		{`{sub: a, email: ada@example.com.example.org, email_verified: true}`, "", "no rule"},
		{`{sub: a, email: ada@not-example.com, email_verified: true}`, "", "no rule"},
		{`{sub: a, email: "\u212Aim@example.org", email_verified: true}`, "", "no rule"},
		{`{sub: a, project_id: 12345678901234567, ref_protected: true}`, "", "corp:a typed"},
		{`{sub: a, realm_access: {roles: [ops]}}`, "", "corp:a nested"},
		{`{groups: [sre]}`, "", "no usable claim sub"},
		{`{sub: "a\nb", groups: [sre]}`, "", "no usable claim sub"},
		{`{sub: "a\u202eb", groups: [sre]}`, "", "no usable claim sub"},
	} {
		who, rule, err := signin.Admit("corp", &provider, parse[signin.Claims](t, c.claims), c.wanted)
		if got := who.Person() + " " + rule.Name; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.claims, got, err, c.want)
		}
	}
	provider.NameClaim = "email"
	if _, _, err := signin.Admit("corp", &provider, parse[signin.Claims](t, `{sub: a, email: ada@example.com, groups: [sre]}`), ""); err == nil {
		t.Error("an unverified email has named somebody")
	}
}

func TestRulesThatStrangersCouldMatchAreRefused(t *testing.T) {
	const github, gitlab, google, own = "https://token.actions.githubusercontent.com", "https://GitLab.com:443/", "https://accounts.google.com", "https://id.example.com"
	for _, c := range []struct {
		issuer, claims string
		taken          bool
	}{
		{github, `{repository: [acme/shop], ref: ["*"]}`, true},
		{github, `{repository: [acme/*]}`, true},
		{github, `{sub: ["repo:acme/shop:*"]}`, true},
		{github, `{repository_owner_id: ["42"]}`, true},
		{github, `{ref: [refs/heads/main], environment: [production]}`, false},
		{github, `{repository: [acme*]}`, false},
		{github, `{repository: [acme/shop, "*"]}`, false},
		{github, `{repository_owner_id: ["4*"]}`, false},
		{github, `{sub: ["repo:*"]}`, false},
		{github, `{actor: [ada]}`, false},
		{github, `{job_workflow_ref: [acme/shared/*]}`, false},
		{gitlab, `{project_path: [acme/*]}`, true},
		{gitlab, `{user_login: [ada]}`, false},
		{google, `{hd: [example.com]}`, true},
		{google, `{email: [ada@gmail.com]}`, true},
		{google, `{email: ["*@GMail.com"]}`, false},
		{own, `{groups: [team-*]}`, true},
		{own, `{email: ["*@example.com"]}`, true},
		{own, `{}`, false},
		{own, `{sub: ["*"]}`, false},
		{own, `{email_verified: ["true"], aud: [tender], ref: [main]}`, false},
	} {
		if err := signin.CheckReach(c.issuer, api.SignInRule{Claims: parse[map[string][]string](t, c.claims)}); (err == nil) != c.taken {
			t.Errorf("%s at %s: %v", c.claims, c.issuer, err)
		}
	}
	for pattern, taken := range map[string]bool{
		"ref v*": true, "email *@example.com": true, "upn *@example.com": true,
		"ref ": false, "ref */main": false, "ref a*b*": false, "email ada@example.com*": false, "email *example.com": false, "email *@": false, "upn *@*": false,
	} {
		claim, value, _ := strings.Cut(pattern, " ")
		if err := signin.CheckPattern(claim, value); (err == nil) != taken {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}

func TestWhichEditsEndASession(t *testing.T) {
	const stored = `{issuer: "https://a", client: {id: x, gatewayURL: "https://g"}, rules: [{name: r, claims: {sub: [a]}, role: viewer}]}`
	who, _, err := signin.Admit("corp", new(parse[api.IdentityProviderSpec](t, stored)), parse[signin.Claims](t, `{sub: a}`), "")
	if err != nil {
		t.Fatal(err)
	}
	for edit, ends := range map[[2]string]bool{
		{"https://a", "https://b"}: true, {"id: x", "id: z"}: true, {"viewer", "admin"}: true, {"[a]", "[b]"}: true, {"name: r", "name: s"}: true,
		{"https://g", "https://h"}: false, {"rules: [", "rules: [{name: other}, "}: false, {"rules:", "ca: new, rules:"}: false,
	} {
		if _, stands := signin.RuleOf(new(parse[api.IdentityProviderSpec](t, strings.Replace(stored, edit[0], edit[1], 1))), who); stands == ends {
			t.Errorf("%q: the session stands: %t", edit, stands)
		}
	}
}

func TestOnePersonsSessionsShareARate(t *testing.T) {
	key := func(n int, subject string) string {
		return string(signin.RateKey(signin.SessionName(fmt.Sprint(n)), &api.TokenSpec{SignIn: api.SignIn{Provider: "corp", Subject: subject}}))
	}
	if key(1, "a") != key(2, "a") || key(1, "a") == key(1, "b") || signin.RateKey("ci", &api.TokenSpec{}) != "ci" {
		t.Errorf("the keys are %s, %s and %s", key(1, "a"), key(2, "a"), key(1, "b"))
	}
}
