package agentlink

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
)

// end is a link with the frames that it has sent and the other has yet to get.
type end struct {
	*Link
	underWay [][]byte
	got      []*Message
}

func newEnd(largest int) *end {
	e := &end{}
	e.Link = New(1, largest, func(frame []byte) { e.underWay = append(e.underWay, frame) })
	return e
}

func (e *end) deliverTo(t *testing.T, other *end) error {
	t.Helper()
	frames := e.underWay
	e.underWay = nil
	if size := len(bytes.Join(frames, nil)); len(frames) > InboxSize || size > wire.AgentWindow+InboxSize*headerSize {
		t.Fatalf("%d frames with %d bytes are under way", len(frames), size)
	}
	for _, data := range frames {
		frame, err := ParseFrame(data)
		if err != nil {
			t.Fatal(err)
		}
		whole, err := other.Take(frame)
		if err != nil {
			return err
		}
		for _, packed := range whole {
			m, err := packed.Decode()
			if err != nil {
				t.Fatal(err)
			}
			other.got = append(other.got, m)
		}
	}
	return nil
}

func exchange(t *testing.T, a, b *end) (roundTrips int) {
	t.Helper()
	for ; len(a.underWay)+len(b.underWay) > 0; roundTrips++ {
		if err := errors.Join(a.deliverTo(t, b), b.deliverTo(t, a)); err != nil {
			t.Fatal(err)
		}
	}
	return roundTrips
}

func TestMessagesOfAnySizeArriveInOrderBothWays(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	ends, sent := []*end{newEnd(1 << 30), newEnd(1 << 30)}, make([][][]byte, 2)
	for range 400 {
		from, body := random.IntN(2), make([]byte, random.IntN(1<<random.IntN(22)))
		_, _ = source.Read(body)
		ends[from].Send(Message{Blob: &Blob{}, Body: body})
		sent[from] = append(sent[from], body)
		if random.IntN(20) == 0 {
			exchange(t, ends[from], ends[1-from])
		}
	}
	exchange(t, ends[0], ends[1])
	for from, bodies := range sent {
		got := ends[1-from].got
		if len(got) != len(bodies) {
			t.Fatalf("%d of %d messages have arrived", len(got), len(bodies))
		}
		for i, body := range bodies {
			if !bytes.Equal(got[i].Body, body) {
				t.Fatalf("message %d differs", i)
			}
		}
	}
}

func TestManySmallBlobsTakeTwoRoundTrips(t *testing.T) {
	a, b := newEnd(1<<20), newEnd(1<<20)
	for range 500 {
		a.Send(Message{Blob: &Blob{}, Body: make([]byte, 1<<10)})
	}
	if trips := exchange(t, a, b); trips > 2 || len(b.got) != 500 {
		t.Errorf("%d blobs have taken %d round trips", len(b.got), trips)
	}
}

func TestALostFrameBreaksTheLink(t *testing.T) {
	for name, next := range map[string]func(*end){"before a message": func(e *end) { e.Send(Message{}) }, "before a ping": (*end).Ping} {
		a, b := newEnd(100), newEnd(100)
		a.Send(Message{})
		a.underWay = nil
		next(a)
		if err := a.deliverTo(t, b); !errors.Is(err, ErrBroken) || len(b.got) > 0 {
			t.Errorf("%s: got %v and %d messages", name, err, len(b.got))
		}
	}
}

func TestLimitsHoldBeforeTheMemoryIsTaken(t *testing.T) {
	a, b := newEnd(0), newEnd(1<<20)
	a.Send(Message{Body: make([]byte, 2<<20)})
	a.underWay = a.underWay[:1]
	if err := a.deliverTo(t, b); err == nil || !strings.Contains(err.Error(), "the limit is 1048576") {
		t.Errorf("the first frame of a large message gives %v", err)
	}
	for want, m := range map[string]Message{
		"bytes, and the limit is 10000": {Knock: &Knock{Problem: strings.Repeat("x", 20_000)}},
		"objects, and the limit is 50":  {Answer: &Answer{Twins: make([]Twin, 60)}},
	} {
		if _, err := (Packed{head: m.encode()}).DecodeWithin(10_000, 50); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
