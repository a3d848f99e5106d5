package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The functions here stand in for those of Lua that can make a string of any size.

// concat is the operator "..", for a whole chain. Its last argument is no operand.
func (r *run) concat(l *lua.LState) int {
	i := l.GetTop() - 1
	right := l.Get(i)
	for i--; i > 0; {
		if first := firstText(l, i); first <= i && lua.LVCanConvToString(right) {
			parts := make([]string, 0, i-first+2)
			for j := first; j <= i; j++ {
				parts = append(parts, l.Get(j).String())
			}
			right, i = lua.LString(r.join(append(parts, right.String()), "")), first-1
		} else {
			right, i = concatByMetatable(l, l.Get(i), right), i-1
		}
	}
	l.Push(right)
	return 1
}

// firstText returns where the strings and numbers that end at an argument begin.
func firstText(l *lua.LState, last int) int {
	for last > 0 && lua.LVCanConvToString(l.Get(last)) {
		last--
	}
	return last + 1
}

func concatByMetatable(l *lua.LState, left, right lua.LValue) lua.LValue {
	for _, operand := range []lua.LValue{left, right} {
		if method, ok := l.GetMetaField(operand, "__concat").(*lua.LFunction); ok {
			return callBack(l, method, left, right)
		}
	}
	l.RaiseError("cannot perform concat operation between %s and %s", left.Type(), right.Type())
	return lua.LNil
}

func callBack(l *lua.LState, function *lua.LFunction, args ...lua.LValue) lua.LValue {
	l.Push(function)
	for _, arg := range args {
		l.Push(arg)
	}
	l.Call(len(args), 1)
	defer l.Pop(1)
	return l.Get(-1)
}

func (r *run) tableConcat(l *lua.LState) int {
	table, separator := l.CheckTable(1), l.OptString(2, "")
	var parts []string
	for i, last := max(l.OptInt(3, 1), 1), min(l.OptInt(4, maxList), table.Len()); i <= last; i++ {
		item := table.RawGetInt(i)
		if !lua.LVCanConvToString(item) {
			l.RaiseError("invalid value (%s) at index %d in table for concat", item.Type(), i)
		}
		parts = append(parts, item.String())
	}
	l.Push(lua.LString(r.join(parts, separator)))
	return 1
}

func (r *run) join(parts []string, separator string) string {
	size := float64(len(separator)) * float64(len(parts)-1)
	for _, part := range parts {
		size += float64(len(part))
	}
	r.fit(size)
	return strings.Join(parts, separator)
}

func (r *run) repeat(text string, times int) string {
	r.fit(float64(len(text)) * float64(times))
	return strings.Repeat(text, times)
}

// format wraps Lua's own, which hands its arguments to fmt. There a verb such as %d would print a table's insides.
func (r *run) format() lua.LGFunction {
	original := r.library("string").RawGetString("format").(*lua.LFunction).GFunction
	return func(l *lua.LState) int {
		var (
			args []any
			size float64
		)
		for i := 2; i <= l.GetTop(); i++ {
			text := l.Get(i).String()
			if !lua.LVCanConvToString(l.Get(i)) {
				l.Replace(i, lua.LString(text))
			}
			args, size = append(args, text), size+float64(len(text))
		}
		r.fit(size + r.budget.FormatSize(l.CheckString(1), args))
		results := original(l)
		r.fit(float64(len(l.CheckString(-1))))
		return results
	}
}
