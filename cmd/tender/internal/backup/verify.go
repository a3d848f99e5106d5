package backup

import (
	"fmt"
	"io"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// File is a backup that has been read to its end and found whole.
type File struct {
	Summary
	id     string
	source io.ReadSeeker
	keys   Keys
	// plans counts each cluster's plans. A cluster whose plan changed during the backup has several, maybe in different shards.
	plans map[api.Key]int
}

// Verify reads all of a backup, which keys open if it is encrypted. Its errors begin with "it".
func Verify(source io.ReadSeeker, keys Keys) (*File, error) {
	f := &File{source: source, keys: keys, plans: map[api.Key]int{}}
	// Damage garbles entries before gzip's checksum reveals it. So read to the end, and report the checksum's error first.
	var unusable error
	h, e, err := f.read(func(next entry) error {
		if unusable == nil {
			unusable = f.check(next)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.id, f.Summary = h.ID, summaryOf(h, e)
	return f, unusable
}

func (f *File) read(each func(entry) error) (head, end, error) {
	if _, err := f.source.Seek(0, io.SeekStart); err != nil {
		return head{}, end{}, fmt.Errorf("it cannot be read: %w", err)
	}
	plain, err := decrypt(f.source, f.keys)
	if err != nil {
		return head{}, end{}, err
	}
	return read(plain, each)
}

func (f *File) check(next entry) (err error) {
	switch message, isMessage := messageKinds[next.Kind]; {
	case next.Kind == kindPlan:
		var plan *wire.Plan
		if plan, err = wire.Decode[wire.Plan](next.Body); err == nil {
			f.plans[plan.Cluster]++
		}
	case isMessage:
		_, err = message.place(next.Body)
	case next.Kind == kindSegment:
		err = checkSegment(next.Body)
	case next.Kind == kindBlob:
		_, err = wire.Decode[[]byte](next.Body)
	case next.Kind == kindAudit:
		_, err = wire.Decode[wire.Audit](next.Body)
	case next.Kind == kindNote:
		_, err = wire.Decode[wire.Note](next.Body)
	case next.Kind == kindObject:
		var record *wire.Record
		if record, err = wire.Decode[wire.Record](next.Body); err == nil {
			_, err = api.Decode(record.Object)
		}
	default:
		return fmt.Errorf("it has an entry of the kind %.100q, which %w", next.Kind, errUnknown)
	}
	if err != nil {
		return unreadable(next.Kind, err)
	}
	return nil
}

func checkSegment(body []byte) error {
	stored, err := wire.Decode[segment](body)
	if err != nil {
		return err
	}
	read, err := wire.DecodeSegment(stored.Body)
	if err == nil {
		_, err = read.Outcomes()
	}
	return err
}
