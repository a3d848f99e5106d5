package wire

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/pkg/api"
)

// modelStream keeps one message for each slot, as the store does.
type modelStream struct {
	messages []modelMessage
	last     int
}

type modelMessage struct {
	StoredSegment
	sequence int
}

func (s *modelStream) publish(segments ...StoredSegment) {
	for _, segment := range segments {
		s.last++
		s.messages = slices.DeleteFunc(s.messages, func(m modelMessage) bool { return m.Slot == segment.Slot })
		s.messages = append(s.messages, modelMessage{segment, s.last})
	}
}

// modelRecord has the JSON of each unit's outcome, by the unit's name.
type modelRecord map[string]string

func (r modelRecord) put(o *Outcome) {
	r[o.Unit.Name] = string(Canonical(o))
	if o.State == api.StateRemoved {
		delete(r, o.Unit.Name)
	}
}

// modelReader reads segments as their definition says, with no RecordLog.
type modelReader struct {
	position int
	record   modelRecord
	// cleanups has the DeletedCount of each that it has seen.
	cleanups map[int]bool
}

func newModelReader() *modelReader {
	return &modelReader{record: modelRecord{}, cleanups: map[int]bool{}}
}

// step reads one message, and reports whether there was one.
func (r *modelReader) step(t rapid.TB, s *modelStream) bool {
	at := slices.IndexFunc(s.messages, func(m modelMessage) bool { return m.sequence > r.position })
	if at < 0 {
		return false
	}
	r.position = s.messages[at].sequence
	segment, err := DecodeSegment(s.messages[at].Body)
	if err != nil || segment.Slot != s.messages[at].Slot {
		t.Fatalf("slot %d has %+v, %v", s.messages[at].Slot, segment, err)
	}
	outcomes, err := segment.Outcomes()
	if err != nil {
		t.Fatal(err)
	}
	if segment.Slot == SnapshotSlot {
		clear(r.record)
	}
	for _, o := range outcomes {
		r.record.put(o)
		if o.Cleanup != nil {
			r.cleanups[o.Cleanup.DeletedCount] = true
		}
	}
	return true
}

func (r *modelReader) catchUp(t rapid.TB, s *modelStream) *modelReader {
	for more := true; more; {
		more = r.step(t, s)
	}
	return r
}

func outcomeOfUnit(unit, serial int, at time.Time) *Outcome {
	return &Outcome{
		Cluster: clusterKey("a"), Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}, Unit: api.UnitID{Name: fmt.Sprint(unit)},
		State: api.StateProvisioned, Time: at, Applied: Sum(fmt.Append(nil, serial)),
	}
}

func take(t rapid.TB, log *RecordLog, now time.Time) []StoredSegment {
	segments, err := log.Take(now)
	if err != nil {
		t.Fatal(err)
	}
	return segments
}

func TestARecordLogIsAMapToEveryReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			stream      modelStream
			log         = RecordLog{Cluster: clusterKey("a")}
			put, stored = modelRecord{}, modelRecord{}
			lagging     = newModelReader()
			prompt      = newModelReader()
			untold      []int
			serial      int
			now         = time.Unix(1e9, 0).UTC()
		)
		putSome := func(t *rapid.T) {
			for _, unit := range rapid.SliceOfN(rapid.IntRange(0, 15), 1, 12).Draw(t, "units") {
				serial++
				o := outcomeOfUnit(unit, serial, now)
				o.State = rapid.SampledFrom([]api.State{api.StateProvisioned, api.StateFailed, api.StateRemoved}).Draw(t, "state")
				if rapid.Bool().Draw(t, "cleanup") {
					o.Cleanup, untold = &Cleanup{Time: now, DeletedCount: serial}, append(untold, serial)
				}
				log.Put(o, "")
				put.put(o)
			}
		}
		write := func(t *rapid.T) {
			stream.publish(take(t, &log, now)...)
			prompt.catchUp(t, &stream)
			if at := slices.IndexFunc(untold, func(cleanup int) bool { return !prompt.cleanups[cleanup] }); at >= 0 {
				t.Fatalf("cleanup %d is not stored", untold[at])
			}
			stored, untold = maps.Clone(put), nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"put":           putSome,
			"write":         write,
			"put and write": func(t *rapid.T) { putSome(t); write(t) },
			"lag":           func(t *rapid.T) { lagging.step(t, &stream) },
			"reload": func(*rapid.T) {
				log, put, untold = RecordLog{Cluster: log.Cluster}, maps.Clone(stored), nil
				for _, m := range stream.messages {
					log.Load(m.Slot, m.Body)
				}
			},
			"forget": func(*rapid.T) {
				stream.publish(log.Forget()...)
				put, stored, untold = modelRecord{}, modelRecord{}, nil
				if slices.ContainsFunc(stream.messages, func(m modelMessage) bool { return !m.Expires }) {
					t.Fatal("a forgotten record has a message that stays")
				}
			},
			"expire": func(t *rapid.T) {
				lagging.catchUp(t, &stream)
				prompt.catchUp(t, &stream)
				now = now.Add(DeletionLife + time.Second)
				stream.messages = slices.DeleteFunc(stream.messages, func(m modelMessage) bool { return m.Expires })
			},
			"": func(t *rapid.T) {
				own := modelRecord{}
				if err := log.Outcomes(own.put); err != nil || !maps.Equal(own, put) {
					t.Fatalf("the log has %v, want %v (%v)", own, put, err)
				}
				late := newModelReader()
				late.position, late.record = lagging.position, maps.Clone(lagging.record)
				for name, reader := range map[string]*modelReader{"new": newModelReader(), "lagging": late, "prompt": prompt} {
					if got := reader.catchUp(t, &stream).record; !maps.Equal(got, stored) {
						t.Fatalf("a %s reader has %v, want %v", name, got, stored)
					}
				}
			},
		})
	})
}

func TestARecordStaysSmallAndAWriteCostsLittle(t *testing.T) {
	const units, writes = 100, 1000
	var stream modelStream
	log, now := RecordLog{Cluster: clusterKey("a")}, time.Unix(1e9, 0)
	var written, snapshot int
	for serial := range writes {
		log.Put(outcomeOfUnit(serial%units, serial, now), "")
		segment := take(t, &log, now)[0]
		stream.publish(segment)
		written += len(segment.Body)
		if segment.Slot == SnapshotSlot {
			snapshot = len(segment.Body)
		}
	}
	var held int
	for _, m := range stream.messages {
		held += len(m.Body)
	}
	if held > 3*snapshot || written/writes > snapshot/10 {
		t.Errorf("a snapshot has %d bytes, the stream %d, and a write %d on average", snapshot, held, written/writes)
	}
}

func TestASnapshotKeepsARemovalOnlyForItsRecentCleanup(t *testing.T) {
	log, now := RecordLog{Cluster: clusterKey("a")}, time.Unix(1e9, 0)
	plain, cleaned := outcomeOfUnit(1, 1, now), outcomeOfUnit(2, 2, now)
	plain.State, cleaned.State, cleaned.Cleanup = api.StateRemoved, api.StateRemoved, &Cleanup{Time: now}
	log.Put(plain, "")
	log.Put(cleaned, "")
	take(t, &log, now)
	for _, c := range []struct {
		age  time.Duration
		want []string
	}{{DeletionLife, []string{"2"}}, {DeletionLife + time.Second, nil}} {
		if _, err := log.Compact(now.Add(c.age)); err != nil {
			t.Fatal(err)
		}
		var got []string
		if err := log.Outcomes(func(o *Outcome) { got = append(got, o.Unit.Name) }); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("after %s: got %v, want %v (%v)", c.age, got, c.want, err)
		}
	}
}
