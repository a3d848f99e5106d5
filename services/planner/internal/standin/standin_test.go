package standin_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/standin"
)

// catalogWith has a value in each place where the store keeps what viewers may not read.
func catalogWith(t *testing.T, value string) *catalog.Catalog {
	t.Helper()
	encoded := func(text string) []byte {
		return []byte(strings.NewReplacer("VALUE", value, `"BASE64"`, string(wire.Canonical([]byte(value)))).Replace(text))
	}
	secret := encoded(`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"a","name":"s","annotations":{"copy":"VALUE"}},"data":{"k":"BASE64"}}`)
	key, digest := api.Key{Kind: api.KindSecret, Namespace: "a", Name: "s"}, wire.Sum([]byte(value))
	named := func(kind api.Kind, rest string) []byte {
		return encoded(`{"apiVersion":"` + kind.APIVersion() + `","kind":"` + string(kind) + `","metadata":{"name":"x"}` + rest + `}`)
	}
	stored := new(catalog.Catalog)
	_, err := stored.Fold(&wire.Change{Number: 1, Put: []wire.Record{
		{Object: secret, Memory: wire.Memory{Renewed: &wire.Renewed{Key: "k", Applied: digest}, Synced: &wire.Synced{Digest: digest}}},
		{Object: named(api.KindWebhookSink, `,"spec":{"url":"https://hooks.invalid/VALUE"}`)},
		{Object: named(api.KindToken, `,"spec":{"sha256":"VALUE"}`)},
		{Object: named(api.KindResource, `,"object":{"kind":"Widget","metadata":{"name":"w"},"spec":{"a":["VALUE"],"b":{"VALUE":null}}}`)},
		{Object: named(api.KindClusterProfile, ""), Memory: wire.Memory{Rollback: &wire.Rollback{Objects: map[api.Key]wire.KeptObject{key: {Object: secret}}}}},
		{Object: named(api.KindPromotionRevision, ""), Memory: wire.Memory{Pins: &wire.Pins{
			Objects: map[api.Key]wire.PinnedObject{key: {Object: secret}}, Sources: map[api.Digest]wire.PinnedSource{digest: {Confidential: true}},
		}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestWhatIsLeftDoesNotDependOnTheValues(t *testing.T) {
	one, other := catalogWith(t, "apple"), catalogWith(t, "1234567890")
	oneLeft, otherLeft := standin.Catalog(one), standin.Catalog(other)
	text := func(stored *catalog.Catalog, key api.Key) string {
		return string(wire.Canonical(stored.Get(key).Record()))
	}
	for _, key := range one.Keys() {
		if text(one, key) == text(other, key) {
			t.Errorf("the stored %s has lost its value", key)
		}
		if text(oneLeft, key) != text(otherLeft, key) {
			t.Errorf("%s is\n%s\nfor one value, and for another\n%s", key, text(oneLeft, key), text(otherLeft, key))
		}
	}
}
