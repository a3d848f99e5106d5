package access

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

func TestTheAuditTrailOutlastsFoldsRestartsAndRestores(t *testing.T) {
	s := newStoppedSite(t)
	s.up()
	s.fetchContract()
	ops := s.overHTTP(s.token("ops", "admin"))
	const profile = `{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: web}, spec: {tier: %d}}`
	ops.pipe(secret+"\n---\n"+cluster+"\n---\n"+fmt.Sprintf(profile, 1), "apply -f -")
	ops.pipe(fmt.Sprintf(profile, 2), "apply -f -")
	ops.pipe(fmt.Sprintf(profile, 2), "apply -f -")
	ops.fail(`{apiVersion: v1, kind: ConfigMap}`, "apply -f -", "name")
	for _, line := range []string{
		"rollback web", "pause web --reason freeze", "resume web", "label cluster eu tier=gold", "annotate secret -n shop db copy=" + secretValue, "delete clusterprofile web --yes",
	} {
		ops.run(line)
	}
	s.admin().run("token revoke ops")
	early := []string{"admin apply", "ops apply", "ops apply", "ops rollback", "ops pause", "ops resume", "ops label", "ops annotate", "ops delete", "admin delete"}
	equal(s, "the trail", s.audit(""), early)
	equal(s, "the profile's", s.audit("clusterprofile/web"), []string{"ops apply", "ops apply", "ops rollback", "ops pause", "ops resume", "ops delete"})
	equal(s, "the tokens'", s.audit("tokens"), []string{"admin apply", "admin delete"})
	equal(s, "before it all", s.audit("--until 1d"), nil)
	s.mentions(s.admin().run("audit --since 1h"), "Token ops created", "Token ops deleted", "freeze", "tier=gold", "Secret shop/db created")
	s.admin().fail("", "audit --action aprove", "there is no action")
	s.want(s.ask(s.root, "audit?limit=1&by=ops&since="+time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)), http.StatusOK, `"action":"delete"`, `"continue":`)

	// This change is large enough for the log to be folded, and has enough objects for a page.
	var many []string
	for i := range 600 {
		many = append(many, configMap("shop", fmt.Sprint("n", i), strings.Repeat("x", 2000)))
	}
	s.admin().pipe(strings.Join(many, "\n---\n"), "apply -f -")
	s.admin().run("delete cm -n shop n0")
	whole := slices.Concat(early, []string{"admin apply", "admin delete"})
	before := s.admin().run("audit -o json")
	if strings.Contains(before, secretValue) {
		s.Error("the trail has a Secret's value")
	}
	s.server.Kill()
	s.up()
	equal(s, "after a kill", s.admin().run("audit -o json"), before)
	equal(s, "the rows", s.audit(""), whole)
	_, hint, _ := s.admin().try("", "audit --limit 3")
	_, position, _ := strings.Cut(hint, "--continue")
	next := "--continue" + strings.TrimSuffix(position, ".\n")
	equal(s, "the second page", s.audit(next), whole[:len(whole)-3])

	backup := filepath.Join(t.TempDir(), "backup")
	s.admin().run("backup " + backup)
	s.server.Kill()
	s.tender = sandbox.Tender{Binary: binary, Dir: t.TempDir()}
	s.up()
	s.admin().run("restore " + backup)
	s.eventually("a planner to lead again", func() bool {
		_, _, err := s.admin().try("", "audit")
		return err == nil
	})
	equal(s, "after a restore", s.audit(""), append(whole, "tender restore"))
}
