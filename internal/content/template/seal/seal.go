// Package seal keeps an event's text from being read as YAML, a template or Lua.
//
// Each byte that could mean something to a parser is swapped for a private-use character, which means nothing to any.
// Text stays so through every rendering stage, and is opened only once it is a parsed value. No rule here needs to
// know where in a document the text will stand.
package seal

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// first stands for the byte 0, and the 255 after it for the other bytes.
	first rune = 0x10FE00
	// nothing opens to no text. It keeps a string known as an event's after escapes have replaced its other seals.
	nothing = first + 256
	// indented is a line break, followed by the indentation of the line before it.
	indented = first + 257

	// lead begins the UTF-8 of every seal.
	lead = "\xf4\x8f"
)

func isSeal(r rune) bool { return r >= first && r <= indented }

// Holds reports whether any of the text is sealed.
func Holds(text string) bool {
	return strings.Contains(text, lead) && strings.ContainsFunc(text, isSeal)
}

// Text seals all but letters, digits and _ . / + -, so that names and numbers pass unchanged.
func Text(text string) string {
	marks := onlyMarks(text)
	if !marks && !strings.ContainsFunc(text, isActive) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if marks || isActive(r) {
			for _, b := range []byte(text[:size]) {
				out.WriteRune(first + rune(b))
			}
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

func isActive(r rune) bool {
	if r < utf8.RuneSelf {
		return !isWord(r) && !strings.ContainsRune("_./+-", r)
	}
	return r == utf8.RuneError || !unicode.IsPrint(r)
}

func isWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// onlyMarks reports whether a text could begin a list item or a document, or end one.
func onlyMarks(text string) bool { return text != "" && strings.Trim(text, "-.") == "" }

// Marks seals text that is nothing but - and ., as a part cut from a name may be.
func Marks(text string) string {
	if onlyMarks(text) {
		return Text(text)
	}
	return text
}

// Open gives the text as it was before it was sealed.
func Open(text string) string {
	if !Holds(text) {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		indentation := line[:len(line)-len(strings.TrimLeft(line, " "))]
		for len(line) > 0 {
			r, size := utf8.DecodeRuneInString(line)
			switch {
			case r == indented:
				out.WriteString("\n" + indentation)
			case r == nothing:
			case isSeal(r):
				out.WriteByte(byte(r - first))
			default:
				out.WriteString(line[:size])
			}
			line = line[size:]
		}
	}
	return out.String()
}

// Indent marks the sealed line breaks, so that Open repeats the line's indentation after each. The indentation cannot be
// added now, since YAML later strips a block scalar's share of it.
func Indent(text string) string {
	return strings.ReplaceAll(text, string(first+'\n'), string(indented))
}

// TrimSpace trims white space, whether sealed or not.
func TrimSpace(text string) string {
	return Marks(strings.TrimFunc(text, func(r rune) bool {
		if r >= first && r < first+utf8.RuneSelf {
			r -= first
		}
		return r == indented || unicode.IsSpace(r)
	}))
}

// Relax opens the spaces, colons, @ and = within words, where YAML gives them no meaning, so that a stored copy reads
// well. It is only for text that no template or script will handle again.
func Relax(text string) string {
	if !Holds(text) || !utf8.ValidString(text) {
		return text
	}
	runes := []rune(text)
	for i := 1; i < len(runes)-1; i++ {
		if r := runes[i] - first; strings.ContainsRune(" :@=", r) && isWord(runes[i-1]) && (isWord(runes[i+1]) || runes[i+1] == '/') {
			runes[i] = r
		}
	}
	return string(runes)
}

// Shield seals only the characters that look like seals, so that text which is open already comes through Open again.
func Shield(text string) string {
	if !Holds(text) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if isSeal(r) {
			out.WriteString(Text(text[:size]))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
