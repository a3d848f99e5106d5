package document

import (
	"encoding/base64"
	"testing"
)

func TestEncryptedFieldsAreFound(t *testing.T) {
	const value = "ENC[AES256_GCM,data:c2Vj,iv:aXY=,tag:dGFn,type:str]"
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ name, text, inObject, inOwnFields string }{
		{"an encrypted Secret", `{kind: Secret, stringData: {b: "` + value + `", a: "` + value + `"}, sops: {mac: "` + value + `"}}`, "stringData.a", "stringData.a"},
		{"only SOPS's block", `{sops: {mac: "` + value + `"}}`, "sops.mac", "sops.mac"},
		{"in a list", `{spec: {env: [a, {value: "` + value + `"}]}}`, "spec.env[1].value", "spec.env[1].value"},
		{"in base64", `{kind: Secret, data: {a: ` + encoded(value+"\n") + `}}`, "data.a", "data.a"},
		{"a file in base64", `{kind: ConfigMap, binaryData: {a: ` + encoded("KEY="+value) + `}}`, "binaryData.a", ""},
		{"a file", `{kind: ConfigMap, data: {a: "key: ` + value + `"}}`, "data.a", ""},
		{"a SopsSecret", `{apiVersion: isindir.github.com/v1alpha3, kind: SopsSecret, spec: {a: "` + value + `"}}`, "", ""},
		{"one among values", `{extraObjects: [{kind: SopsSecret, spec: {a: "` + value + `"}}]}`, "", ""},
		{"prose", `{sops: {enabled: true}, description: "looks like ENC[AES256_GCM,data:...]"}`, "", ""},
	} {
		object, err := ReadMap(c.name, []byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got := SOPSInObject(object); got != c.inObject {
			t.Errorf("%s: InObject gives %q, want %q", c.name, got, c.inObject)
		}
		if got := SOPSInOwnFields(object); got != c.inOwnFields {
			t.Errorf("%s: InOwnFields gives %q, want %q", c.name, got, c.inOwnFields)
		}
	}
}
