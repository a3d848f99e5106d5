package e2e

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestMassRemovalIsHeldUntilApprovedOrUndone(t *testing.T) {
	f := newFleet(t, "--removal-limit=1")
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	all := join(f.allFeatures("web", "one", dependsOn("base")), addon("base", "1"))
	f.deploy(all)
	want, deployed := a.values(), time.Now()

	typo := f.try(profile("web", "clusterSelector: {matchLabels: {env: tset}}"), "apply", "-f", "-")
	f.mentions(typo.stderr, "withdraws add-ons from 2 clusters", "tender approve")
	a.awaitUnit("web", releaseUnit("web-chart"), api.StateBlocked, "tender approve")
	f.restart()
	f.inOrder(f.run("approve", "--list"), "base", "2", "Resources/ConfigMap/default/base", "a, b", "web", "Helm/$NS/web-chart")
	f.mentions(f.run("status"), "tender approve")
	f.awaitNotice("removal.held", "2 clusters")
	f.deploy(all)
	equal(f, "after the undoing", f.run("approve"), "No removal is held.\n")
	b.settle()
	a.wantNoWrites(deployed)
	b.wantNoWrites(deployed)

	// Dropping one entry from a list is a withdrawal too, and holds up nothing else in the profile.
	f.apply(source("web-plain", configMap("web-plain", "two")), profile("web", everywhere, dependsOn("base"), policyRefs("web-plain")))
	want["web-plain"] = "two"
	a.await(want)
	b.awaitUnit("web", releaseUnit("web-chart"), api.StateBlocked, "tender approve")
	f.mentions(f.run("approve", "web", "b"), "approved the removals on 1 cluster")
	b.await(values{"base": "1", "web-plain": "two"})
	a.want(want)
	f.run("approve", "--wait", timeoutFlag())
	a.want(values{"base": "1", "web-plain": "two"})

	f.run("delete", "clusterprofile", "web", "--yes", "--wait", timeoutFlag())
	b.want(values{})
}

func TestSourcesThatComeToHoldNothingAreHeld(t *testing.T) {
	f := newFleet(t, "--removal-limit=0")
	c := f.addCluster("a", bare)
	served := newPage(f.expand(configMap("page", "1")))
	url := f.serveHTTP(served).URL
	f.deploy(addon("listed", "1", everywhere), templated(addon("rendered", "1", everywhere)),
		profile("page", everywhere, "policyRefs: [{remoteURL: {url: '"+url+"', interval: 1s}}]"))

	served.set("\n")
	f.apply(source("listed", "apiVersion: v1\nkind: List\nitems: []"), templated(source("rendered", "# Source: none")))
	c.awaitUnit("listed", sourceUnit("listed"), api.StateBlocked, "tender approve")
	c.awaitUnit("rendered", sourceUnit("rendered"), api.StateBlocked, "tender approve")
	c.awaitUnit("page", "URL/"+url, api.StateBlocked, "tender approve")
	c.settle()
	c.want(values{"listed": "1", "rendered": "1", "page": "1"})

	served.set(f.expand(configMap("page", "2")))
	c.await(values{"listed": "1", "rendered": "1", "page": "2"})
	served.set("# Nothing.\n")
	c.awaitUnit("page", "URL/"+url, api.StateBlocked, "tender approve")
	f.run("approve", "--wait", timeoutFlag())
	c.want(values{})
}

func TestTheTerminalAsksBeforeAMassRemoval(t *testing.T) {
	f := newFleet(t, "--removal-limit=1")
	a, _ := f.addCluster("a", bare), f.addCluster("b", spare)
	f.deploy(addon("web", "1", everywhere))
	f.mentions(f.answer("n", "delete", "clusterprofile", "web"), "web of web leaves 2 clusters", "from 2 clusters", "nothing was changed")
	equal(f, "profiles", len(list[api.Profile](f, "clusterprofiles")), 1)
	f.mentions(f.answer("y", "delete", "clusterprofile", "web"), "clusterprofile/web deleted")
	a.await(values{})
}

// answer runs the CLI on a terminal, answers its one question, and returns the screen.
func (f *fleet) answer(answer string, args ...string) string {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), *patience)
	defer cancel()
	cmd := f.tender.Command(ctx, args...)
	terminal, err := pty.Start(cmd)
	f.must(err)
	defer terminal.Close()
	_, err = terminal.WriteString(answer + "\n")
	f.must(err)
	// Reading ends with an error when the command closes the terminal, and a no ends it with 1.
	screen, _ := io.ReadAll(terminal)
	_ = cmd.Wait()
	return string(screen)
}
