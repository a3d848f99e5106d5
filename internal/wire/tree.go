package wire

import (
	"encoding/json"
	"slices"
	"strconv"
)

// appendTree writes what json.Marshal would. It needs no reflection for the values that a manifest is made of, each of
// which is encoded three times on its way to a cluster.
func appendTree(out []byte, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case string:
		return appendString(out, value), nil
	case int64:
		return strconv.AppendInt(out, value, 10), nil
	case bool:
		return strconv.AppendBool(out, value), nil
	case map[string]any:
		if value != nil {
			return appendMembers(out, value)
		}
	case []any:
		if value != nil {
			return appendItems(out, value)
		}
	}
	data, err := json.Marshal(value)
	return append(out, data...), err
}

func appendMembers(out []byte, members map[string]any) (_ []byte, err error) {
	names := make([]string, 0, 16)
	for name := range members {
		names = append(names, name)
	}
	slices.Sort(names)
	out = append(out, '{')
	for i, name := range names {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendTree(append(appendString(out, name), ':'), members[name]); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendItems(out []byte, items []any) (_ []byte, err error) {
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendTree(out, item); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // No string is refused.
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
