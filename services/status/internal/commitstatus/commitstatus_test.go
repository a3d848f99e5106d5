package commitstatus

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestStatusesURL(t *testing.T) {
	for _, c := range []struct {
		provider                 api.GitProvider
		apiURL, repository, want string
	}{
		{api.GitHub, "", "https://github.com/acme/fleet.git", "https://api.github.com/repos/acme/fleet/statuses/"},
		{api.GitHub, "", "ssh://git@ssh.github.com:443/acme/fleet", "https://api.github.com/repos/acme/fleet/statuses/"},
		{api.GitHub, "", "https://acme.ghe.com/acme/fleet/", "https://api.acme.ghe.com/repos/acme/fleet/statuses/"},
		{api.GitHub, "", "ssh://git@git.example.org:2222/acme/fleet.git", "https://git.example.org/api/v3/repos/acme/fleet/statuses/"},
		{api.GitHub, "https://api.example.org/", "https://git.example.org/acme/fleet", "https://api.example.org/repos/acme/fleet/statuses/"},
		{api.GitLab, "", "https://u:p@git.example.org:8443/a/b/fleet.git", "https://git.example.org:8443/api/v4/projects/a%2Fb%2Ffleet/statuses/"},
		{api.GitLab, "https://example.org/lab/api/v4", "https://example.org/lab/a/fleet.git", "https://example.org/lab/api/v4/projects/a%2Ffleet/statuses/"},
		{api.GitLab, "https://example.org/lab/api/v4", "ssh://git@example.org/lab/fleet.git", "https://example.org/lab/api/v4/projects/lab%2Ffleet/statuses/"},
	} {
		if got, err := statusesURL(api.CommitStatus{Provider: c.provider, APIURL: c.apiURL}, c.repository); got != c.want || err != nil {
			t.Errorf("%s of %s: got %q, %v, want %q", c.provider, c.repository, got, err, c.want)
		}
	}
}

func TestRolloutMark(t *testing.T) {
	outstanding := func(state api.State) []contract.Outstanding {
		return []contract.Outstanding{{Unit: api.UnitStatus{State: state, Message: "a cluster's text"}}}
	}
	for name, c := range map[string]struct {
		progress contract.Progress
		state    wire.CommitState
		says     string
	}{
		"done":             {contract.Progress{Done: true, Clusters: 3}, wire.CommitDeployed, "on 3 clusters"},
		"at a manual gate": {contract.Progress{Done: true, Promotions: []contract.PromotionProgress{{}}}, wire.CommitDeployed, "gate"},
		"under way":        {contract.Progress{Outstanding: outstanding(api.StateProvisioning)}, wire.CommitRollingOut, "rolling out"},
		"a unit fails":     {contract.Progress{Outstanding: outstanding(api.StateFailed)}, wire.CommitFailed, "fails"},
		"held":             {contract.Progress{Stuck: true}, wire.CommitFailed, "held"},
	} {
		got := rolloutMark(api.AppliedCommit{Commit: api.Commit{Revision: "sha1:x@sha1:abc"}}, c.progress)
		if got.Hash != "abc" || got.State != c.state || !strings.Contains(got.Description, c.says) || strings.Contains(got.Description, "text") {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.state, c.says)
		}
	}
}

func TestMarksDue(t *testing.T) {
	// A mark is written as its hash and its state.
	for _, c := range []struct {
		last, now string
		want      []string
	}{
		{" ", "a RollingOut", []string{"a RollingOut"}},
		{"a RollingOut", "a RollingOut", nil},
		{"a RollingOut", "a Failed", []string{"a Failed"}},
		{"a Failed", "a RollingOut", nil},
		{"a Failed", "a Deployed", []string{"a Deployed"}},
		{"a Deployed", "a Failed", nil},
		{"a RollingOut", "b Deployed", []string{"a Superseded", "b Deployed"}},
		{"a Failed", "b RollingOut", []string{"b RollingOut"}},
	} {
		mark := func(text string) wire.CommitMark {
			hash, state, _ := strings.Cut(text, " ")
			return wire.CommitMark{Hash: hash, State: wire.CommitState(state)}
		}
		var got []string
		for _, due := range marksDue(mark(c.last), mark(c.now)) {
			got = append(got, due.Hash+" "+string(due.State))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q, then %q: got %q, want %q", c.last, c.now, got, c.want)
		}
	}
}

func TestRefusalFitsGitHubAndQuotesNoMessage(t *testing.T) {
	refused := api.RefusedCommit{Problems: []api.FileProblem{{Message: "no place"}, {File: "fleet/🚀\n.yaml", Line: 7, Message: "hidden"}}}
	if got, want := describe(refusalMark(refused)), "Refused, and nothing changed: 2 problems, at fleet/??.yaml:7"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, letter := range []string{"a", "é"} {
		refused.Problems[1].File = strings.Repeat(letter, 500)
		if got := describe(refusalMark(refused)); utf8.RuneCountInString(got) > 140 || !utf8.ValidString(got) {
			t.Errorf("GitHub would refuse %q", got)
		}
	}
}
