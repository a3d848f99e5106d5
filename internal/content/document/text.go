package document

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\uFEFF"
	replacement   = string(utf8.RuneError)
)

// Text returns a text file as UTF-8 with LF line ends and no byte order mark. It reads UTF-8, and UTF-16 that begins
// with a mark. Any other encoding is an error, since a wrong guess would silently change the text.
func Text(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	text := string(decoded)
	// The decoder does not fail on an odd last byte. It puts the replacement character in its place.
	if len(data)%2 != 0 && strings.HasSuffix(text, replacement) && !bytes.HasSuffix(data, []byte(replacement)) {
		return "", errors.New("the text begins as UTF-16 but ends in half a character; save the file as UTF-8")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	// Files that were joined with cat keep their marks, each at the start of a line.
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.IndexByte(line, 0) >= 0 {
			return "", &lineError{number, "this is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8"}
		}
	}
	return text, nil
}

// Word returns a token that was saved as a text file, without the blanks and line ends around it. Data that is no text holds none.
func Word(data []byte) string {
	text, _ := Text(data)
	return strings.TrimSpace(text)
}
