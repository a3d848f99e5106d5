package helm

import (
	"encoding/json"
	"testing"
)

func TestWithin(t *testing.T) {
	const live = `{"ports": [{"port": 80, "protocol": "TCP"}], "cpu": "1", "labels": {"a": "b"}}`
	for wanted, want := range map[string]bool{
		`{"ports": [{"port": 80}], "labels": {}, "absent": null}`: true,
		`{"ports": [{"port": 81}]}`:                               false,
		`{"ports": []}`:                                           false,
		`{"cpu": "1000m"}`:                                        false,
		`{"labels": null}`:                                        false,
		`{"labels": "a"}`:                                         false,
		`{"absent": {}}`:                                          false,
	} {
		var both [2]any
		if err := json.Unmarshal([]byte("["+wanted+","+live+"]"), &both); err != nil {
			t.Fatal(err)
		}
		if within(both[0], both[1]) != want {
			t.Errorf("%s: want %v", wanted, want)
		}
	}
}
