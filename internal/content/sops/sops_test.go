package sops_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/sops"
	"github.com/tenderfleet/tender/internal/content/sops/sopstest"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	password = "hunter2"
	secret   = "apiVersion: v1\nkind: Secret\nmetadata:\n    name: db\nstringData:\n    password: " + password + "\n"
)

// asSaved gives a file as editors save it.
func asSaved(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	saved := map[string]string{"clean": text, "BOM": "\uFEFF" + text, "CRLF": crlf}
	for name, order := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		saved[name] = encoded
	}
	return saved
}

func TestEachFormatComesBackAsItWas(t *testing.T) {
	key := sopstest.NewKey(t)
	for name, text := range map[string]string{
		"a.yaml":       secret + "---\n# " + password + "\nport: 5432\nratio: 0.5\nopen: true\nempty: \"\"\nlist:\n    - " + password + "\n",
		"a.json":       "{\n\t\"password\": \"" + password + "\",\n\t\"port\": 5432\n}\n",
		"only.json":    "{\n\t\"data\": \"" + password + "\"\n}\n",
		"a.env":        "# " + password + "\nPASSWORD=" + password + "\nLINES=a\\nb\n",
		"a.ini":        "[db]\npassword = " + password + "\n",
		"keystore.p12": "\x00\xff\r\n" + password,
	} {
		for form, saved := range asSaved(t, key.Encrypt(t, name, text, "")) {
			plain, err := sops.Decrypt(name, []byte(saved), sopstest.Ring(t, key))
			if err != nil || string(plain.Data) != text {
				t.Errorf("%s, %s: got %q, %v", name, form, plain.Data, err)
			}
			if decoy := string(plain.Decoy); decoy == "" || strings.Contains(decoy, password) || strings.Contains(decoy, "5432") {
				t.Errorf("%s, %s: the decoy is %q", name, form, decoy)
			}
		}
	}
}

func TestDecoysReplaceOnlyWhatWasEncrypted(t *testing.T) {
	key := sopstest.NewKey(t)
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ name, text, rule, want string }{
		{"by a rule", "{user: app, password: abc}", "^password$", "{user: app, password: xxxx}"},
		{"an object keeps its identity", "{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: a, namespace: b, labels: {c: d}}, data: {e: " + inBase64("f") + "}}", "",
			"{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: a, namespace: b, labels: {c: xx}}, data: {e: " + inBase64("xx") + "}}"},
		{"values have none", "{kind: a, type: b, metadata: {name: c}}", "", "{kind: xx, type: xx, metadata: {name: xx}}"},
		{"a generator's literals", "{secretGenerator: [{name: a, literals: [b=c]}]}", "^literals$", "{secretGenerator: [{name: a, literals: [b=xx]}]}"},
	} {
		plain, err := sops.Decrypt("a.yaml", []byte(key.Encrypt(t, "a.yaml", c.text, c.rule)), sopstest.Ring(t, key))
		got, _ := document.ReadMap("", plain.Decoy)
		want, _ := document.ReadMap("", []byte(c.want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestKeyGroups(t *testing.T) {
	a, b, c, other := sopstest.NewKey(t), sopstest.NewKey(t), sopstest.NewKey(t), sopstest.NewKey(t)
	either := sopstest.Encrypt(t, "a.yaml", secret, sopstest.Options{Groups: [][]sopstest.Key{{a, b}}})
	twoOfThree := sopstest.Encrypt(t, "a.yaml", secret, sopstest.Options{Groups: [][]sopstest.Key{{a}, {b}, {c}}, Threshold: 2})
	for _, each := range []struct {
		file    string
		keys    []sopstest.Key
		refusal string
	}{
		{either, []sopstest.Key{other, b}, ""},
		{either, []sopstest.Key{other}, a.Recipient + ", " + b.Recipient + ", and no age key fits"},
		{twoOfThree, []sopstest.Key{a, c}, ""},
		{twoOfThree, []sopstest.Key{a, other}, c.Recipient + ", and needs an age key in 2 of its 3 key groups"},
	} {
		plain, err := sops.Decrypt("a.yaml", []byte(each.file), sopstest.Ring(t, each.keys...))
		if each.refusal == "" && string(plain.Data) != secret {
			t.Errorf("got %q, %v", plain.Data, err)
		}
		if each.refusal != "" && (!errors.As(err, new(*sops.NoKeyError)) || !strings.HasSuffix(redact.Public(err), each.refusal)) {
			t.Errorf("got %v, want %q", err, each.refusal)
		}
	}
}

func TestChangedFilesAreRefused(t *testing.T) {
	key := sopstest.NewKey(t)
	encrypt := func(macOnlyEncrypted bool) string {
		return sopstest.Encrypt(t, "a.yaml", secret+"    user: app\n", sopstest.Options{
			Groups: [][]sopstest.Key{{key}}, EncryptedRegex: sopstest.SecretData, MACOnlyEncrypted: macOnlyEncrypted,
		})
	}
	file, partial := encrypt(false), encrypt(true)
	edit := func(text, pattern, with string) string {
		return regexp.MustCompile(pattern).ReplaceAllString(text, with)
	}
	asJSON := key.Encrypt(t, "a.json", `{"a": 1, "b": 2}`, "")
	for _, c := range []struct{ name, file, refusal string }{
		{"a plain value", edit(file, "name: db", "name: web"), "fails its MAC"},
		{"a plain value that the MAC leaves out", edit(partial, "name: db", "name: web"), ""},
		{"a dropped value", edit(file, ".*user: .*\n", ""), "fails its MAC"},
		{"a dropped value, with mac_only_encrypted", edit(partial, ".*user: .*\n", ""), "fails its MAC"},
		{"a value in the clear", edit(file, "user: .*", "user: "+password), "fails its MAC"},
		{"a renamed key", edit(file, "user:", "login:"), "fails its MAC"},
		{"the time", edit(file, `lastmodified: "\d+`, `lastmodified: "1999`), "fails its MAC"},
		{"another file's MAC", edit(file, "mac: .*", regexp.MustCompile("mac: .*").FindString(partial)), "fails its MAC"},
		{"a MAC in the clear", edit(file, "mac: .*", "mac: none"), "fails its MAC"},
		{"an added document", file + "---\n" + secret, "not encrypted together"},
		{"joined files", file + "---\n" + partial, "not encrypted together"},
		{"joined JSON", asJSON + `{"c": 3}`, "not encrypted together"},
		{"a type on which the library panics", edit(file, `(user: .*)type:str`, "${1}type:bytes"), "is damaged"},
		{"the data key", edit(file, `YWdl\w{4}`, "YWdlAAAA"), "is damaged"},
		{"no time", edit(file, `lastmodified: .*`, ""), "is damaged"},
		{"too large", file + "#" + strings.Repeat("a", limits.EncryptedBytes), "larger than the limit"},
		{"too many values", file + "list: [" + strings.Repeat("1,", limits.EncryptedValues) + "]", "more than the limit"},
	} {
		plain, err := sops.Decrypt("a.yaml", []byte(c.file), sopstest.Ring(t, key))
		switch {
		case c.refusal == "" && err != nil:
			t.Errorf("%s: %v", c.name, err)
		case c.refusal == "":
		case err == nil || plain.Data != nil || !strings.Contains(redact.Public(err), c.refusal) || strings.Contains(err.Error(), password):
			t.Errorf("%s: got %q, %v", c.name, plain.Data, err)
		}
	}
}

func TestOnlyTheGivenKeysAreUsed(t *testing.T) {
	var requests atomic.Int32
	vault := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer vault.Close()
	key, home := sopstest.NewKey(t), t.TempDir()
	keyFile, ran := filepath.Join(home, "keys.txt"), filepath.Join(home, "ran")
	if err := os.WriteFile(keyFile, []byte(key.Identity), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SOPS_AGE_KEY", key.Identity)
	t.Setenv("SOPS_AGE_KEY_FILE", keyFile)
	t.Setenv("SOPS_AGE_KEY_CMD", "touch "+ran)
	t.Setenv("VAULT_TOKEN", "token")
	file := key.Encrypt(t, "a.yaml", secret, "") +
		fmt.Sprintf("    hc_vault: [{vault_address: %q, engine_path: sops, key_name: a, created_at: \"2026-01-01T00:00:00Z\", enc: a}]\n", vault.URL)

	_, err := sops.Decrypt("a.yaml", []byte(file), nil)
	if !errors.As(err, new(*sops.NoKeyError)) || !strings.Contains(err.Error(), "a key of type hc_vault") {
		t.Errorf("with no key: %v", err)
	}
	if _, err := sops.Decrypt("a.yaml", []byte(file), sopstest.Ring(t, key)); err != nil {
		t.Errorf("with the key: %v", err)
	}
	if _, err := os.Stat(ran); err == nil || requests.Load() > 0 {
		t.Errorf("the command has run, or Vault got %d requests", requests.Load())
	}
}

func TestOnlyWholeFilesAreRecognised(t *testing.T) {
	key := sopstest.NewKey(t)
	file := key.Encrypt(t, "a.yaml", secret, sopstest.SecretData)
	for name, text := range map[string]string{
		"plain":                "sops: {enabled: true}",
		"a file in a block":    "kind: ConfigMap\ndata:\n  a: |\n    " + strings.ReplaceAll(file, "\n", "\n    "),
		"a dotenv in a block":  "data:\n  a: |\n    " + strings.ReplaceAll(key.Encrypt(t, "a.env", "A=b", ""), "\n", "\n    "),
		"without its block":    strings.Split(file, "sops:")[0],
		"a SopsSecret":         strings.Replace(file, "kind: Secret", "kind: SopsSecret", 1),
		"a merge's conflict":   "<<<<<<< ours\n" + file,
		"a SopsSecret and one": secret + "---\n" + strings.Replace(file, "kind: Secret", "kind: SopsSecret", 1),
	} {
		if format := document.SOPSFormatOf("a.yaml", []byte(text)); format != document.NotSOPS {
			t.Errorf("%s has the format %d", name, format)
		}
	}
}

func TestMaskNeedsNoKey(t *testing.T) {
	key := sopstest.NewKey(t)
	plain, err := sops.Mask("a.yaml", []byte(key.Encrypt(t, "a.yaml", "user: app\npassword: abc\nport: 5432\n", "^p")))
	masked := regexp.MustCompile(`^user: app\npassword: stand-in-\w{6}\nport: 1\n$`)
	if err != nil || !masked.Match(plain.Data) || string(plain.Decoy) != "user: app\npassword: xxxxxxxxxxxxxxxx\nport: 2\n" {
		t.Errorf("got %q and %q, %v", plain.Data, plain.Decoy, err)
	}
	if _, err := sops.Mask("a.yaml", []byte(key.Encrypt(t, "a.yaml", secret, ""))); !errors.Is(err, document.ErrUnmaskable) {
		t.Errorf("with an encrypted kind: %v", err)
	}
}

func TestDocumentsForTender(t *testing.T) {
	const (
		profile   = "---\napiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {name: web}\nspec: {syncMode: Continuous}\n"
		configMap = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {a: " + password + "}\n"
	)
	key := sopstest.NewKey(t)
	for _, c := range []struct{ name, text, rule, refusal, refusalWithNoKey string }{
		{"a.yaml", secret + profile, sopstest.SecretData, "", ""},
		{"a.yaml", strings.Replace(secret, "db", "db\n    labels: {a: b}", 1) + "type: Opaque\n---\n", "^(stringData|labels|type)$", "", ""},
		{"a.yaml", secret, "", "", "cannot be read at all"},
		{"a.bin", secret, "", "", "cannot be read at all"},
		{"a.yaml", secret + configMap, sopstest.SecretData, "ConfigMap: has values that are encrypted", "make it a Secret"},
		{"a.yaml", secret + profile, "^(stringData|spec)$", "viewers may read every ClusterProfile", "viewers may read every ClusterProfile"},
		{"a.bin", configMap, "", "make it a Secret", "cannot be read at all"},
	} {
		file := []byte(key.Encrypt(t, c.name, c.text, c.rule))
		check := func(docs []document.Document, err error, refusal string) (first api.Object) {
			t.Helper()
			var admitted []admission.Admitted
			if err == nil {
				admitted, err = admission.Admit(docs, "")
			}
			if (err == nil) != (refusal == "") || err != nil && (!strings.Contains(err.Error(), refusal) || !strings.HasPrefix(err.Error(), c.name)) {
				t.Fatalf("%s with the rule %q: got %v, want %q", c.text, c.rule, err, refusal)
			}
			if err != nil {
				return nil
			}
			return admitted[0].Object
		}
		plain, err := sops.Decrypt(c.name, file, sopstest.Ring(t, key))
		if err != nil {
			t.Fatal(err)
		}
		docs, err := admission.ReadDecrypted(c.name, file, plain.Data)
		if object := check(docs, err, c.refusal); object != nil && (api.IsMasked(object) || !strings.Contains(fmt.Sprint(docs[0].Content), password)) {
			t.Errorf("with the key: %v", object)
		}
		docs, err = admission.ReadMasked(c.name, file)
		if object := check(docs, err, c.refusalWithNoKey); object != nil && (!api.IsMasked(object) || object.GetName() != "db") {
			t.Errorf("with no key: %v", object)
		}
	}
}
