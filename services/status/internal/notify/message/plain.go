package message

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// syntax is what some service, or a mail program, takes for a link, a mention, a code fence or an encoded header.
	syntax = strings.NewReplacer("://", "[:]//", "](", "] (", "<!", "< !", "<#", "< #", "=?", "= ?", "`", "'")
	// A mention begins a word. An image's digest and a mail address keep their @.
	mention = regexp.MustCompile(`(^|[^a-zA-Z0-9])@+`)
	// Discord needs no blank before these two.
	everyone = regexp.MustCompile(`(?i)@(everyone|here)\b`)
	website  = regexp.MustCompile(`(?i)\b(www)\.`)
)

// Plain makes one harmless line of somebody else's text. Each sender also puts that line where its service reads no
// markup. Plain covers the places where there is none, such as a mail, or an alert that Alertmanager passes on to a chat.
func Plain(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, text)
	text = syntax.Replace(strings.Join(strings.Fields(text), " "))
	text = mention.ReplaceAllString(text, "${1}＠")
	text = everyone.ReplaceAllString(text, "＠${1}")
	return website.ReplaceAllString(text, "${1}[.]")
}
