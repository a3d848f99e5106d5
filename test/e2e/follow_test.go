package e2e

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	hookSecret  = "the hook's secret"
	statusToken = "status-token"
)

// awaitCommitState waits until a commit's last status has a state, and returns its description.
func (f *fleet) awaitCommitState(host *sandbox.StatusAPI, hash, state string) (description string) {
	f.t.Helper()
	f.eventually(func() error {
		statuses := host.Of(hash)
		if len(statuses) == 0 {
			return unless(false, "%s has no status", hash)
		}
		last := statuses[len(statuses)-1]
		description = last.Description
		return unless(last.State == state && last.Context == "tender/default/fleet", "%s has %+v, want %s", hash, statuses, state)
	})
	return description
}

func (f *fleet) wantPushAnswer(name, secret string, want int) {
	f.t.Helper()
	code, err := sandbox.Push(f.t.Context(), f.server.HTTP+"/hooks/default/"+name, secret)
	f.must(err)
	equal(f, "the webhook's answer", code, want)
}

func TestFollowedRepositoryRunsTheFleet(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo, host := f.newGit(), sandbox.NewStatusAPI(statusToken)
	host.Handle(sandbox.GitPath+"/", behindPassword(repo))
	site := f.serveHTTPS(host)
	repo.git("branch", "--move", "trunk")
	first := repo.commit(tree{
		"fleet/web.yaml":        addon("web", "1", everywhere),
		"fleet/login.yaml":      profile("login", everywhere, "policyRefs: [{kind: GitRepository, namespace: default, name: fleet, path: manifests}]"),
		"fleet/notes.txt":       "no document",
		"manifests/secret.yaml": sandbox.SOPSSecret.Named("$NS", "login"),
	})

	// The repository is polled too seldom to matter, so only webhooks bring its commits.
	follow := []string{"follow", "fleet", site.URL + sandbox.GitPath, timeoutFlag()}
	f.mentions(f.fail("wrong", append(follow,
		"--path=fleet", "--interval=1h", "--username=ann", "--password-file=-", "--repository-ca-file="+f.file("ca.crt", site.ca()),
		"--sops-age-key-file="+f.file("keys.txt", sandbox.SOPSKey.Text()), "--webhook-secret-file="+f.file("hook.txt", "\uFEFF"+hookSecret+"\r\n"),
		"--commit-status=github", "--commit-status-token-file="+f.file("token.txt", statusToken+"\n"),
	)...), "401", "is stored")
	followed := f.try(sitePassword+"\r\n", append(follow, "--password-file=-", "--wait")...)
	equal(f, followed.String(), followed.code, 0)
	f.mentions(followed.String(), "Following trunk@sha1:"+first+": 3 objects", "fleet/notes.txt", "/hooks/default/fleet")
	c.want(values{"web": "1"})
	equal(f, "the decrypted Secret", c.secretData("login")["password"], sandbox.SOPSPassword)
	f.mentions(f.awaitCommitState(host, first, "success"), "1 cluster")

	second := repo.commit(tree{"fleet/web.yaml": addon("web", "2", everywhere)})
	f.wantPushAnswer("fleet", "a guess", http.StatusUnauthorized)
	f.wantPushAnswer("other", hookSecret, http.StatusUnauthorized)
	c.settle()
	c.want(values{"web": "1"})
	f.wantPushAnswer("fleet", hookSecret, http.StatusAccepted)
	f.awaitCommitState(host, second, "success")
	c.want(values{"web": "2"})

	bad := repo.commit(tree{"fleet/web.yaml": addon("web", "3", everywhere, "dependOn: [login]")})
	f.wantPushAnswer("fleet", hookSecret, http.StatusAccepted)
	f.mentions(f.awaitCommitState(host, bad, "failure"), "Refused", "fleet/web.yaml:")
	f.mentions(f.fail("", follow...), "fleet/web.yaml:", "dependOn")
	f.mentions(f.fail(syncOf("fleet", "GitRepository", "fleet", "path: fleet", "webhook: {secretRef: {name: fleet-webhook}}"), "apply", "-f", "-", "--wait"), "dependOn")
	c.want(values{"web": "2"})

	// From here on the host is a GitLab, whose token is wrong at first.
	f.restart()
	f.try("wrong", append(follow, "--commit-status=gitlab", "--commit-status-token-file=-")...)
	repo.git("revert", "--no-edit", bad)
	repo.git("revert", "--no-edit", second)
	reverted, err := repo.Run("rev-parse", "HEAD")
	f.must(err)
	code, err := sandbox.PostHook(t.Context(), f.server.HTTP+"/hooks/default/fleet", "{}", http.Header{"X-Gitlab-Token": {hookSecret}})
	f.must(err)
	equal(f, "the answer to GitLab's webhook", code, http.StatusAccepted)
	c.await(values{"web": "1"})
	f.eventually(func() error {
		reported := meta.FindStatusCondition(get[api.FleetSync](f, "fleetsync", "fleet").Status.Conditions, api.ConditionCommitReported)
		return unless(strings.Contains(reported.Message, "401"), "the condition is %+v", reported)
	})
	f.pipe(statusToken, append(follow, "--commit-status-token-file=-")...)
	f.awaitCommitState(host, reverted, "success")

	// A force-push, whose commit is accepted and then fails on the cluster.
	repo.git("reset", "--hard", first)
	forced := repo.commit(tree{"fleet/web.yaml": addon("web", "4", everywhere), "fleet/widget.yaml": join(source("widget", widget("w")), profile("widget", everywhere, policyRefs("widget")))})
	f.wantPushAnswer("fleet", hookSecret, http.StatusAccepted)
	f.mentions(f.awaitCommitState(host, forced, "failed"), "Accepted")
	c.await(values{"web": "4"})
	equal(f, "the statuses of a commit that was done before the restart", host.Of(second)[len(host.Of(second))-1].State, "success")
	f.omits(f.server.Log(), sitePassword, statusToken, sandbox.SOPSPassword)
}
