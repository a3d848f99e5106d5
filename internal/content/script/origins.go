package script

import (
	"encoding/json"
	"errors"

	lua "github.com/yuin/gopher-lua"
)

// origins has the decoded JSON that each table was made from. Lua cannot tell an empty list from an empty map, and has
// no null and no large whole number, so an object would otherwise not come back from a script as it went in.
type origins map[*lua.LTable]any

func (o origins) note(converted lua.LValue, origin any) {
	table, isTable := converted.(*lua.LTable)
	if !isTable {
		return
	}
	o[table] = origin
	switch origin := origin.(type) {
	case map[string]any:
		for key, field := range origin {
			o.note(table.RawGetString(key), field)
		}
	case []any:
		at := 0
		for _, item := range origin {
			if item != nil { // A table leaves it out.
				at++
				o.note(table.RawGetInt(at), item)
			}
		}
	}
}

// encode gives the JSON of an object. An empty table that the script has made is a map, as in Sveltos.
func (o origins) encode(object *lua.LTable) ([]byte, error) {
	value, err := fromLua(object, 0)
	if err != nil {
		return nil, err
	}
	fields, isMap := o.restore(value, object).(map[string]any)
	if !isMap {
		return nil, errors.New("has returned a list in place of an object")
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, errors.New("cannot encode a number that is not finite")
	}
	return encoded, nil
}

// restore puts back what the way through Lua has cost a value. from is what fromLua has made it of.
func (o origins) restore(value any, from lua.LValue) any {
	table, isTable := from.(*lua.LTable)
	if !isTable {
		return value
	}
	_, wasList := o[table].([]any)
	if list, isList := value.([]any); isList && (wasList || len(list) > 0) {
		for i := range list {
			list[i] = o.restore(list[i], table.RawGetInt(i+1))
		}
		return list
	}
	fields, isMap := value.(map[string]any)
	if !isMap {
		fields = map[string]any{}
	}
	for key, field := range fields {
		fields[key] = o.restore(field, table.RawGetString(key))
	}
	origin, _ := o[table].(map[string]any)
	for key, was := range origin {
		whole, wasWhole := was.(int64)
		if now := table.RawGetString(key); was == nil && now == lua.LNil || wasWhole && now == lua.LNumber(whole) {
			fields[key] = was
		}
	}
	return fields
}
