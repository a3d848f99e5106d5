package redact

import (
	"encoding/json"
	"reflect"
	"testing"
)

func decoded(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestFormerKeepsOnlyWhatIsRepeated(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"same": 1, "changed": "a", "gone": true}`, `{"same": 1, "changed": "b"}`, `{"same": 1, "changed": "***", "gone": "***"}`},
		{`{"env": [{"name": "A", "value": "a"}, "b"]}`, `{"env": [{"name": "A", "value": "c"}]}`, `{"env": [{"name": "A", "value": "***"}, "***"]}`},
		{`{"map": {"key": "a"}, "text": "a"}`, `{"map": "a", "text": {"key": "a"}}`, `{"map": {"key": "***"}, "text": "***"}`},
	} {
		if got := Former(decoded(t, c.before), decoded(t, c.after)); !reflect.DeepEqual(got, decoded(t, c.want)) {
			t.Errorf("from %s to %s: got %v, want %s", c.before, c.after, got, c.want)
		}
	}
}
