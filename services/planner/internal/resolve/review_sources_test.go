package resolve

import (
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

func TestAReviewersCommitLeadsNoCredentialsToASubmodule(t *testing.T) {
	want := func(branch, token string, recurse bool) Want {
		git := &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: "https://git.invalid/a"}, Ref: api.GitRef{Branch: branch}, RecurseSubmodules: recurse}
		return Want{Request: &source.Request{Git: git, Access: source.Access{Token: token}}}
	}
	named := nameSources(new(catalog.Catalog), []Want{want("main", "token", true)})
	for _, c := range []struct {
		want    Want
		refusal unchecked
	}{
		{want("main", "token", true), ""}, {want("mine", "token", false), ""}, {want("mine", "", true), ""}, {want("mine", "token", true), unnamedSubmodules},
	} {
		if got := named.refusal(c.want); got != c.refusal {
			t.Errorf("%+v: got %q, want %q", c.want.Request.Git, got, c.refusal)
		}
	}
}
