package bus_test

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestBlobsComeBackByDigest(t *testing.T) {
	b := open(t)
	blobs := [][]byte{{}, noise(1), noise(900 << 10), noise(900<<10 + 1), noise(10 << 20)}
	check(t, b.PutBlobs(t.Context(), append(blobs, blobs[1])...))
	stored := must(store.BlobsOf(b).Stored(t.Context()))(t)
	if len(stored) != len(blobs) {
		t.Errorf("%d blobs are listed, want %d", len(stored), len(blobs))
	}
	for _, blob := range blobs {
		if got := must(b.Blob(t.Context(), wire.Sum(blob)))(t); !bytes.Equal(got, blob) || !stored[wire.Sum(blob)] {
			t.Errorf("a blob of %d bytes came back with %d; listed: %t", len(blob), len(got), stored[wire.Sum(blob)])
		}
	}
}

func TestAMissingOrDamagedBlobIsAnError(t *testing.T) {
	b := open(t)
	damaged := wire.Sum([]byte("damaged"))
	check(t, b.Publish(t.Context(), bus.Compose(t.Context(), b, wire.BlobSubject(damaged, 0), wire.TypeBlob, "other")))
	for _, digest := range []api.Digest{damaged, wire.Sum([]byte("missing")), "", "*", damaged + " x"} {
		if _, err := b.Blob(t.Context(), digest); !errors.Is(err, bus.ErrNoBlob) {
			t.Errorf("Blob(%q): %v", digest, err)
		}
	}
}

func TestACacheDecodesOnceAndKeepsToItsBudget(t *testing.T) {
	b := open(t)
	blobs := [][]byte{noise(40), noise(40), noise(40)}
	check(t, b.PutBlobs(t.Context(), blobs...))
	var decoded atomic.Int32
	cache := blob.NewCache(b, 100, func(data []byte) ([]byte, error) { decoded.Add(1); return data, nil })
	for _, step := range []struct{ blob, decoded int }{{0, 1}, {0, 1}, {1, 2}, {2, 3}, {0, 4}} {
		got := must(cache.Get(t.Context(), wire.Sum(blobs[step.blob])))(t)
		if !bytes.Equal(got, blobs[step.blob]) || int(decoded.Load()) != step.decoded {
			t.Fatalf("at %v: %d decodings", step, decoded.Load())
		}
	}
}
