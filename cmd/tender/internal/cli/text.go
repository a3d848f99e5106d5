package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// escapingWriter escapes control characters, so that text from clusters and files cannot steer a terminal. Each write
// must hold whole characters.
type escapingWriter struct{ to io.Writer }

func (w escapingWriter) Write(data []byte) (int, error) {
	if _, err := io.WriteString(w.to, escapeControls(string(data))); err != nil {
		return 0, err
	}
	return len(data), nil
}

// escapeControls writes control characters other than newline and tab as \u0000, which leaves the meaning of JSON as it is.
func escapeControls(text string) string {
	return escape(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

// oneLine makes text fit a cell or a line of its own, where it can neither forge a row nor reverse its neighbours.
func oneLine(text string) string {
	return escape(strings.Join(strings.Fields(text), " "), func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Bidi_Control)
	})
}

func escape(text string, unsafe func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// clip shortens text to at most width characters.
func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// terminalOf returns the descriptor of a stream that is a terminal.
func terminalOf[Stream any](stream Stream) (descriptor int, ok bool) {
	file, isFile := any(stream).(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
