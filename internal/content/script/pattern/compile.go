// Package pattern matches Lua 5.1's patterns. gopher-lua's own matcher lacks %f, and misreads sets such as [%w-_].
package pattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxCaptures is as in Lua.
const maxCaptures = 32

// Pattern is a compiled pattern.
type Pattern struct {
	// Anchored says that it begins with ^.
	Anchored bool
	items    []item
	captures int
}

type kind int

const (
	single kind = iota
	openCapture
	closeCapture
	positionCapture
	backReference
	balanced
	frontier
	endOfText
)

type item struct {
	kind kind
	set  byteSet
	// repeat is one of * + - ?, or zero.
	repeat  byte
	capture int
	// pair holds the two ends of a balanced item.
	pair string
}

// Compile parses a pattern. Its errors do not quote it.
func Compile(source string) (*Pattern, error) {
	var c compiler
	c.rest, c.Anchored = strings.CutPrefix(source, "^")
	for c.rest != "" {
		next, err := c.item()
		if err != nil {
			return nil, fmt.Errorf("malformed pattern: %w", err)
		}
		c.items = append(c.items, next)
	}
	if len(c.open) > 0 {
		return nil, errors.New("malformed pattern: a capture is not closed")
	}
	return &c.Pattern, nil
}

type compiler struct {
	Pattern
	rest string
	// open lists the captures that have begun and not ended.
	open []int
}

func (c *compiler) take(prefix string) (found bool) {
	c.rest, found = strings.CutPrefix(c.rest, prefix)
	return found
}

func (c *compiler) item() (item, error) {
	switch {
	case c.take("("):
		return c.beginCapture()
	case c.take(")"):
		if len(c.open) == 0 {
			return item{}, errors.New("a ) closes no capture")
		}
		last := c.open[len(c.open)-1]
		c.open = c.open[:len(c.open)-1]
		return item{kind: closeCapture, capture: last}, nil
	case c.rest == "$":
		c.rest = ""
		return item{kind: endOfText}, nil
	case c.take("%b"):
		if len(c.rest) < 2 {
			return item{}, errors.New("%b needs two characters")
		}
		pair := c.rest[:2]
		c.rest = c.rest[2:]
		return item{kind: balanced, pair: pair}, nil
	case c.take("%f["):
		set, err := c.brackets()
		return item{kind: frontier, set: set}, err
	case len(c.rest) > 1 && c.rest[0] == '%' && c.rest[1]-'0' <= 9:
		capture := int(c.rest[1]) - '1'
		c.rest = c.rest[2:]
		if capture < 0 || capture >= c.captures || slices.Contains(c.open, capture) {
			return item{}, errors.New("invalid capture index")
		}
		return item{kind: backReference, capture: capture}, nil
	}
	return c.single()
}

func (c *compiler) beginCapture() (item, error) {
	c.captures++
	if c.captures > maxCaptures {
		return item{}, errors.New("too many captures")
	}
	if c.take(")") {
		return item{kind: positionCapture, capture: c.captures - 1}, nil
	}
	c.open = append(c.open, c.captures-1)
	return item{kind: openCapture, capture: c.captures - 1}, nil
}

func (c *compiler) single() (next item, err error) {
	switch {
	case c.take("."):
		next.set = byteSet{}.inverse()
	case c.take("["):
		next.set, err = c.brackets()
	default:
		next.set, err = c.character()
	}
	if c.rest != "" && strings.ContainsAny(c.rest[:1], "*+-?") {
		next.repeat, c.rest = c.rest[0], c.rest[1:]
	}
	return next, err
}

// character reads a plain character, an escaped one or a class such as %d.
func (c *compiler) character() (byteSet, error) {
	escaped := c.take("%")
	if c.rest == "" {
		return byteSet{}, errors.New("it ends with %")
	}
	b := c.rest[0]
	c.rest = c.rest[1:]
	if class, isClass := classes[b]; escaped && isClass {
		return class, nil
	}
	return spans(string([]byte{b, b})), nil
}

// brackets reads a set, after its [.
func (c *compiler) brackets() (byteSet, error) {
	var set byteSet
	negated := c.take("^")
	for first := true; first || !c.take("]"); first = false {
		if len(c.rest) > 2 && c.rest[0] != '%' && c.rest[1] == '-' && c.rest[2] != ']' {
			set, c.rest = set.union(spans(c.rest[:1]+c.rest[2:3])), c.rest[3:]
			continue
		}
		one, err := c.character()
		if err != nil {
			return set, errors.New("a ] is missing")
		}
		set = set.union(one)
	}
	if negated {
		set = set.inverse()
	}
	return set, nil
}

// byteSet has one bit for each byte.
type byteSet [4]uint64

// classes are the sets such as %d, and under the capital letter their opposites.
var classes = func() map[byte]byteSet {
	sets := map[byte]byteSet{}
	for letter, bounds := range map[byte]string{
		'a': "azAZ", 'c': "\x00\x1f\x7f\x7f", 'd': "09", 'l': "az", 'p': "!/:@[`{~",
		's': "\t\r  ", 'u': "AZ", 'w': "azAZ09", 'x': "afAF09", 'z': "\x00\x00",
	} {
		sets[letter], sets[letter-'a'+'A'] = spans(bounds), spans(bounds).inverse()
	}
	return sets
}()

// spans makes a set from pairs of a first and a last byte.
func spans(bounds string) byteSet {
	var set byteSet
	for i := 0; i < len(bounds); i += 2 {
		for b := int(bounds[i]); b <= int(bounds[i+1]); b++ {
			set[b/64] |= 1 << (b % 64)
		}
	}
	return set
}

func (s byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s byteSet) inverse() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s byteSet) union(t byteSet) byteSet {
	return byteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}
