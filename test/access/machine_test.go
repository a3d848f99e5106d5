package access

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox"
)

const freePorts = " --http 127.0.0.1:0 --nats-listen 127.0.0.1:0"

func TestAStartThatCannotWorkSaysWhy(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(configMap("shop", "web", "1"), "apply -f -")
	s.admin().fail("", "up"+freePorts, "another `tender up` is running in "+s.tender.Home())
	s.elsewhere().fail("", "up --http 127.0.0.1:0 --nats-listen "+strings.TrimPrefix(s.server.NATS, "nats://"), "the port is in use; name another with --nats-listen")
	s.elsewhere().fail("", "up --nats-listen 127.0.0.1:0 --http "+strings.TrimPrefix(s.server.HTTP, "http://"), "the port is in use; name another with --http")
	equal(s, "the value", s.value("web"), "1")

	s.must(s.server.Stop())
	block := filepath.Join(s.tender.Home(), "store/jetstream/$G/streams/TENDER_DESIRED/msgs/1.blk")
	s.must(os.Truncate(block, get(os.Stat(block))(s).Size()/2))
	s.admin().fail("", "up"+freePorts, "the store is damaged: stream TENDER_DESIRED: its last message")
}

// smallDisk returns a folder on a disk of its own. Only a process in a namespace of its own may mount one, so it runs
// the test again in such a process, and returns "" here.
func smallDisk(t *testing.T) string {
	const variable, mount = "TENDER_TEST_DISK", `mount -t tmpfs -o size=300m tmpfs "$0" && exec "$@"`
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "unshare", "-Urm", "sh", "-c", mount, dir, "true").CombinedOutput(); err != nil {
		t.Skipf("this machine lets no user mount a disk (%v: %s); package embedded tests a failed write without one", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "-Urm", "sh", "-c", mount, dir, os.Args[0], "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+dir, sandbox.BinaryVariable+"="+binary)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return ""
}

func TestAFullDiskRefusesChangesLosesNoneAndRecovers(t *testing.T) {
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	s := newStoppedSite(t)
	s.must(os.Mkdir(filepath.Join(disk, "home"), 0o700))
	s.must(os.Symlink(filepath.Join(disk, "home"), s.tender.Home()))
	s.up("--services", "planner,deployer,status,gateway")
	s.fetchContract()
	publisher := s.token("ci", granted)
	ops := s.token("ops", "admin")
	admins := []user{s.admin(), s.overHTTP(s.root), s.overHTTP(ops), s.overNATS(ops)}
	for i := range admins {
		s.token(fmt.Sprint("leaked-", i), "viewer")
	}
	filler := get(os.Create(filepath.Join(disk, "filler")))(s)
	defer filler.Close()
	fill := func(mebibytes int) (err error) {
		for block := make([]byte, 1<<20); mebibytes > 0 && err == nil; mebibytes-- {
			_, err = filler.Write(block)
		}
		return err
	}
	var accepted []string
	apply := func() (refusal string) {
		name := fmt.Sprint("c", len(accepted))
		if _, stderr, err := s.admin().try(configMap("shop", name, name), "apply -f -"); err != nil {
			return stderr
		}
		accepted = append(accepted, name)
		return ""
	}
	equal(s, "a refusal", apply(), "")

	s.must(fill(100))
	s.eventually("a refusal", func() bool { return apply() != "" })
	const full = "the change is refused: the disk of Tender's store is full"
	for _, sender := range []user{s.admin(), s.overHTTP(publisher), s.overNATS(publisher)} {
		sender.fail(configMap("shop", "refused", "1"), "apply -f -", full)
	}
	s.want(s.post(publisher, "", event("1", applyType, configMap("shop", "refused", "1"))), http.StatusInsufficientStorage, "StoreFull")
	equal(s, "a value that is read meanwhile", s.value("c0"), "c0")
	for i, admin := range admins {
		admin.run("pause --all")
		equal(s, "the pauses", len(strings.Fields(admin.run("get pauses -o name"))), 1)
		admin.run("resume --all")
		s.mentions(admin.run(fmt.Sprint("token revoke leaked-", i)), "deleted")
		admin.fail("", "delete cm -n shop c0", full)
	}
	s.overHTTP(publisher).fail("", "pause --all", full)
	s.overNATS(publisher).fail("", "token revoke ops", full)

	// The reserve goes too, and a service's write fails.
	if err := fill(300); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	conn := s.connect(s.root)
	s.eventually("a write to fail", func() bool {
		s.must(conn.Publish("tender.source.filler", make([]byte, 64<<10)))
		return strings.Contains(s.server.Log(), "no space left on device")
	})
	s.admin().fail(configMap("shop", "refused", "1"), "apply -f -", full)

	s.must(filler.Truncate(0))
	s.eventually("a restart", func() bool { return strings.Contains(s.server.Log(), "starts anew") })
	s.eventually("a change to be accepted", func() bool { return apply() == "" })
	s.server.Kill()

	_ = get(filler.Seek(0, 0))(s)
	_ = fill(300)
	s.admin().fail("", "up"+freePorts, "is full: it has 0 MiB free")
	s.must(filler.Truncate(0))
	s.up()
	equal(s, "the stored objects", len(strings.Fields(s.admin().run("get cm -n shop -o name"))), len(accepted))
	for _, name := range accepted {
		equal(s, "a value", s.value(name), name)
	}
}
