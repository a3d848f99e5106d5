package wire

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// A segment is stored in the wire format of Protocol Buffers, compressed with S2. Reading it copies nothing, which a
// restart needs: it reads every unit's entry twice. Fields with other numbers are skipped.
const (
	segmentCluster protowire.Number = 1 + iota
	segmentSlot
	segmentEntry
)

const (
	entryIncarnation protowire.Number = 1 + iota
	entryStamp
	entryCommon
	entryTrace
	entryView
	entryApplied
	entryHash
)

const (
	stampNanos protowire.Number = 1 + iota
	stampChange
	stampTraceID
)

// segmentEncoder has the buffers of one encoding, which are used again.
type segmentEncoder struct{ segment, entry, stamp, compressed []byte }

var segmentEncoders = sync.Pool{New: func() any { return new(segmentEncoder) }}

// Encode gives the body of the segment's message. It has no spare room, since workers keep it.
func (s *Segment) Encode() []byte {
	e := segmentEncoders.Get().(*segmentEncoder)
	defer segmentEncoders.Put(e)
	cluster, _ := s.Cluster.MarshalText() // It never fails.
	e.segment = appendText(e.segment[:0], segmentCluster, cluster)
	e.segment = appendNumber(e.segment, segmentSlot, uint64(s.Slot))
	for i := range s.Entries {
		e.segment = appendText(e.segment, segmentEntry, e.encodeEntry(&s.Entries[i]))
	}
	e.compressed = s2.Encode(e.compressed[:cap(e.compressed)], e.segment)
	return slices.Clone(e.compressed)
}

func (e *segmentEncoder) encodeEntry(entry *Entry) []byte {
	e.entry = appendText(e.entry[:0], entryIncarnation, entry.Incarnation)
	for _, stamp := range entry.Stamps {
		e.stamp = appendNumber(e.stamp[:0], stampChange, uint64(stamp.Change))
		e.stamp = appendText(e.stamp, stampTraceID, stamp.TraceID)
		e.stamp = appendNumber(e.stamp, stampNanos, uint64(stamp.Nanos))
		e.entry = appendText(e.entry, entryStamp, e.stamp)
	}
	for _, hash := range entry.Hashes {
		e.entry = appendText(e.entry, entryHash, hash)
	}
	e.entry = appendText(e.entry, entryApplied, entry.Applied)
	e.entry = appendText(e.entry, entryView, entry.View)
	e.entry = appendText(e.entry, entryTrace, entry.Trace)
	e.entry = appendText(e.entry, entryCommon, entry.Common)
	return e.entry
}

func appendNumber(to []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(to, number, protowire.VarintType), value)
}

func appendText[Text ~string | ~[]byte](to []byte, number protowire.Number, text Text) []byte {
	to = protowire.AppendVarint(protowire.AppendTag(to, number, protowire.BytesType), uint64(len(text)))
	return append(to, text...)
}

// fieldReader steps through the fields of a message.
type fieldReader struct {
	rest []byte
	err  error
	// The field that was read last has a value or a text.
	number protowire.Number
	value  uint64
	text   []byte
}

// next returns false at the end, or with err set.
func (r *fieldReader) next() bool {
	if len(r.rest) == 0 || r.err != nil {
		return false
	}
	number, kind, size := protowire.ConsumeTag(r.rest)
	r.number, r.value, r.text = number, 0, nil
	if size >= 0 {
		r.rest = r.rest[size:]
		switch kind {
		case protowire.VarintType:
			r.value, size = protowire.ConsumeVarint(r.rest)
		case protowire.BytesType:
			r.text, size = protowire.ConsumeBytes(r.rest)
		default:
			size = protowire.ConsumeFieldValue(number, kind, r.rest)
		}
	}
	if size < 0 {
		r.err = protowire.ParseError(size)
		return false
	}
	r.rest = r.rest[size:]
	return true
}

// DecodeSegment undoes Encode.
func DecodeSegment(body []byte) (*Segment, error) {
	data, err := s2.Decode(nil, body)
	if err != nil {
		return nil, err
	}
	entries := 0
	for counter := (fieldReader{rest: data}); counter.next(); {
		entries++
	}
	s := &Segment{Entries: make([]Entry, 0, entries)}
	decoder := entryDecoder{stamps: make([]Stamp, 0, entries), hashes: make([][]byte, 0, entries)}
	fields := fieldReader{rest: data}
	for fields.next() {
		switch fields.number {
		case segmentCluster:
			fields.err = s.Cluster.UnmarshalText(fields.text)
		case segmentSlot:
			s.Slot = Slot(fields.value)
		case segmentEntry:
			s.Entries = append(s.Entries, Entry{})
			fields.err = decoder.decode(fields.text, &s.Entries[len(s.Entries)-1])
		default:
		}
	}
	return s, fields.err
}

// entryDecoder lets the entries of a segment share their lists' room, and the texts that they repeat.
type entryDecoder struct {
	stamps      []Stamp
	hashes      [][]byte
	incarnation types.UID
	view        api.Digest
	traceID     string
}

func (d *entryDecoder) decode(data []byte, entry *Entry) error {
	firstStamp, firstHash := len(d.stamps), len(d.hashes)
	fields := fieldReader{rest: data}
	for fields.next() {
		switch fields.number {
		case entryIncarnation:
			entry.Incarnation = repeated(&d.incarnation, fields.text)
		case entryStamp:
			fields.err = d.decodeStamp(fields.text)
		case entryCommon:
			entry.Common = fields.text
		case entryTrace:
			entry.Trace = string(fields.text)
		case entryView:
			entry.View = repeated(&d.view, fields.text)
		case entryApplied:
			entry.Applied = fields.text
		case entryHash:
			d.hashes = append(d.hashes, fields.text)
		default:
		}
	}
	entry.Stamps, entry.Hashes = slices.Clip(d.stamps[firstStamp:]), slices.Clip(d.hashes[firstHash:])
	return fields.err
}

func (d *entryDecoder) decodeStamp(data []byte) error {
	var stamp Stamp
	fields := fieldReader{rest: data}
	for fields.next() {
		switch fields.number {
		case stampNanos:
			stamp.Nanos = int64(fields.value)
		case stampChange:
			stamp.Change = api.ChangeNumber(fields.value)
		case stampTraceID:
			stamp.TraceID = repeated(&d.traceID, fields.text)
		default:
		}
	}
	d.stamps = append(d.stamps, stamp)
	return fields.err
}

// repeated makes a string of a text, unless it is empty or equals the last.
func repeated[Text ~string](last *Text, text []byte) Text {
	if len(text) == 0 {
		return ""
	}
	if string(*last) != string(text) {
		*last = Text(text)
	}
	return *last
}
