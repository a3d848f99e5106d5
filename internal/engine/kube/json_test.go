package kube

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
)

func anyContent(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]{0,6}`), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	kinds := []*rapid.Generator[any]{
		text.AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny(), rapid.Bool().AsAny(),
		rapid.SampledFrom([]any{nil, map[string]any(nil), []any(nil), []string{"<"}}),
	}
	if depth > 0 {
		below := anyContent(depth - 1)
		kinds = append(kinds, rapid.MapOfN(text, below, 0, 20).AsAny(), rapid.SliceOfN(below, 0, 4).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestEncodeAndDecodeAreThoseOfTheLibraries(t *testing.T) {
	contents := rapid.MapOf(rapid.String(), anyContent(2))
	rapid.Check(t, func(t *rapid.T) {
		content := contents.Draw(t, "content")
		text := wire.Canonical(content)
		if got := Encode(content); !bytes.Equal(got, text) {
			t.Fatalf("encoded %s\nnot     %s", got, text)
		}
		checkDecode(t, text)
		checkDecode(t, text[:rapid.IntRange(0, len(text)).Draw(t, "cut")])
	})
	for _, text := range []string{`{"a":1,"a":2}`, `{"a":[1.0,1e3,-0,9223372036854775808]}`, `{"a":1e999}`, `{"a":[1,]}`, `{} {}`, `[]`, "{\"\xff\":\"\\ud800\"} \n"} {
		checkDecode(t, []byte(text))
	}
}

func checkDecode(t interface{ Fatalf(string, ...any) }, text []byte) {
	want, wantErr := wire.DecodeUnstructured(text)
	if got, err := decode(text); (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s gives %#v, %v\nnot %#v, %v", text, got, err, want, wantErr)
	}
}

func BenchmarkJSON(b *testing.B) {
	content, _ := decode([]byte(someObject))
	for name, work := range map[string]func(){
		"library encodes": func() { wire.Canonical(content) }, "Encode": func() { Encode(content) },
		"library decodes": func() { _, _ = wire.DecodeUnstructured([]byte(someObject)) }, "decode": func() { _, _ = decode([]byte(someObject)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
