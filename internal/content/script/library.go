package script

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/template/seal"
)

// openLibraries offers what Sveltos does, less all that reaches the host or runs code that Compile has not seen.
func (r *run) openLibraries() {
	l := r.state
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs} {
		open(l)
		l.SetTop(0)
	}
	keepOnly(l.G.Global, "_G _VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget rawset select "+
		"setmetatable tonumber tostring type unpack xpcall math os string table")
	keepOnly(r.library("os"), "clock date difftime time")

	ignore := func(*lua.LState) int { return 0 }
	l.SetFuncs(r.library("math"), map[string]lua.LGFunction{"randomseed": ignore})
	l.SetFuncs(r.library("table"), map[string]lua.LGFunction{"concat": r.tableConcat})
	l.SetFuncs(r.library("string"), map[string]lua.LGFunction{
		"find": r.find, "match": r.match, "gmatch": r.gmatch, "gfind": r.gmatch, "gsub": r.gsub,
		"rep": r.bind("rep", func(text string, times int) string { return r.repeat(text, max(times, 0)) }), "format": r.format(),
	})
	l.SetFuncs(l.G.Global, map[string]lua.LGFunction{
		concatFunction: r.concat, "require": r.loader(), "print": ignore, "collectgarbage": ignore,
		"getResource": fieldGetter(), "getLabel": fieldGetter("metadata", "labels"), "getAnnotation": fieldGetter("metadata", "annotations"),
		"base64Encode": r.bind("base64Encode", base64Encode), "base64Decode": r.bind("base64Decode", base64Decode),
	})
}

func (r *run) library(name string) *lua.LTable { return r.state.GetGlobal(name).(*lua.LTable) }

func keepOnly(table *lua.LTable, names string) {
	kept := strings.Fields(names)
	table.ForEach(func(name, _ lua.LValue) {
		if !slices.Contains(kept, name.String()) {
			table.RawSet(name, lua.LNil)
		}
	})
}

// loader is require. It knows the built-in modules and no file.
func (r *run) loader() lua.LGFunction {
	modules := map[string]func() map[string]any{"json": r.jsonModule, "strings": r.stringsModule, "runes": r.runesModule, "sprig": r.sprigModule}
	return func(l *lua.LState) int {
		name := l.CheckString(1)
		loaded := l.G.Registry.RawGetString("_LOADED").(*lua.LTable)
		if functions := modules[name]; functions != nil && loaded.RawGetString(name) == lua.LNil {
			module := l.NewTable()
			for name, function := range functions() {
				module.RawSetString(name, l.NewFunction(r.bind(name, function)))
			}
			loaded.RawSetString(name, module)
		}
		if loaded.RawGetString(name) == lua.LNil {
			l.RaiseError("there is no module %s: only json, strings, runes and sprig can be required", name)
		}
		l.Push(loaded.RawGetString(name))
		return 1
	}
}

// fieldGetter returns a function of a table and a key, which gives nil if any step to that key is missing.
func fieldGetter(parents ...string) lua.LGFunction {
	return func(l *lua.LState) int {
		value := l.Get(1)
		for _, step := range slices.Concat(parents, []string{l.CheckString(2)}) {
			table, ok := value.(*lua.LTable)
			if !ok {
				value = lua.LNil
				break
			}
			value = table.RawGetString(step)
		}
		l.Push(value)
		return 1
	}
}

var errEmptyInput = errors.New("the input is empty")

func base64Encode(text string) (string, error) {
	if text == "" {
		return "", errEmptyInput
	}
	return base64.StdEncoding.EncodeToString([]byte(seal.Open(text))), nil
}

func base64Decode(text string) (string, error) {
	if text == "" {
		return "", errEmptyInput
	}
	return decoder(base64.StdEncoding.DecodeString)(text)
}

func decoder(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		data, err := decode(text)
		return string(data), err
	}
}
