package script

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// runesModule takes and gives runes as numbers. Positions count from 1.
func runesModule() map[string]any {
	return map[string]any{
		"iscontrol": unicode.IsControl, "isdigit": unicode.IsDigit, "isgraphic": unicode.IsGraphic, "isletter": unicode.IsLetter,
		"islower": unicode.IsLower, "ismark": unicode.IsMark, "isnumber": unicode.IsNumber, "isprint": unicode.IsPrint,
		"ispunct": unicode.IsPunct, "isspace": unicode.IsSpace, "issymbol": unicode.IsSymbol, "istitle": unicode.IsTitle,
		"isupper": unicode.IsUpper, "tolower": unicode.ToLower, "totitle": unicode.ToTitle, "toupper": unicode.ToUpper,
		"isvalidutf8": utf8.ValidString, "validrune": utf8.ValidRune, "runecount": utf8.RuneCountInString,
		"containsrune": strings.ContainsRune, "runeindex": runeIndex, "runerange": runeRange, "reverserunes": reversed,

		"isinrange":     func(c, low, high rune) bool { return low <= c && c <= high },
		"bytestorune":   func(data []byte) any { return runeAt(string(data), 1) },
		"bytetostring":  func(data []byte) string { return string(data) },
		"runeat":        runeAt,
		"runeslice":     func(text string) []rune { return []rune(text) },
		"runesplit":     func(text string, at rune) []string { return strings.Split(text, string(at)) },
		"runestring":    func(runes ...rune) string { return string(runes) },
		"runetobytes":   func(runes []rune) []byte { return []byte(string(runes)) },
		"runewidth":     func(c rune) any { return nilUnless(utf8.ValidRune(c), utf8.RuneLen(c)) },
		"stringtobytes": func(text string) []byte { return []byte(text) },
	}
}

func nilUnless(ok bool, value any) any {
	if !ok {
		return nil
	}
	return value
}

// runeAt counts its position in bytes, unlike the others.
func runeAt(text string, position int) any {
	if position < 1 || position > len(text) {
		return nil
	}
	c, _ := utf8.DecodeRuneInString(text[position-1:])
	return nilUnless(c != utf8.RuneError, c)
}

// offset turns the ith of some optional positions into an index up to length. Without it, it is the fallback.
func offset(positions []int, i, length, fallback int) int {
	if i >= len(positions) || positions[i] < 0 {
		return fallback
	}
	return min(max(positions[i]-1, 0), length)
}

func runeIndex(text string, c rune, from ...int) any {
	runes := []rune(text)
	start := offset(from, 0, len(runes), 0)
	i := slices.Index(runes[start:], c)
	return nilUnless(i >= 0, start+i+1)
}

// runeRange ends before its second position.
func runeRange(text string, positions ...int) string {
	runes := []rune(text)
	start := offset(positions, 0, len(runes), 0)
	return string(runes[start:max(start, offset(positions, 1, len(runes), len(runes)))])
}

func reversed(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}
