package dashboard

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tenderfleet/tender/test/sandbox"
)

func TestARefusedCommitShowsWithItsFileAndLine(t *testing.T) {
	f := newFleet(t)
	repo, err := sandbox.NewGit(t.TempDir())
	f.must(err)
	server := httptest.NewServer(repo)
	t.Cleanup(server.Close)
	const subject, author = "Add <img src=x> \x1b[2J web", "Platform \x1b[31mTeam"
	commit := func(files map[string]string) {
		_, err := repo.Commit(files)
		f.must(err)
		_, err = repo.Run("commit", "--amend", "--author="+author+" <team@example.com>", "--message="+subject)
		f.must(err)
		hash, err := repo.Run("rev-parse", "HEAD")
		f.must(err)
		// The new annotation has the repository fetched.
		f.runWith(`apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, annotations: {commit: "`+hash+`"}}
spec: {url: "`+server.URL+sandbox.GitPath+`", interval: 1h}
---
{apiVersion: tender.dev/v1, kind: FleetSync, metadata: {name: fleet}, spec: {sourceRef: {kind: GitRepository, name: fleet}, path: fleet}}`, "apply", "-f", "-")
	}
	terminal := func(command string, parts ...string) {
		t.Helper()
		shown := f.run(strings.Fields(command)...)
		for _, part := range parts {
			if !strings.Contains(shown, part) || strings.Contains(shown, "\x1b") {
				t.Errorf("want %q and no escape from tender %s:\n%s", part, command, shown)
			}
		}
	}
	const web = "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {name: web}\nspec:\n  tier: 10\n"
	const place = "fleet/web.yaml:6"

	// Even a fleet with nothing in it shows why it is empty.
	commit(map[string]string{"fleet/web.yaml": web + "  syncMode: Often\n", "fleet/README.md": "# The fleet", "fleet/\x1b[2J.txt": "A name that would clear a terminal"})
	p := f.signedIn("")
	p.see(card("Needs attention"), "Commit refused", place)
	p.see(card("Recent notices"), place)
	terminal("status", "1 with a refused commit", place, "tender status fleetsync fleet")
	terminal("status fleetsync fleet", "CommitRefused", "no commit yet", place, "Add <img src=x>")

	commit(map[string]string{"fleet/web.yaml": web})
	p.see(card("FleetSyncs"), "Synced", "Add <img src=x>")
	p.see(card("Recent notices"), "is in sync again")
	p.visit("#/ClusterProfile/web")
	p.see(card("Belongs to"), "fleet/web.yaml")
	terminal("status profile web", "FleetSync default/fleet, in fleet/web.yaml")

	commit(map[string]string{"fleet/web.yaml": web + "  syncMode: Seldom\n"})
	p.see(card("Belongs to"), "Commit refused")
	p.click(card("Belongs to") + " a")
	p.see(card("Refused commit"), place, "Seldom")
	p.see(card("In force"), "Add <img src=x>", "Platform")
	p.see(card("Skipped"), "fleet/README.md")
	p.do(chromedp.EmulateViewport(360, 700))
	p.fits()
	terminal("status fleetsync fleet", "master@sha1:", "Platform", "fleet/README.md", "[2J.txt", place)

	server.Close()
	f.run("annotate", "gitrepository", "fleet", "again=yes")
	p.see(card("Repository"), "cannot fetch")
	terminal("status", "1 unable to fetch", "cannot fetch")
}
