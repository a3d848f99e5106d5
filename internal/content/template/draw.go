package template

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"
)

// Draw says what the random and clock functions give. With the two fixed draws each function gives the same result at
// every run, and another for each draw. So what differs between two such renders comes from those functions.
type Draw int

// The draws.
const (
	RealDraw Draw = iota
	FirstDraw
	SecondDraw
)

// StandIn returns the function that takes the place of one of sprig's, or nil if that stays. Those for keys, certificates
// and password hashes stay, since no two of their results are equal.
func (d Draw) StandIn(name string) any {
	if d == RealDraw {
		return nil
	}
	repeat := func(first, second string) func(int) string {
		return func(count int) string { return strings.Repeat(drawn(d, first, second), max(count, 0)) }
	}
	switch name {
	case "now":
		// The two differ in every field, and as days of the week.
		return func() time.Time {
			return drawn(d, time.Date(2001, time.February, 3, 4, 5, 6, 7, time.UTC), time.Date(2118, time.November, 24, 17, 38, 49, 987654321, time.UTC))
		}
	case "ago":
		return func(any) string { return drawn(d, "1s", "48h0m0s") }
	case "randAlpha", "randAlphaNum", "randAscii":
		return repeat("q", "w")
	case "randNumeric":
		return repeat("1", "2")
	case "randBytes":
		return func(count int) (string, error) {
			return base64.StdEncoding.EncodeToString([]byte(repeat("\x11", "\xaa")(count))), nil
		}
	case "randInt":
		return func(least, above int) int { return drawn(d, least, above-1) }
	case "uuidv4":
		return func() string {
			return drawn(d, "aaaaaaaa-aaaa-4aaa-aaaa-aaaaaaaaaaaa", "bbbbbbbb-bbbb-4bbb-bbbb-bbbbbbbbbbbb")
		}
	case "shuffle":
		return func(text string) string {
			runes := []rune(text)
			slices.Sort(runes)
			if d == SecondDraw {
				slices.Reverse(runes)
			}
			return string(runes)
		}
	}
	return nil
}

func drawn[T any](d Draw, first, second T) T {
	if d == FirstDraw {
		return first
	}
	return second
}
