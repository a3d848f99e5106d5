package script

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	// maxNesting is deeper than any real object, and is what ends the walk of a table that holds itself.
	maxNesting = 100
	// maxExactInteger is where floats begin to skip whole numbers.
	maxExactInteger = 1 << 53
)

// toLua converts decoded JSON and the results of libraries. Keys go in sorted, so that pairs gives the same order each time.
func toLua(l *lua.LState, value any) lua.LValue {
	if converted, ok := value.(lua.LValue); ok {
		return converted
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Bool:
		return lua.LBool(v.Bool())
	case v.Kind() == reflect.String:
		return lua.LString(v.String())
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return lua.LNumber(v.Convert(reflect.TypeFor[float64]()).Float())
	case v.Kind() == reflect.Slice:
		table := l.CreateTable(v.Len(), 0)
		for i := range v.Len() {
			table.Append(toLua(l, v.Index(i).Interface()))
		}
		return table
	case v.Kind() == reflect.Map:
		table, keys := l.CreateTable(0, v.Len()), v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			table.RawSetString(key.String(), toLua(l, v.MapIndex(key).Interface()))
		}
		return table
	}
	return lua.LNil
}

// fromLua converts a value to decoded JSON. An empty table is a list.
func fromLua(value lua.LValue, depth int) (any, error) {
	switch v := value.(type) {
	case *lua.LNilType:
		return nil, nil
	case lua.LBool:
		return bool(v), nil
	case lua.LString:
		return string(v), nil
	case lua.LNumber:
		if number := float64(v); number != math.Trunc(number) || math.Abs(number) > maxExactInteger {
			return number, nil
		}
		return int64(v), nil
	case *lua.LTable:
		if depth > maxNesting {
			return nil, errors.New("cannot encode a table that holds itself")
		}
		return fromTable(v, depth+1)
	}
	return nil, fmt.Errorf("cannot encode a %s", value.Type())
}

func fromTable(table *lua.LTable, depth int) (any, error) {
	list, fields := []any{}, map[string]any{}
	for key, value := table.Next(lua.LNil); key != lua.LNil; key, value = table.Next(key) {
		item, err := fromLua(value, depth)
		if err != nil {
			return nil, err
		}
		switch name, isText := key.(lua.LString); {
		case isText && len(list) == 0:
			fields[string(name)] = item
		case key == lua.LNumber(len(list)+1) && len(fields) == 0:
			list = append(list, item)
		default:
			return nil, errors.New("cannot encode a sparse list, or a table with mixed keys")
		}
	}
	if len(fields) > 0 {
		return fields, nil
	}
	return list, nil
}
