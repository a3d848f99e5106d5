// Package browser starts a headless Chromium for the dashboard's tests and benchmark.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/chromedp/chromedp"
)

// Variable names the environment variable that points at a browser which is not on PATH.
const Variable = "TENDER_TEST_CHROMIUM"

func find() (string, error) {
	if path := os.Getenv(Variable); path != "" {
		return exec.LookPath(path)
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no Chromium is on PATH: install it, as with apt-get install chromium, or set " + Variable)
}

// Start returns the context of a browser with a new, empty profile, and the function that ends it.
func Start(ctx context.Context) (context.Context, func(), error) {
	path, err := find()
	if err != nil {
		return nil, nil, err
	}
	// The defaults turn background networking and sync off. Chromium refuses its sandbox to root.
	ctx, release := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Nor may it look any name up.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	stop := sync.OnceFunc(func() {
		closeBrowser()
		release()
	})
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, nil, fmt.Errorf("start %s: %w", path, err)
	}
	return ctx, stop, nil
}
