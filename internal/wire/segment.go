package wire

import (
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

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
// before, and a delta replaces the outcomes of the units that it lists.
type Segment struct {
	Cluster api.Key
	Slot    Slot
	// Entries may list a unit twice. The later entry counts.
	Entries []Entry
}

// Entry is an outcome, split so that the part which like clusters have in common is decoded only once.
type Entry struct {
	Incarnation types.UID
	// Stamps has the outcome's own, and then one for each conclusion in its history.
	Stamps []Stamp
	// View and Applied are the outcome's. Hashes has the Hash of each of its objects, or is empty if none has one. Each of
	// these covers the cluster's name.
	View    api.Digest
	Applied []byte
	Hashes  [][]byte
	// Common is the JSON of the rest.
	Common []byte
	// Trace is a traceparent, if the reader is to add a span for the outcome.
	Trace string
}

// Stamp says when something happened, and for which change.
type Stamp struct {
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
	entry := Entry{Incarnation: o.Incarnation, Stamps: stamps, View: o.Inputs.View, Applied: []byte(o.Applied)}
	common.Inputs.View, common.Applied = "", ""
	if slices.ContainsFunc(o.Objects, func(object OwnedObject) bool { return object.Hash != "" }) {
		common.Objects, entry.Hashes = slices.Clone(o.Objects), make([][]byte, len(o.Objects))
		for i := range common.Objects {
			entry.Hashes[i], common.Objects[i].Hash = []byte(o.Objects[i].Hash), ""
		}
	}
	entry.Common = Canonical(&common)
	return entry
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
	if len(e.Hashes) != 0 && len(e.Hashes) != len(common.Objects) {
		return nil, fmt.Errorf("an outcome with %d objects has %d hashes", len(common.Objects), len(e.Hashes))
	}
	return common, nil
}

// Outcome undoes NewEntry. The outcome shares some parts with others, so they must not be edited.
func (e *Entry) Outcome(cluster api.Key) (*Outcome, error) {
	common, err := e.CommonPart()
	if err != nil {
		return nil, err
	}
	o := *common
	o.Cluster, o.Incarnation = cluster, e.Incarnation
	o.Time, o.Change, o.TraceID = e.Stamps[0].Time(), e.Stamps[0].Change, e.Stamps[0].TraceID
	o.Inputs.View, o.Applied = e.View, api.Digest(e.Applied)
	if len(e.Hashes) > 0 {
		o.Objects = slices.Clone(common.Objects)
		for i, hash := range e.Hashes {
			o.Objects[i].Hash = string(hash)
		}
	}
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
