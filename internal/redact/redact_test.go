package redact

import (
	"encoding/json"
	"fmt"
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

func TestMask(t *testing.T) {
	var secrets Set
	secrets.Add(map[string]any{"db": []any{`pass"word`, int64(1234567), "true"}, "key": "line one\nline two\n"})
	secrets.AddEncoded(map[string]any{"token": "dG9rZW4tdmFsdWU="})
	for text, want := range map[string]string{
		`Invalid value: "pass\"word"`:     `Invalid value: "***"`,
		"got 1234567, want true":          "got ***, want true",
		"+  line two":                     "+  ***",
		"token-value or dG9rZW4tdmFsdWU=": "*** or ***",
		"cGFzcyJ3b3Jk":                    "***",
	} {
		if got := secrets.Mask(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestConcealHidesTheOldValueToo(t *testing.T) {
	var secrets Set
	secrets.Add([]any{"new-password", "pin"})
	before := decoded(t, `{"db": {"password": "old-password", "pin": "pin", "host": "a"}, "gone": "old-token"}`)
	after := decoded(t, `{"db": {"password": "new-password", "pin": "pin", "host": "b"}, "url": {"dsn": "u:new-password@b"}}`)
	const want = "map[db:map[host:a password:*** pin:***] gone:***] map[db:map[host:b password:*** (changed) pin:***] url:map[dsn:***]]"
	if got := fmt.Sprint(secrets.Conceal(before, after)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if before["gone"] != "old-token" {
		t.Error("the document was changed")
	}
}
