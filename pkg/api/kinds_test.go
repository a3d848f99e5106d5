package api_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestEveryRowIsComplete(t *testing.T) {
	names := map[string]api.Kind{}
	for _, row := range api.Kinds() {
		if row.Type == nil || row.APIVersion == "" || row.Author == 0 {
			t.Fatalf("%s needs a Type, an APIVersion and an Author", row.Kind)
		}
		if !reflect.DeepEqual(row.Kind.Info(), row) {
			t.Errorf("%s has two rows", row.Kind)
		}
		watched := row.Bridge == api.Imported || row.Bridge == api.Exported
		if len(row.Names) == 0 && (watched || row.Author != api.ByBridge) {
			t.Errorf("%s needs Names", row.Kind)
		}
		if row.BridgeWritesStatus && row.Bridge != api.Imported {
			t.Errorf("%s is not imported, so the bridge cannot write its status back", row.Kind)
		}
		if row.Bridge == api.Exported && row.Author != api.ByTender {
			t.Errorf("%s is no report, so the bridge cannot export it", row.Kind)
		}
		for _, name := range row.Names {
			if other, taken := names[name]; taken {
				t.Errorf("%q names both %s and %s", name, other, row.Kind)
			}
			names[name] = row.Kind
		}
	}
}

func TestEveryKindIsDecodedAsItsOwnType(t *testing.T) {
	for _, row := range api.Kinds() {
		written := api.New(row.Kind)
		written.SetName("x")
		encoded, err := json.Marshal(written)
		if err != nil {
			t.Fatal(err)
		}
		read, err := api.Decode(encoded)
		if err != nil || reflect.TypeOf(read) != reflect.TypeOf(row.Type) || api.KeyOf(read) != (api.Key{Kind: row.Kind, Name: "x"}) {
			t.Errorf("%s is read as %#v (%v)", encoded, read, err)
		}
		if row.Type.GetName() != "" {
			t.Errorf("New shares the object in the row of %s", row.Kind)
		}
	}
}

func TestViewersCannotReadCredentialsOrUnknownKinds(t *testing.T) {
	viewable := api.KindsWhere(func(row api.KindInfo) bool { return row.Viewable })
	for _, kind := range []api.Kind{api.KindSecret, api.KindToken, api.KindWebhookSink, api.KindResource, "Unknown", ""} {
		if !kind.Confidential() || slices.Contains(viewable, kind) {
			t.Errorf("viewers may read %q", kind)
		}
	}
	if api.KindClusterProfile.Confidential() {
		t.Error("viewers may not read profiles")
	}
}
