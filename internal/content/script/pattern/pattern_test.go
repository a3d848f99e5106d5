package pattern

import (
	"strings"
	"testing"

	"github.com/yuin/gopher-lua/pm"
	"pgregory.net/rapid"
)

func TestFind(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"%f[%w]%a+%f[%W]", "1a be", "be"}, {"[]a]+", "x]a", "]a"}, {"[^%s,]+", " ,a-b,", "a-b"}, {"[a%-z]+", "b-az", "-az"}, {"[a-]+", "b-a", "-a"},
		{"a$b", "a$b", "a$b"}, {"a^", "a^", "a^"}, {"%b''", "a'b'c'", "'b'"}, {"%p+", "a!~b", "!~"}, {"%x+", "gfF0", "fF0"}, {"%A+", "aé", "é"},
		{"(a+)b%1", "aaba", "aba"}, {"%z", "a\x00", "\x00"},
	} {
		p, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Find(c.text, 0); got == nil || c.text[got.Start:got.End] != c.want {
			t.Errorf("%q in %q: got %+v, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func TestMalformedPatterns(t *testing.T) {
	for _, source := range []string{"%", "[", "[a", "[^]", "[%", "(", ")", "%b(", "%1", "(a%1)", "%0", strings.Repeat("()", 33)} {
		if _, err := Compile(source); err == nil {
			t.Errorf("%.40q compiles", source)
		}
	}
}

func TestAgreesWithGopherLua(t *testing.T) {
	const part = `((a|b|\.|%d|%D|\[ab\]|\[\^a\]|\[0-9\])[*+?-]?)`
	rapid.Check(t, func(t *rapid.T) {
		source := rapid.StringMatching(`\^?`+part+`{0,2}\(`+part+`{1,2}\)`+part+`{0,2}\$?`).Draw(t, "pattern")
		text := rapid.StringMatching(`[ab1]{0,8}`).Draw(t, "text")
		p, err := Compile(source)
		want, wantErr := pm.Find(source, []byte(text), 0, 1)
		if err != nil || wantErr != nil {
			t.Fatal(err, wantErr)
		}
		got := p.Find(text, 0)
		if (got != nil) != (len(want) > 0) {
			t.Fatalf("got %+v, want %d matches", got, len(want))
		}
		if got != nil && [4]int{got.Start, got.End, got.Captures[0].Start, got.Captures[0].End} != [4]int{want[0].Capture(0), want[0].Capture(1), want[0].Capture(2), want[0].Capture(3)} {
			t.Fatalf("got %+v, want %+v", got, want[0])
		}
	})
}
