package wire

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"
)

func TestASegmentGivesBackAnyOutcomes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		segment := Segment{Cluster: anyKey.Draw(t, "cluster"), Slot: arbitrary[Slot](t)}
		outcomes := arbitrary[[]Outcome](t)
		var want [][]byte
		for i := range outcomes {
			outcomes[i].Cluster = segment.Cluster
			want = append(want, Canonical(outcomes[i]))
			entry := NewEntry(&outcomes[i])
			entry.Trace = anyText.Draw(t, "trace")
			segment.Entries = append(segment.Entries, entry)
		}
		read, err := DecodeSegment(segment.Encode())
		if err != nil {
			t.Fatal(err)
		}
		got, err := read.Outcomes()
		if err != nil || len(got) != len(want) || read.Slot != segment.Slot || read.Cluster != segment.Cluster {
			t.Fatalf("got %+v, %v", read, err)
		}
		for i := range want {
			if !bytes.Equal(Canonical(got[i]), want[i]) || !bytes.Equal(Canonical(outcomes[i]), want[i]) || read.Entries[i].Trace != segment.Entries[i].Trace {
				t.Fatalf("got %s, want %s; the original is now %s", Canonical(got[i]), want[i], Canonical(outcomes[i]))
			}
		}
	})
}

// The input is compressed first, since hardly any change of a compressed body would get past S2.
func FuzzDecodeSegment(f *testing.F) {
	_, large := largeRecord()
	for _, entries := range [][]Entry{nil, large.Entries[:2], {{Common: []byte("null")}}, {{Stamps: make([]Stamp, 1), Common: []byte(`{"history":[{}]}`)}}} {
		data, err := s2.Decode(nil, (&Segment{Cluster: large.Cluster, Entries: entries}).Encode())
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		segment, err := DecodeSegment(s2.Encode(nil, data))
		if err != nil {
			return
		}
		outcomes, err := segment.Outcomes()
		if err != nil {
			return
		}
		for _, o := range outcomes {
			if o.Cluster != segment.Cluster {
				t.Errorf("a segment of %s has an outcome of %s", segment.Cluster, o.Cluster)
			}
		}
	})
}
