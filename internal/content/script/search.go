package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/script/pattern"
)

// search is one pattern at work on one text.
type search struct {
	*run
	text    string
	pattern *pattern.Pattern
}

// newSearch reads the first two arguments.
func (r *run) newSearch(l *lua.LState) search {
	s := search{run: r, text: l.CheckString(1)}
	var err error
	if s.pattern, err = pattern.Compile(l.CheckString(2)); err != nil {
		l.RaiseError("%s", err)
	}
	return s
}

// next returns the first match at or after an offset, or nil.
func (s search) next(from int) *pattern.Match {
	match, err := s.pattern.Find(s.text, from, s.watch.step)
	s.require(err)
	return match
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

func results(l *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		l.Push(value)
	}
	return len(values)
}

func (r *run) find(l *lua.LState) int {
	from := startOffset(l)
	if plain := l.ToBool(4); plain {
		part := l.CheckString(2)
		if i := strings.Index(l.CheckString(1)[from:], part); i >= 0 {
			return results(l, lua.LNumber(from+i+1), lua.LNumber(from+i+len(part)))
		}
		return results(l, lua.LNil)
	}
	s := r.newSearch(l)
	match := s.next(from)
	if match == nil {
		return results(l, lua.LNil)
	}
	return results(l, lua.LNumber(match.Start+1), lua.LNumber(match.End)) + results(l, s.captures(match)[:len(match.Captures)]...)
}

func (r *run) match(l *lua.LState) int {
	s := r.newSearch(l)
	if match := s.next(startOffset(l)); match != nil {
		return results(l, s.captures(match)...)
	}
	return results(l, lua.LNil)
}

func (r *run) gmatch(l *lua.LState) int {
	s, from := r.newSearch(l), 0
	iterator := func(l *lua.LState) int {
		if from > 0 && s.pattern.Anchored {
			return 0
		}
		match := s.next(from)
		if match == nil {
			return 0
		}
		from = after(match)
		return results(l, s.captures(match)...)
	}
	// As upvalues, what the iterator keeps is counted as the script's memory.
	held := l.NewUserData()
	held.Value = s.pattern
	return results(l, l.NewClosure(iterator, l.Get(1), held))
}

func (r *run) gsub(l *lua.LState) int {
	l.CheckTypes(3, lua.LTString, lua.LTNumber, lua.LTTable, lua.LTFunction)
	s, with, limit := r.newSearch(l), l.Get(3), l.OptInt(4, -1)
	if s.pattern.Anchored && limit != 0 {
		limit = 1
	}
	// On the stack, the output so far is counted as the script's memory while a callback runs.
	out, held := &strings.Builder{}, l.NewUserData()
	held.Value = out
	l.Push(held)
	write := func(part string) {
		r.fit(float64(out.Len() + len(part)))
		out.WriteString(part)
	}
	count, copied := 0, 0
	for from := 0; count != limit; count++ {
		match := s.next(from)
		if match == nil {
			break
		}
		write(s.text[copied:match.Start])
		s.replace(match, with, write)
		from, copied = after(match), match.End
	}
	write(s.text[copied:])
	return results(l, lua.LString(out.String()), lua.LNumber(count))
}

func (s search) replace(match *pattern.Match, with lua.LValue, write func(string)) {
	whole, captures := s.text[match.Start:match.End], s.captures(match)
	var value lua.LValue
	switch with := with.(type) {
	case *lua.LTable:
		value = s.state.GetTable(with, captures[0])
	case *lua.LFunction:
		value = callBack(s.state, with, captures...)
	default:
		s.expand(with.String(), whole, captures, write)
		return
	}
	switch {
	case lua.LVIsFalse(value):
		write(whole)
	case lua.LVCanConvToString(value):
		write(value.String())
	default:
		s.state.RaiseError("invalid replacement value (a %s)", value.Type())
	}
}

// expand writes a replacement with its %0 to %9 filled in.
func (s search) expand(replacement, whole string, captures []lua.LValue, write func(string)) {
	for {
		s.require(s.watch.step())
		plain, rest, _ := strings.Cut(replacement, "%")
		if rest == "" {
			write(replacement)
			return
		}
		write(plain)
		switch digit := int(rest[0] - '0'); {
		case digit > 9:
			write(rest[:1])
		case digit == 0:
			write(whole)
		case digit <= len(captures):
			write(captures[digit-1].String())
		default:
			s.state.RaiseError("invalid capture index")
		}
		replacement = rest[1:]
	}
}
