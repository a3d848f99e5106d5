package source

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// link commits a submodule, as `git submodule add` leaves it.
func (r *repository) link(folder, address, commit string) string {
	r.git("config", "--file=.gitmodules", "submodule."+folder+".path", folder)
	r.git("config", "--file=.gitmodules", "submodule."+folder+".url", address)
	r.check(os.MkdirAll(filepath.Join(r.folder, folder), 0o700))
	r.git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+folder)
	return r.commit()
}

func recursing(address string, sparse ...string) Request {
	req := with(gitAt(address, api.GitRef{}), Access{Username: "ann", Password: testPassword})
	req.Git.RecurseSubmodules, req.Git.SparseCheckout = true, sparse
	return req
}

func TestSubmodulesAndSparseCheckouts(t *testing.T) {
	top, private, public := newRepository(t), newRepository(t), newRepository(t)
	home := http.NewServeMux()
	home.Handle("/", top.handler())
	home.Handle("/team/", http.StripPrefix("/team", private.handler()))
	own, other := serve(t, guarded(home)), serve(t, public.handler())
	wanted := public.commit("c.yaml", "public")
	public.commit("c.yaml", "later")
	private.commit("b.yaml", "private", "skip.yaml", "ignored", ".sourceignore", "skip.yaml")
	top.commit("apps/a.yaml", "top", "apps2/a.yaml", "beside")
	top.link("lib", "../team/repo", private.link("deep", other.URL+"/repo", wanted))
	address := own.URL + "/repo"

	all := []string{"apps/a.yaml", "top", "apps2/a.yaml", "beside", "lib/b.yaml", "private", "lib/deep/c.yaml", "public"}
	wantFiles(t, fetch(t, NewFetcher(), recursing(address), "").Data, all...)
	for _, request := range other.got("") {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("another server got the password with %s", request.URL)
		}
	}
	wantFiles(t, fetch(t, NewFetcher(), recursing(address, "lib/deep"), "").Data, all[6:]...)
	f, mirror := NewFetcher(), new(Mirror)
	must(f.Follow(t.Context(), recursing(address), "", mirror))
	asked := len(other.got(""))
	top.commit("apps/a.yaml", "next")
	all[1] = "next"
	wantFiles(t, must(f.Follow(t.Context(), recursing(address), "", mirror)).Data, all...)
	wantFiles(t, fetch(t, NewFetcher(), recursing(address, "./apps/"), "").Data, all[:2]...)
	if got := len(other.got("")); got != asked {
		t.Errorf("a submodule that is known, or is not checked out, cost %d requests", got-asked)
	}
	wantFiles(t, must(Folder{Files: os.DirFS(top.folder)}.Pack(Selection{SparseCheckout: []string{"apps"}})), all[:2]...)
	wantNotFound(t, recursing(address, "apps", "app"), "the folder app of sparseCheckout")
	wantNotFound(t, recursing(address, "apps/a.yaml"), "of sparseCheckout")

	for address, failure := range map[string]string{
		"file://" + public.folder: "must be a URL", public.folder: "must be a URL", "file:" + public.folder: "must be a URL", "ext::true": "must be a URL",
		strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + "/repo": "local address", "../absent": "not found",
	} {
		top.link("lib", address, wanted)
		wantFailure(t, recursing(own.URL+"/repo"), "submodule lib: ")
		wantFailure(t, recursing(own.URL+"/repo"), failure)
	}
	if got := len(other.got("")); got != asked {
		t.Errorf("a refused address got %d requests", got-asked)
	}
}

func TestSubmodulesAreBounded(t *testing.T) {
	r := newRepository(t)
	address, first := serve(t, r.handler()).URL+"/repo", r.commit("a.yaml", "a")
	last := first
	for range limits.SubmoduleDepth {
		last = r.link("self", "./", last)
	}
	fetch(t, NewFetcher(), recursing(address), "")
	r.link("self", "./", last)
	wantFailure(t, recursing(address), "deep")

	r.git("reset", "--hard", first)
	var listed strings.Builder
	args := []string{"update-index", "--add"}
	for i := range limits.Submodules + 1 {
		fmt.Fprintf(&listed, "[submodule \"m%d\"]\npath = m%[1]d\nurl = ./\n", i)
		r.check(os.Mkdir(filepath.Join(r.folder, fmt.Sprint("m", i)), 0o700))
		args = append(args, "--cacheinfo", fmt.Sprintf("160000,%s,m%d", first, i))
	}
	r.git(args...)
	r.commit(".gitmodules", listed.String())
	wantFailure(t, recursing(address), "more than 50 submodules")
}

func TestWhatASubmoduleIsShown(t *testing.T) {
	full := Access{Password: "p", CA: []byte("ca"), ClientKey: []byte("k"), Identity: []byte("id"), KnownHosts: []byte("hosts"), Proxy: Proxy{Address: "a"}}
	sameHost := Access{CA: full.CA, Proxy: full.Proxy}
	otherHost, keys := sameHost, sameHost
	otherHost.remoteOnly, keys.Identity, keys.KnownHosts = true, full.Identity, full.KnownHosts
	for _, c := range []struct {
		home, written, address string
		want                   Access
	}{
		{"https://git.test/a/b.git", "../c.git", "https://git.test/a/c.git", full},
		{"https://git.test/a/b.git", "../../../../c", "https://git.test/c", full},
		{"https://git.test/a", "http://git.test/c", "http://git.test/c", sameHost},
		{"https://git.test/a", "https://git.test:8443/c", "https://git.test:8443/c", sameHost},
		{"https://git.test/a", "https://git.test.other.test/c", "https://git.test.other.test/c", otherHost},
		{"https://git.test/a", "git@git.test:c/d.git", "ssh://git@git.test/c/d.git", keys},
		{"ssh://git@git.test/a", "git@git.test:c", "ssh://git@git.test/c", full},
		{"ssh://git@git.test/a", "https://git.test/c", "https://git.test/c", sameHost},
		{"ssh://git@git.test/a", "git@other.test:c", "ssh://git@other.test/c", otherHost},
	} {
		home := must(url.Parse(c.home))
		address := must(submoduleAddress(home, c.written))
		if got := full.forSubmodule(home, address); address.String() != c.address || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s in %s: got %s with %+v", c.written, c.home, address, got)
		}
	}
}
