package pattern

import (
	"regexp"
	"testing"
)

var repetition = regexp.MustCompile(`[*+?-]`)

func FuzzMatchesLieWithinTheText(f *testing.F) {
	f.Add("^(%a+)()%s-(%b())%f[%W]%1?$", "ab  (c(d)) ", uint8(0))
	f.Add("((a*)[^%d-f]?)%2()%3", "xaaab", uint8(1))
	f.Fuzz(func(t *testing.T, source, text string, from uint8) {
		p, err := Compile(source)
		// Each repetition multiplies the time that backtracking can take.
		if err != nil || len(text) > 40 || len(repetition.FindAllString(source, -1)) > 4 {
			return
		}
		match := p.Find(text, int(from))
		if match == nil {
			return
		}
		if match.Start < int(from) || match.Start > match.End || match.End > len(text) {
			t.Errorf("the match is %+v", match)
		}
		for _, capture := range match.Captures {
			if capture.Start < match.Start || capture.Start > capture.End || capture.End > match.End {
				t.Errorf("the match is %+v", match)
			}
		}
	})
}
