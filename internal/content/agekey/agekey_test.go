package agekey_test

import (
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/tenderfleet/tender/internal/content/agekey"
)

func TestParse(t *testing.T) {
	classic, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	hybrid, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	key := classic.String()
	for _, c := range []struct {
		name, text string
		keys       int
		refusal    string
	}{
		{"from age-keygen", "# public key: " + classic.Recipient().String() + "\n" + key + "\n", 1, ""},
		{"from Notepad", "\uFEFF" + key + " \r\n\r\n", 1, ""},
		{"two in a line", key + " " + hybrid.String(), 2, ""},
		{"empty", "# none\n", 0, "holds no age identity"},
		{"a public key", classic.Recipient().String(), 0, "line 1 is a public key"},
		{"a plugin's beside a good one", key + "\nAGE-PLUGIN-YUBIKEY-1QQQ", 1, "line 2 is the identity of an age plugin"},
		{"cut short", key[:len(key)-1], 0, "line 1 is not an age identity"},
	} {
		ring, err := agekey.Parse([]byte(c.text))
		if len(ring) != c.keys || (err == nil) != (c.refusal == "") {
			t.Errorf("%s: %d keys, %v", c.name, len(ring), err)
		}
		if err != nil && (!strings.HasPrefix(err.Error(), c.refusal) || strings.Contains(err.Error(), key[20:30])) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
