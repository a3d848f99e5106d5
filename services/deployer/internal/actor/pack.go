package actor

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/klauspost/compress/s2"
)

// packed is JSON values, compressed.
type packed []byte

func pack[Value ~[]byte](values ...Value) packed {
	var whole []byte
	for _, value := range values {
		whole = append(append(whole, value...), 0) // No JSON has this byte.
	}
	return slices.Clone(s2.Encode(nil, whole))
}

func unpack[T any](p packed, each func(*T)) error {
	whole, err := s2.Decode(nil, p)
	for len(whole) > 0 && err == nil {
		var data []byte
		data, whole, _ = bytes.Cut(whole, []byte{0})
		value := new(T)
		if err = json.Unmarshal(data, value); err == nil {
			each(value)
		}
	}
	return err
}
