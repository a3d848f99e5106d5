// Package fault tests Tender as separate processes on a NATS cluster, while they die, freeze and lose their connections.
// See docs/contributing.md.
package fault

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long a test waits for any one thing")

// suite is set once, before the first test.
var suite struct {
	box    *sandbox.Sandbox
	binary string
	charts *sandbox.Repository
}

func TestMain(m *testing.M) {
	// The tests mostly wait for leases to run out.
	_ = flag.Set("test.parallel", strconv.Itoa(min(2*runtime.GOMAXPROCS(0), 8)))
	flag.Parse()
	if err := runSuite(context.Background(), m); err != nil {
		log.Fatal(err)
	}
}

func runSuite(ctx context.Context, m *testing.M) error {
	app, err := sandbox.LoadChart(os.DirFS("testdata"), "app")
	if err != nil {
		return err
	}
	if suite.charts, err = sandbox.NewRepository("127.0.0.1:0", app); err != nil {
		return err
	}
	defer suite.charts.Close()
	if suite.box, err = sandbox.Start(ctx, sandbox.ClusterOptions{Name: "east"}, sandbox.ClusterOptions{Name: "west"}); err != nil {
		return err
	}
	if suite.binary, err = sandbox.TenderBinary(ctx, suite.box.Dir); err == nil {
		m.Run()
	}
	return errors.Join(err, suite.box.Close())
}
