package access

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// ownNATS runs a nats-server on the site's folder, and returns it with a connection.
func (s *site) ownNATS(address, maxPayload string) (*sandbox.Process, *nats.Conn) {
	s.Helper()
	config := filepath.Join(s.tender.Dir, "nats.conf")
	s.must(os.WriteFile(config, fmt.Appendf(nil, "listen: %q\nmax_payload: %s\njetstream {store_dir: %q}\n", address, maxPayload, s.tender.Dir), 0o600))
	program := get(get(tools.Open())(s).Path(s.Context(), tools.NATS))(s)
	server := get(sandbox.StartProcess(exec.Command(program, "-c", config), filepath.Join(s.tender.Dir, "nats.log")))(s)
	s.Cleanup(server.Kill)
	var conn *nats.Conn
	s.eventually("NATS to listen", func() bool {
		conn, _ = nats.Connect(address, nats.NoReconnect())
		return conn != nil
	})
	s.Cleanup(conn.Close)
	return server, conn
}

func TestALargeEventGetsItsVerdictAndHoldsUpNoOther(t *testing.T) {
	s := newStoppedSite(t)
	address := sandbox.FreeAddresses(1)[0]
	server, conn := s.ownNATS(address, "8MB")
	s.tender.Env = []string{"TENDER_NATS=nats://" + address}
	run := func(service string) *sandbox.Server {
		return s.keep(s.tender.Serve(t.Context(), "run", service, "--http=127.0.0.1:0"))
	}
	planner, status := run("planner"), run("status")
	verdictOn := func(id string) string {
		return s.request(conn, "tender.query.receipt", fmt.Sprintf(`{"source":"/test","id":%q,"until":"verdict","wait":80}`, id))
	}
	text := func(mebibytes int) string { return strconv.Quote(strings.Repeat("x", mebibytes<<20)) }
	half := strings.Repeat("x", 1<<19)
	var objects []string
	for i := range 6 {
		objects = append(objects, configMap("shop", fmt.Sprint("large", i), half))
	}
	s.request(conn, "tender.event.x", event("foreign", "com.example", text(3)))
	s.request(conn, "tender.event.x", strings.Repeat("x", int(conn.MaxPayload())-100))
	s.request(conn, "tender.event.x", event("apply", applyType, `{"apiVersion":"v1","kind":"List","items":`+batch(objects...)+"}"))
	// This one looks like what the server itself says to a reader.
	get(conn.RequestMsg(&nats.Msg{Subject: "tender.event.x", Header: nats.Header{"Status": {"503"}}}, patience))(s)
	s.request(conn, "tender.event.x", event("small", applyType, configMap("shop", "small", "1")))
	s.mentions(verdictOn("small"), `"Accepted"`)
	s.mentions(verdictOn("foreign"), `"TooLarge"`)
	s.mentions(verdictOn("apply"), `"Accepted"`)
	equal(s, "the length of a value", len(s.value("large5")), len(half))

	// An event that is stored outlives the setting that let it in.
	planner.Kill()
	status.Kill()
	s.request(conn, "tender.event.x", event("stored", "com.example", text(7)))
	s.must(server.Stop())
	_, conn = s.ownNATS(address, "1MB")
	run("planner")
	run("status")
	s.mentions(verdictOn("stored"), `"TooLarge"`)
	s.admin().pipe(configMap("shop", "small", "2"), "apply -f -")
}
