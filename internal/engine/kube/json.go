package kube

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenderfleet/tender/internal/wire"
)

// Encode is wire.Canonical for an object's content, byte for byte, at a fraction of the cost: it needs no reflection.
func Encode(value any) []byte {
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	*scratch = appendJSON((*scratch)[:0], value)
	return bytes.Clone(*scratch)
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

func appendJSON(text []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return appendString(text, value)
	case int64:
		return strconv.AppendInt(text, value, 10)
	case bool:
		return strconv.AppendBool(text, value)
	case map[string]any:
		if value != nil {
			return appendMap(text, value)
		}
	case []any:
		if value != nil {
			return appendList(text, value)
		}
	}
	return append(text, wire.Canonical(value)...)
}

func appendMap(text []byte, fields map[string]any) []byte {
	keys := make([]string, 0, 16)
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	text = append(text, '{')
	for i, key := range keys {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendJSON(append(appendString(text, key), ':'), fields[key])
	}
	return append(text, '}')
}

func appendList(text []byte, items []any) []byte {
	text = append(text, '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendJSON(text, item)
	}
	return append(text, ']')
}

// appendString leaves all escaping to the library.
func appendString(text []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return append(text, wire.Canonical(s)...)
		}
	}
	return append(append(append(text, '"'), s...), '"')
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// decode is wire.DecodeUnstructured in one pass over the text.
func decode(text []byte) (map[string]any, error) {
	d := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(d)
	d.Reset(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := decodeValue(d)
	object, isObject := value.(map[string]any)
	if _, end := d.ReadToken(); err != nil || !isObject || !errors.Is(end, io.EOF) {
		return nil, errNoObject
	}
	return object, nil
}

func decodeValue(d *jsontext.Decoder) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return decodeMap(d)
	case '[':
		return decodeList(d)
	case '"':
		return token.String(), nil
	case 't', 'f':
		return token.Bool(), nil
	case '0':
		number := token.String()
		if whole, err := strconv.ParseInt(number, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(number, 64)
	default:
		return nil, nil
	}
}

func decodeMap(d *jsontext.Decoder) (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		key := token.String()
		if fields[key], err = decodeValue(d); err != nil {
			return nil, err
		}
	}
}

func decodeList(d *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for d.PeekKind() != ']' {
		item, err := decodeValue(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return items, err
}
