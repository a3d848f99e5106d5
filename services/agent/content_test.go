package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func writeOnce(_ context.Context, write func() error) error { return write() }

func TestContentStaysWhileAPlanNamesIt(t *testing.T) {
	ctx, store, losses := t.Context(), openFiles(t, t.TempDir()), 0
	restart := func() *content {
		c, err := loadContent(ctx, store, writeOnce, nil, func(error) { losses++ })
		must(t, err)
		return c
	}
	c := restart()
	var all []api.Digest
	for _, text := range []string{"in force", "offered", "old"} {
		all = append(all, wire.Sum([]byte(text)))
		must(t, c.put(ctx, wire.Sum([]byte(text)), agentlink.PackBlob([]byte(text))))
	}
	wantMissing := func(when string, want ...api.Digest) {
		t.Helper()
		if got := restart().missing(all); !slices.Equal(got, want) {
			t.Fatalf("%s it lacks %v, want %v", when, got, want)
		}
	}
	c.sweep(ctx, c.look)
	c.sweep(ctx, c.look)
	wantMissing("before it has a plan")

	c.keepInForce(all[:1])
	c.keepOffered(all[1:2])
	c.sweep(ctx, c.look)
	wantMissing("after one look")
	c.sweep(ctx, c.look)
	wantMissing("after two looks", all[2])

	must(t, store.Put(ctx, blobPrefix+string(all[0]), agentlink.PackBlob([]byte("other bytes"))))
	if _, err := c.Blob(ctx, all[0]); !errors.Is(err, errContentLost) || losses != 1 || len(c.missing(all[:1])) != 1 {
		t.Errorf("a damaged blob gives %v, and must be asked for again", err)
	}
}

func TestALookKeepsNothingFromBeingCleared(t *testing.T) {
	ctx, store := t.Context(), openFiles(t, t.TempDir())
	c, err := loadContent(ctx, store, writeOnce, nil, nil)
	must(t, err)
	all := []api.Digest{wire.Sum([]byte("a")), wire.Sum([]byte("b"))}
	for _, digest := range all {
		must(t, c.put(ctx, digest, nil))
	}
	c.keepInForce(all)
	c.persist = func(_ context.Context, write func() error) error {
		c.look()
		return write()
	}
	c.clear(ctx)
	if left, err := store.List(ctx); err != nil || slices.ContainsFunc(left, func(name string) bool { return strings.HasPrefix(name, blobPrefix) }) {
		t.Errorf("it still has %v: %v", left, err)
	}
}
