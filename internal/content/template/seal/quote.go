package seal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escapedSeal begins a seal as Go and YAML escape it, ignoring the case of its letters.
const escapedSeal = `\U0010f`

// Requote corrects sealed text that an encoder has put in double quotes. A character that needs an escape
// there gets it, so the result is right even as a file within a block scalar. The others stay sealed.
func Requote(encoded string) string {
	if !Holds(encoded) && !strings.Contains(encoded, escapedSeal[:len(escapedSeal)-1]) {
		return encoded
	}
	var out strings.Builder
	for len(encoded) > 0 {
		r, size := next(encoded)
		if wide, length := sealedRune(encoded); length > 0 {
			fmt.Fprintf(&out, `\u%04x%c`, wide, nothing)
			size = length
		} else if isSeal(r) {
			out.WriteString(quoted(r))
		} else {
			out.WriteString(encoded[:size])
		}
		encoded = encoded[size:]
	}
	return out.String()
}

// next reads one character or escape.
func next(encoded string) (r rune, size int) {
	const escapeSize = len(`\U0010fe00`)
	if strings.HasPrefix(encoded, `\\`) {
		return '\\', 2
	}
	if len(encoded) >= escapeSize && strings.EqualFold(encoded[:len(escapedSeal)], escapedSeal) {
		if code, err := strconv.ParseInt(encoded[2:escapeSize], 16, 32); err == nil {
			return rune(code), escapeSize
		}
	}
	return utf8.DecodeRuneInString(encoded)
}

// sealedRune reads a character that is sealed as two or three bytes, such as a line separator. Its size is 0 for any other.
func sealedRune(encoded string) (r rune, size int) {
	var bytes []byte
	for len(bytes) < 3 && !utf8.FullRune(bytes) {
		sealed, length := next(encoded[size:])
		if sealed < first+utf8.RuneSelf || sealed >= nothing {
			return 0, 0
		}
		bytes, size = append(bytes, byte(sealed-first)), size+length
	}
	if !utf8.Valid(bytes) {
		return 0, 0
	}
	r, _ = utf8.DecodeRune(bytes)
	return r, size
}

// quoted uses only the escapes that JSON, YAML and TOML share.
func quoted(sealed rune) string {
	var escape string
	switch r := sealed - first; {
	case r == '"', r == '\\':
		escape = `\` + string(r)
	case r == '\n', sealed == indented:
		escape = `\n`
	case r == '\r':
		escape = `\r`
	case r == '\t':
		escape = `\t`
	case r < ' ', r == 0x7f:
		escape = fmt.Sprintf(`\u%04x`, r)
	default:
		return string(sealed)
	}
	return escape + string(nothing)
}
