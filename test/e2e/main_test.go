// Package e2e tests the tender binary from outside, against real API servers. See docs/contributing.md.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// plane is one of the control planes that all tests share.
type plane int

const (
	// workloads has controllers and a simulated node: pods turn Ready, Jobs complete and namespaces can be deleted.
	workloads plane = iota
	// bare and spare are API servers alone.
	bare
	spare
)

var patience = flag.Duration("patience", 90*time.Second, "how long a test waits for any one thing")

// suite is set once, before the first test.
var suite struct {
	box    *sandbox.Sandbox
	binary string
	app    sandbox.Chart
}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are processors can run. The command line still overrides this.
	_ = flag.Set("test.parallel", strconv.Itoa(min(3*runtime.GOMAXPROCS(0), 16)))
	flag.Parse()
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	ctx := context.Background()
	if suite.app, err = sandbox.LoadChart(os.DirFS("testdata"), "app"); err != nil {
		return err
	}
	if suite.box, err = sandbox.Start(ctx,
		sandbox.ClusterOptions{Name: "workloads", Workloads: true},
		sandbox.ClusterOptions{Name: "bare"},
		sandbox.ClusterOptions{Name: "spare"},
	); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, suite.box.Close()) }()
	if suite.binary, err = sandbox.TenderBinary(ctx, suite.box.Dir); err != nil {
		return err
	}
	m.Run() // The testing package exits with its result.
	return nil
}
