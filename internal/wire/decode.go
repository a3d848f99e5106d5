package wire

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	legacy "github.com/go-json-experiment/json/v1"
)

// asStandard reads what encoding/json writes, as that would. Its errors alone differ: the old ones need a second pass.
var asStandard = json.JoinOptions(legacy.DefaultOptionsV1(), legacy.ReportErrorsWithLegacySemantics(false))

// Decode is json.Unmarshal at less than half the cost, which bounds how soon a large fleet is read.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data, value, asStandard); err != nil {
		return nil, err
	}
	return value, nil
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// DecodeUnstructured reads an object as Kubernetes's clients do, with whole numbers as int64.
func DecodeUnstructured(data []byte) (map[string]any, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	defer decoder.Reset(&bytes.Buffer{})
	decoder.Reset(bytes.NewBuffer(data), asStandard)
	value, err := readValue(decoder)
	if err != nil {
		return nil, err
	}
	object, isObject := value.(map[string]any)
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) || !isObject && value != nil {
		return nil, errors.New("the JSON is not one object")
	}
	return object, nil
}

func readValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readMembers(decoder)
	case '[':
		return readItems(decoder)
	case '"':
		return token.String(), nil
	case 't', 'f':
		return token.Bool(), nil
	case '0':
		text := token.String()
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(text, 64)
	default:
		return nil, nil
	}
}

func readMembers(decoder *jsontext.Decoder) (map[string]any, error) {
	members := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		name := token.String()
		if members[name], err = readValue(decoder); err != nil {
			return nil, err
		}
	}
}

func readItems(decoder *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for decoder.PeekKind() != ']' {
		item, err := readValue(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := decoder.ReadToken()
	return items, err
}
