package actor

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tenderfleet/tender/internal/wire"
)

// packed is JSON values, compressed.
type packed []byte

func pack(values ...[]byte) packed {
	return slices.Clone(s2.Encode(nil, bytes.Join(values, []byte{0}))) // No JSON has this byte.
}

func unpack[T any](p packed, read func([]byte) (*T, error), each func(*T)) error {
	whole, err := s2.Decode(nil, p)
	for len(whole) > 0 && err == nil {
		var data []byte
		data, whole, _ = bytes.Cut(whole, []byte{0})
		var value *T
		if value, err = read(data); err == nil {
			each(value)
		}
	}
	return err
}

// outcomesInPack compress nearly as well as more would.
const outcomesInPack = 16

// Record is what the store holds of a cluster from earlier work. It stays unread until the cluster has its turn.
type Record struct {
	Report *wire.Report
	packs  []packed
	loose  [][]byte
}

// Add takes the JSON of an outcome. It packs as it goes, since a worker reads the records of all its clusters at once.
func (r *Record) Add(outcome []byte) {
	r.loose = append(r.loose, outcome)
	if len(r.loose) == outcomesInPack {
		r.packs, r.loose = r.outcomes(), nil
	}
}

// outcomes is never nil.
func (r *Record) outcomes() []packed { return append(r.packs, pack(r.loose...)) }
