package planner_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestTheCollectorKeepsThePagesOfTheAuditTrail(t *testing.T) {
	b := newBench(t)
	b.collectInterval = 100 * time.Millisecond
	var many []string
	for i := range 600 {
		many = append(many, fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"n%d"},"data":{"a":%q}}`, i, strings.Repeat("x", 1800)))
	}
	// A large body is stored before its event, and so quick a collector could drop it in between. So the planner starts later.
	list := json.RawMessage(`{"apiVersion":"v1","kind":"List","items":[` + strings.Join(many, ",") + `]}`)
	large := bus.Compose(b.ctx, b.bus, wire.EventSubject(contract.TypeApply), contract.TypeApply, list)
	var stop func()
	verdict := b.awaitVerdict(large.VerdictSubject(), func() {
		b.must(b.bus.Publish(b.ctx, large))
		stop = b.start(slog.DiscardHandler)
	})
	defer stop()
	if len(verdict.Problems) > 0 {
		t.Fatal(verdict.Problems)
	}
	b.send(b.event("after-the-fold", "1"))
	if snapshot, _, err := bus.LastOf[wire.Change](b.ctx, b.bus, bus.Desired, wire.ChangeSubject(2)); err != nil || len(snapshot.Audit.Pages) != 1 {
		t.Fatalf("the snapshot has the pages %v: %v", snapshot.Audit.Pages, err)
	}
	// Garbage that is younger than the page would go no sooner than it.
	for _, garbage := range [][]byte{[]byte("first"), []byte("second")} {
		b.must(b.bus.PutBlobs(b.ctx, garbage))
		b.send(b.event("write", string(garbage)))
		b.awaitDropped(wire.Sum(garbage))
	}
	trail, err := bus.Ask[contract.AuditTrail](b.ctx, b.bus, contract.AskAudit.Subject(), contract.AuditQuery{Name: "n599"})
	if err != nil || len(trail.Items) != 1 {
		t.Errorf("the trail is %+v: %v", trail, err)
	}
}
