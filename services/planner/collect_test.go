package planner_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const web = `{"apiVersion":"config.projectsveltos.io/v1beta1","kind":"ClusterProfile","metadata":{"name":"web"},` +
	`"spec":{"clusterSelector":{"matchLabels":{"sveltos-agent":"present"}},"policyRefs":[{"kind":"ConfigMap","name":"content"}]}}`

func contentBlob(value string) api.Digest {
	return wire.Sum(wire.Canonical(map[string][]byte{"key": []byte(value)}))
}

func (b *bench) awaitDropped(digest api.Digest) {
	b.t.Helper()
	for {
		if _, err := b.bus.Blob(b.ctx, digest); errors.Is(err, bus.ErrNoBlob) {
			return
		} else if err != nil {
			b.t.Fatalf("%s is still there: %v", digest, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// wantDeployed fails unless the plan leads to the content, and that is stored.
func (b *bench) wantDeployed(value string) {
	b.t.Helper()
	cluster := api.Key{Kind: api.KindCluster, Namespace: "default", Name: "edge"}
	plan, _, err := bus.LastOf[wire.Plan](b.ctx, b.bus, bus.Desired, wire.PlanSubject(api.DefaultShard, cluster))
	b.must(err)
	revision, err := blob.NewCache(b.bus, 1, wire.Decode[wire.Revision]).Get(b.ctx, plan.Jobs[0].Revision)
	b.must(err)
	if _, err := b.bus.Blob(b.ctx, revision.Units[0].Manifests.Content.Blob); err != nil || revision.Units[0].Manifests.Content.Blob != contentBlob(value) {
		b.t.Fatalf("the plan does not lead to %q: %v", value, err)
	}
}

func TestUnusedContentGoesAndAllElseStays(t *testing.T) {
	b := newBench(t)
	b.collectInterval = 250 * time.Millisecond
	stop := b.start(slog.DiscardHandler)
	b.ask("", "edge", contract.TypeApply, edge)
	b.ask("", "web", contract.TypeApply, web)
	for i := range wire.MostVersions + 5 {
		b.send(b.event("content", fmt.Sprint(i)))
	}
	// Only a write starts another round of collecting, so the change comes after this.
	b.must(b.bus.PutBlobs(b.ctx, []byte("left by a crash")))
	// This change is too large for a message, so only a blob has it.
	b.send(b.event("large", strings.Repeat("x", 1000<<10)))
	b.awaitDropped(wire.Sum([]byte("left by a crash")))
	b.awaitDropped(contentBlob("0"))
	b.wantDeployed(fmt.Sprint(wire.MostVersions + 4))

	stop()
	defer b.start(slog.DiscardHandler)()
	b.send(b.event("content", "0"))
	b.wantDeployed("0")
	const oldest = 8
	if verdict := b.ask("", "back", contract.TypeRollback, fmt.Sprintf(`{"profile":"ClusterProfile/web","to":%d}`, oldest)); verdict.Refusal != "" {
		t.Fatal(verdict.Problems)
	}
	b.wantDeployed(fmt.Sprint(oldest - 2))
}

func TestWhatADeposedPlannerHasAnnouncedAsGarbageIsStoredAgain(t *testing.T) {
	b := newBench(t)
	b.must(b.bus.PutBlobs(b.ctx, wire.Canonical(map[string][]byte{"key": []byte("back")})))
	inventory, err := store.BlobsOf(b.bus).Inventory(b.ctx)
	b.must(err)
	b.must(b.bus.Publish(b.ctx, bus.Compose(b.ctx, b.bus, wire.GarbageSubject, wire.TypeGarbage, wire.Garbage{Blobs: []api.Digest{contentBlob("back")}})))
	defer b.start(slog.DiscardHandler)()
	b.ask("", "edge", contract.TypeApply, edge)
	b.ask("", "web", contract.TypeApply, web)
	b.send(b.event("content", "back"))
	b.must(store.BlobsOf(b.bus).Drop(b.ctx, contentBlob("back"), inventory.Through))
	b.wantDeployed("back")
}
