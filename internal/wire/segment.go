package wire

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/recent"
	"github.com/tenderfleet/tender/pkg/api"
)

// DeletionLife is how long the store keeps what tells of a deletion, for readers that were away.
const DeletionLife = 7 * 24 * time.Hour

// Slot is the place of a segment in its cluster's record.
type Slot int

// SnapshotSlot holds the snapshot, and the slots after it the deltas.
const SnapshotSlot Slot = 0

// Segment is one message of a cluster's record. Read in the order of their stream, a snapshot replaces all that came
// before, and a delta replaces the outcomes of the units that it lists. It is stored as CBOR, compressed with S2.
type Segment struct {
	Cluster api.Key `cbor:"1,keyasint"`
	Slot    Slot    `cbor:"2,keyasint,omitempty"`
	// Entries may list a unit twice. The later entry counts.
	Entries []Entry `cbor:"3,keyasint,omitempty"`
}

// Entry is an outcome, split so that the part which like clusters have in common is decoded only once.
type Entry struct {
	Incarnation types.UID `cbor:"1,keyasint,omitempty"`
	// Stamps has the outcome's own, and then one for each conclusion in its history.
	Stamps []Stamp `cbor:"2,keyasint"`
	// Common is the JSON of the rest.
	Common []byte `cbor:"3,keyasint"`
	// Trace is a traceparent, if the reader is to add a span for the outcome.
	Trace string `cbor:"4,keyasint,omitempty"`
}

// Stamp says when something happened, and for which change.
type Stamp struct {
	_ struct{} `cbor:",toarray"`
	// Nanos counts from the Unix epoch. Zero stands for no time.
	Nanos   int64
	Change  api.ChangeNumber
	TraceID string
}

func newStamp(at time.Time, change api.ChangeNumber, traceID string) Stamp {
	stamp := Stamp{Change: change, TraceID: traceID}
	if !at.IsZero() {
		stamp.Nanos = at.UnixNano()
	}
	return stamp
}

// Time undoes Nanos.
func (s Stamp) Time() time.Time {
	if s.Nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, s.Nanos).UTC()
}

// NewEntry splits an outcome.
func NewEntry(o *Outcome) Entry {
	common := *o
	common.Cluster, common.Incarnation = api.Key{}, ""
	common.Time, common.Change, common.TraceID = time.Time{}, 0, ""
	common.History = slices.Clone(o.History)
	stamps := append(make([]Stamp, 0, 1+len(o.History)), newStamp(o.Time, o.Change, o.TraceID))
	for i := range common.History {
		past := &common.History[i]
		stamps = append(stamps, newStamp(past.Time.Truncate(time.Second), api.ChangeNumber(past.Change), past.TraceID))
		past.Time, past.Change, past.TraceID = metav1.Time{}, 0, ""
	}
	return Entry{Incarnation: o.Incarnation, Stamps: stamps, Common: Canonical(&common)}
}

// commonBudget is how much JSON of common parts is kept decoded.
const commonBudget = 8 << 20

var commonParts = struct {
	sync.Mutex
	// byHash is not keyed by the JSON itself, since each lookup would then copy that.
	byHash recent.Map[uint64, commonPart]
}{byHash: recent.Map[uint64, commonPart]{Budget: commonBudget}}

var commonSeed = maphash.MakeSeed()

type commonPart struct {
	json    string
	outcome *Outcome
}

// CommonPart decodes Common. Equal entries mostly get the same value, which nobody may edit.
func (e *Entry) CommonPart() (common *Outcome, err error) {
	hash := maphash.Bytes(commonSeed, e.Common)
	commonParts.Lock()
	known, found := commonParts.byHash.Get(hash)
	commonParts.Unlock()
	common = known.outcome
	if !found || known.json != string(e.Common) {
		if common, err = Decode[Outcome](e.Common); err != nil {
			return nil, err
		}
		commonParts.Lock()
		commonParts.byHash.Put(hash, commonPart{string(e.Common), common}, len(e.Common))
		commonParts.Unlock()
	}
	if len(e.Stamps) != 1+len(common.History) {
		return nil, fmt.Errorf("an outcome with %d conclusions has %d stamps", len(common.History), len(e.Stamps))
	}
	return common, nil
}

// Outcome undoes NewEntry. The outcome shares its objects and other parts with others, so they must not be edited.
func (e *Entry) Outcome(cluster api.Key) (*Outcome, error) {
	common, err := e.CommonPart()
	if err != nil {
		return nil, err
	}
	o := *common
	o.Cluster, o.Incarnation = cluster, e.Incarnation
	o.Time, o.Change, o.TraceID = e.Stamps[0].Time(), e.Stamps[0].Change, e.Stamps[0].TraceID
	o.History = slices.Clone(common.History)
	for i, stamp := range e.Stamps[1:] {
		past := &o.History[i]
		past.Time, past.Change, past.TraceID = metav1.NewTime(stamp.Time()), int64(stamp.Change), stamp.TraceID
	}
	return &o, nil
}

// Outcomes decodes each entry.
func (s *Segment) Outcomes() ([]*Outcome, error) {
	outcomes := make([]*Outcome, len(s.Entries))
	for i := range s.Entries {
		var err error
		if outcomes[i], err = s.Entries[i].Outcome(s.Cluster); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// Keys are stored as their text, as in JSON. These options are valid.
var (
	segmentEncoding, _ = cbor.EncOptions{TextMarshaler: cbor.TextMarshalerTextString}.EncMode()
	segmentDecoding, _ = cbor.DecOptions{TextUnmarshaler: cbor.TextUnmarshalerTextString, MaxArrayElements: math.MaxInt32}.DecMode()
)

// Encode gives the body of the segment's message.
func (s *Segment) Encode() []byte {
	data, err := segmentEncoding.Marshal(s)
	if err != nil {
		panic(fmt.Sprintf("a segment holds something that is not CBOR: %v", err))
	}
	// The clone has no spare room, and workers keep it.
	return slices.Clone(s2.Encode(nil, data))
}

// segmentBuffers are for decompressing. The CBOR decoder copies all that it keeps.
var segmentBuffers = sync.Pool{New: func() any { return new([]byte) }}

// DecodeSegment undoes Encode.
func DecodeSegment(body []byte) (*Segment, error) {
	buffer := segmentBuffers.Get().(*[]byte)
	defer segmentBuffers.Put(buffer)
	data, err := s2.Decode(*buffer, body)
	if err != nil {
		return nil, err
	}
	*buffer = data
	var s Segment
	if err := segmentDecoding.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	return &s, nil
}
