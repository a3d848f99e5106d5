package pattern

import (
	"errors"
	"testing"
)

func FuzzMatchesLieWithinTheText(f *testing.F) {
	f.Add("^(%a+)()%s-(%b())%f[%W]%1?$", "ab  (c(d)) ", uint8(0))
	f.Add("((a*)[^%d-f]?)%2()%3", "xaaab", uint8(1))
	f.Fuzz(func(t *testing.T, source, text string, from uint8) {
		p, err := Compile(source)
		if err != nil {
			return
		}
		checks := 0
		match, _ := p.Find(text, int(from), func() error {
			checks++
			if checks > 100 {
				return errors.New("enough")
			}
			return nil
		})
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
