package source

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAMirrorFetchesOnlyWhatDiffers(t *testing.T) {
	r := newRepository(t)
	var pairs []string
	for i := range 200 {
		pairs = append(pairs, fmt.Sprintf("%d/%d.yaml", i%4, i), string(wire.DigestOf(i)))
	}
	first := r.commit(pairs...)
	var sent atomic.Int64
	web := serve(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := httptest.NewRecorder()
		r.handler().ServeHTTP(answer, request)
		sent.Add(int64(answer.Body.Len()))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	sshAddress, sshAccess, _ := r.serveSSH(newKey())
	overHTTP := Request{Git: &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: web.URL + "/repo"}, Ref: api.GitRef{Name: "HEAD"}}}
	overSSH := Request{Git: &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: sshAddress}, Ref: api.GitRef{Name: "HEAD"}}, Access: sshAccess}
	var mirror, sshMirror Mirror
	var whole int64
	for _, step := range []struct {
		name, branch string
		do           func()
		small        bool
	}{
		{"the first commit", "master", func() {}, false},
		{"an edit", "master", func() { r.commit("1/1.yaml", "edited") }, true},
		{"two commits", "master", func() { r.git("rm", "2/2.yaml"); r.commit("new.yaml", "1"); r.commit("1/1.yaml", "again") }, true},
		{"a rule to ignore", "master", func() { r.commit(".sourceignore", "3/") }, true},
		{"a step back", "master", func() { r.git("reset", "--hard", first) }, true},
		{"another default branch", "main", func() { r.git("branch", "--move", "main") }, true},
		{"a history that is written anew", "main", func() {
			r.git("commit", "--amend", "--message=anew")
			r.git("reflog", "expire", "--expire=now", "--all")
			r.git("gc", "--prune=now")
		}, false},
	} {
		step.do()
		sent.Store(0)
		got := must(NewFetcher().Follow(t.Context(), overHTTP, "", &mirror))
		whole = max(whole, sent.Load())
		if step.small && sent.Load() > whole/4 {
			t.Errorf("%s: the server has sent %d bytes, and the whole takes %d", step.name, sent.Load(), whole)
		}
		plain, anew := fetch(t, NewFetcher(), overHTTP, ""), must(NewFetcher().Follow(t.Context(), overHTTP, "", new(Mirror)))
		if want := step.branch + "@sha1:" + r.git("rev-parse", "HEAD"); got.Revision != want || plain.Revision != want {
			t.Errorf("%s: the revisions are %s and %s, want %s", step.name, got.Revision, plain.Revision, want)
		}
		if !reflect.DeepEqual(must(archive.Unpack(got.Data)), must(archive.Unpack(plain.Data))) {
			t.Errorf("%s: the files differ from those of a plain fetch", step.name)
		}
		if !bytes.Equal(got.Data, anew.Data) || !bytes.Equal(got.Data, must(NewFetcher().Follow(t.Context(), overSSH, "", &sshMirror)).Data) {
			t.Errorf("%s: equal files are packed differently", step.name)
		}
		if kept := len(mirror.objects.Objects); kept > 210 {
			t.Errorf("%s: the mirror keeps %d objects", step.name, kept)
		}
	}

	r.git("commit", "--allow-empty", "--author=Platform\tTeam <team@example.com>", "--message=Raise \x1b[2Jthe \u202elimit "+strings.Repeat("é", 500)+"\n\nWhy")
	got := must(NewFetcher().Follow(t.Context(), overHTTP, "", &mirror))
	if got.Author != "Platform Team" || !strings.HasPrefix(got.Subject, "Raise [2Jthe limit éé") || len(got.Subject) > 210 {
		t.Errorf("the author is %q, and the subject %q", got.Author, got.Subject)
	}
}

func TestAddresses(t *testing.T) {
	of := func(url string, ref api.GitRef, revision string) Address {
		return AddressOf(Request{Git: &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: url}, Ref: ref}}, revision)
	}
	const url = "https://git.example.org/ops/fleet"
	main, head := api.GitRef{Branch: "main"}, api.GitRef{Name: "HEAD"}
	for name, test := range map[string]struct {
		other Address
		same  bool
	}{
		"over SSH":               {of("ssh://git@Git.example.org:22/ops/fleet.git/", main, ""), true},
		"by its whole name":      {of(url, api.GitRef{Name: "refs/heads/main"}, ""), true},
		"as the default":         {of(url, head, "main@sha1:00"), true},
		"another default":        {of(url, head, "dev@sha1:00"), false},
		"a tag":                  {of(url, api.GitRef{Tag: "main"}, ""), false},
		"a commit of the branch": {of(url, api.GitRef{Branch: "main", Commit: "abcd"}, ""), false},
		"another repository":     {of(url+"2", main, ""), false},
	} {
		if (test.other == of(url, main, "")) != test.same {
			t.Errorf("%s: %v", name, test.other)
		}
	}
}
