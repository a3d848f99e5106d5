package wire

import (
	"github.com/go-json-experiment/json"
	legacy "github.com/go-json-experiment/json/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// asStandard has the library read as encoding/json does. Only its errors differ, since the old ones need a
// second pass.
var asStandard = json.JoinOptions(legacy.DefaultOptionsV1(), legacy.ReportErrorsWithLegacySemantics(false))

// Decode is encoding/json's Unmarshal at a third of the cost, which bounds how soon a large fleet is read.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data, value, asStandard); err != nil {
		return nil, err
	}
	return value, nil
}

// DecodeUnstructured reads an object as Kubernetes's clients do, with whole numbers as int64.
func DecodeUnstructured(data []byte) (object map[string]any, err error) {
	err = kjson.Unmarshal(data, &object)
	return object, err
}
