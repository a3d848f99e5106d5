package actor

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tenderfleet/tender/internal/wire"
)

// packed is JSON values, compressed.
type packed []byte

func pack[Value ~[]byte](values ...Value) packed {
	size := len(values)
	for _, value := range values {
		size += len(value)
	}
	whole := make([]byte, 0, size)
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
		var value *T
		if value, err = wire.Decode[T](data); err == nil {
			each(value)
		}
	}
	return err
}
