// Package dashboard tests the dashboard in Chromium, against the tender binary and a real API server.
package dashboard

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/browser"
	"github.com/tenderfleet/tender/test/sandbox"
)

var patience = flag.Duration("patience", 90*time.Second, "how long a test waits for any one thing")

// suite is set once, before the first test.
var suite struct {
	box     *sandbox.Sandbox
	binary  string
	browser context.Context
}

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	ctx := context.Background()
	var stop func()
	if suite.browser, stop, err = browser.Start(ctx); err != nil {
		return err
	}
	defer stop()
	if suite.box, err = sandbox.Start(ctx, sandbox.ClusterOptions{Name: "bare"}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, suite.box.Close()) }()
	if suite.binary, err = sandbox.TenderBinary(ctx, suite.box.Dir); err != nil {
		return err
	}
	m.Run() // The testing package exits with its result.
	return nil
}
