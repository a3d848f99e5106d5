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
	// itemSize is the least that a value takes in a list.
	itemSize = 16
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
func (r *run) fromLua(value lua.LValue) (any, error) {
	return (&conversion{run: r}).convert(value, 0)
}

// conversion counts as it goes: a few tables that hold each other twice make a vast tree.
type conversion struct {
	*run
	size int
}

func (c *conversion) convert(value lua.LValue, depth int) (any, error) {
	c.size += itemSize + depth
	if text, ok := value.(lua.LString); ok {
		c.size += len(text)
	}
	c.fit(float64(c.size))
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
		return c.table(v, depth+1)
	}
	return nil, fmt.Errorf("cannot encode a %s", value.Type())
}

func (c *conversion) table(table *lua.LTable, depth int) (any, error) {
	c.require(c.watch.step())
	list, fields := []any{}, map[string]any{}
	for key, value := table.Next(lua.LNil); key != lua.LNil; key, value = table.Next(key) {
		item, err := c.convert(value, depth)
		if err != nil {
			return nil, err
		}
		switch name, isText := key.(lua.LString); {
		case isText && len(list) == 0:
			fields[string(name)] = item
			c.size += len(name)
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
