// Package wording helps to word messages: it shortens them, and finds what a misspelt name was meant to be.
package wording

import (
	"strconv"
	"strings"
)

// Shorten cuts text after some bytes, between two characters.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Summary makes one line of a statement and its reason, if it has one.
func Summary(statement, reason string) string {
	const longest = 300
	if reason != "" {
		statement += ": " + reason
	}
	return Shorten(strings.Join(strings.Fields(statement), " "), longest)
}

// OneOrMany returns first if the count is one, and otherwise a text such as "3 clusters".
func OneOrMany(count int, first, plural string) string {
	if count == 1 {
		return first
	}
	return strconv.Itoa(count) + " " + plural
}
