package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/script/pattern"
)

// The functions here replace gopher-lua's find, match, gmatch and gsub, which do not follow Lua 5.1. There "[%w-_]" and
// "%f[%a]" silently match the wrong text, and a match that fails returns nothing in place of nil.

// search is one pattern at work on one text.
type search struct {
	state   *lua.LState
	text    string
	pattern *pattern.Pattern
}

// newSearch reads the first two arguments.
func newSearch(l *lua.LState) search {
	s := search{state: l, text: l.CheckString(1)}
	var err error
	if s.pattern, err = pattern.Compile(l.CheckString(2)); err != nil {
		l.RaiseError("%s", err)
	}
	return s
}

// after is where to look for the match that follows one.
func after(match *pattern.Match) int { return max(match.End, match.Start+1) }

// captures returns what a match captured, or else the whole of it.
func (s search) captures(match *pattern.Match) []lua.LValue {
	if len(match.Captures) == 0 {
		return []lua.LValue{lua.LString(s.text[match.Start:match.End])}
	}
	values := make([]lua.LValue, len(match.Captures))
	for i, capture := range match.Captures {
		values[i] = lua.LNumber(capture.Start + 1)
		if !capture.Position {
			values[i] = lua.LString(s.text[capture.Start:capture.End])
		}
	}
	return values
}

// startOffset reads the third argument, which counts from 1, or from the end if it is negative.
func startOffset(l *lua.LState) int {
	length, start := len(l.CheckString(1)), l.OptInt(3, 1)
	if start < 0 {
		start += length + 1
	}
	return min(max(start, 1)-1, length)
}

func find(l *lua.LState) int {
	from := startOffset(l)
	if plain := l.ToBool(4); plain {
		part := l.CheckString(2)
		if i := strings.Index(l.CheckString(1)[from:], part); i >= 0 {
			return results(l, lua.LNumber(from+i+1), lua.LNumber(from+i+len(part)))
		}
		return results(l, lua.LNil)
	}
	s := newSearch(l)
	match := s.pattern.Find(s.text, from)
	if match == nil {
		return results(l, lua.LNil)
	}
	return results(l, lua.LNumber(match.Start+1), lua.LNumber(match.End)) + results(l, s.captures(match)[:len(match.Captures)]...)
}

func match(l *lua.LState) int {
	s := newSearch(l)
	if match := s.pattern.Find(s.text, startOffset(l)); match != nil {
		return results(l, s.captures(match)...)
	}
	return results(l, lua.LNil)
}

func gmatch(l *lua.LState) int {
	s, from := newSearch(l), 0
	iterator := func(l *lua.LState) int {
		if from > 0 && s.pattern.Anchored {
			return 0
		}
		match := s.pattern.Find(s.text, from)
		if match == nil {
			return 0
		}
		from = after(match)
		return results(l, s.captures(match)...)
	}
	return results(l, l.NewFunction(iterator))
}

func gsub(l *lua.LState) int {
	l.CheckTypes(3, lua.LTString, lua.LTNumber, lua.LTTable, lua.LTFunction)
	s, with, limit := newSearch(l), l.Get(3), l.OptInt(4, -1)
	if s.pattern.Anchored && limit != 0 {
		limit = 1
	}
	var out strings.Builder
	count, copied := 0, 0
	for from := 0; count != limit; count++ {
		match := s.pattern.Find(s.text, from)
		if match == nil {
			break
		}
		out.WriteString(s.text[copied:match.Start])
		s.replace(match, with, &out)
		from, copied = after(match), match.End
	}
	out.WriteString(s.text[copied:])
	return results(l, lua.LString(out.String()), lua.LNumber(count))
}

func (s search) replace(match *pattern.Match, with lua.LValue, out *strings.Builder) {
	whole, captures := s.text[match.Start:match.End], s.captures(match)
	var value lua.LValue
	switch with := with.(type) {
	case *lua.LTable:
		value = s.state.GetTable(with, captures[0])
	case *lua.LFunction:
		value = callBack(s.state, with, captures...)
	default:
		s.expand(with.String(), whole, captures, out)
		return
	}
	switch {
	case lua.LVIsFalse(value):
		out.WriteString(whole)
	case lua.LVCanConvToString(value):
		out.WriteString(value.String())
	default:
		s.state.RaiseError("invalid replacement value (a %s)", value.Type())
	}
}

// expand writes a replacement with its %0 to %9 filled in.
func (s search) expand(replacement, whole string, captures []lua.LValue, out *strings.Builder) {
	for {
		plain, rest, _ := strings.Cut(replacement, "%")
		if rest == "" {
			out.WriteString(replacement)
			return
		}
		out.WriteString(plain)
		switch digit := int(rest[0] - '0'); {
		case digit > 9:
			out.WriteString(rest[:1])
		case digit == 0:
			out.WriteString(whole)
		case digit <= len(captures):
			out.WriteString(captures[digit-1].String())
		default:
			s.state.RaiseError("invalid capture index")
		}
		replacement = rest[1:]
	}
}
