package redact

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/pkg/api"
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

func TestConceal(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, decoy string
		hideOld              bool
		old, next            string
	}{
		"what the decoy has too is shown": {`{"a": 1}`, `{"a": 2}`, `{"a": 2}`, false, `{"a": 1}`, `{"a": 2}`},
		"but not its old value":           {`{"a": 1}`, `{"a": 2}`, `{"a": 2}`, true, `{"a": "***"}`, `{"a": 2}`},
		"a secret that changes":           {`{"a": [1]}`, `{"a": [2]}`, `{"a": [3]}`, false, `{"a": ["***"]}`, `{"a": ["*** (changed)"]}`},
		"a secret that stays":             {`{"a": 2}`, `{"a": 2}`, `{"a": 3}`, false, `{"a": "***"}`, `{"a": "***"}`},
		"a key from a secret":             {`{"old": 1}`, `{"new": 1}`, `{"xxxx": 1}`, true, `{"***": "***"}`, `{"***": "*** (changed)"}`},
		"a default of the server":         {`{"a": 1}`, `{"a": 1}`, `{}`, true, `{}`, `{}`},
	} {
		old, next := Conceal(decoded(t, c.before), decoded(t, c.after), decoded(t, c.decoy), c.hideOld)
		if !reflect.DeepEqual(old, decoded(t, c.old)) || !reflect.DeepEqual(next, decoded(t, c.next)) {
			t.Errorf("%s: got %v and %v, want %s and %s", name, old, next, c.old, c.next)
		}
	}
}

// shape draws a document with places for a secret, as a value and as a key.
func shape(t *rapid.T, depth int) func(secret string) any {
	switch choice := rapid.IntRange(0, min(1+depth*2, 4)).Draw(t, "shape"); choice {
	case 0:
		open := rapid.IntRange(0, 2).Draw(t, "open")
		return func(string) any { return open }
	case 1:
		return func(secret string) any { return "user:" + strings.ToUpper(secret) }
	default:
		first, second := shape(t, depth-1), shape(t, depth-1)
		return func(secret string) any {
			return []any{
				[]any{first(secret), second(secret)},
				map[string]any{"a": first(secret), "b": second(secret)},
				map[string]any{"a": first(secret), secret: second(secret)},
			}[choice-2]
		}
	}
}

func TestConcealShowsNoSecretAndEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`q7[a-z0-9]{2,6}`)
		oldSecret, newSecret := secret.Draw(t, "old"), secret.Draw(t, "new")
		oldShape := shape(t, 3)
		newShape := oldShape
		if rapid.Bool().Draw(t, "reshaped") {
			newShape = shape(t, 3)
		}
		before, after := map[string]any{"spec": oldShape(oldSecret)}, map[string]any{"spec": newShape(newSecret)}
		old, next := Conceal(before, after, map[string]any{"spec": newShape(DecoyText(newSecret))}, true)
		if shown := strings.ToLower(fmt.Sprint(old, next)); strings.Contains(shown, "q7") {
			t.Fatalf("a secret is shown: %s", shown)
		}
		if reflect.DeepEqual(old, next) != reflect.DeepEqual(before, after) {
			t.Fatalf("%v to %v is shown as %v to %v", before, after, old, next)
		}
	})
}

func TestNoPartOfADecoyIsThatOfItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToLower(rapid.StringMatching(`[1-3]{1,6}|[w-zW-Z1*]{1,8}`).Draw(t, "text"))
		decoy := DecoyText(text)
		for i := range len(text) {
			if text[i] == decoy[i] || text[len(text)-1-i] == decoy[len(decoy)-1-i] {
				t.Fatalf("%q and %q agree at %d", text, decoy, i)
			}
		}
	})
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:p@ss@host/a?sig=1": "https://***@host/a?***",
		"https://token@host/repo.git":  "https://***@host/repo.git",
		"ssh://git:pass@host/repo":     "ssh://***@host/repo",
		"ssh://git@host/repo":          "ssh://git@host/repo",
		"oci://host/app@sha256:0":      "oci://host/app@sha256:0",
	} {
		shown, hidden := Addresses(api.KindGitRepository, fmt.Appendf(nil, `{"url":%q,"next":"a?b"}`, address))
		if string(shown) != fmt.Sprintf(`{"url":%q,"next":"a?b"}`, want) || hidden != (want != address) {
			t.Errorf("%s: got %s, %t; want %s", address, shown, hidden, want)
		}
	}
}
