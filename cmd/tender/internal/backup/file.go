// Package backup copies all that a store knows into a file, and such a file into an empty store.
//
// A backup is gzip of JSON lines: a head, entries, and an end that sums them up. It has no subjects or sequence numbers, so it
// fits any NATS. Bodies pass through as they are, with the fields that this release does not know.
package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// signature begins the head, and so the text, of a backup of any format.
const signature = `{"tender":"backup",`

// head is the first line.
type head struct {
	Tender string    `json:"tender"`
	Format int       `json:"format"`
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
}

// entry is each later line.
type entry struct {
	Kind kind            `json:"kind"`
	Body json.RawMessage `json:"body"`
}

// end is the body of the last entry.
type end struct {
	Change api.ChangeNumber `json:"change"`
	Mark   wire.Mark        `json:"mark"`
	// Entries counts those before it.
	Entries  int `json:"entries"`
	Objects  int `json:"objects"`
	Clusters int `json:"clusters"`
}

// Summary describes a backup.
type Summary struct {
	Time              time.Time
	Change            api.ChangeNumber
	Objects, Clusters int
}

func summaryOf(h head, e end) Summary {
	return Summary{Time: h.Time, Change: e.Change, Objects: e.Objects, Clusters: e.Clusters}
}

type writer struct {
	zip     *gzip.Writer
	lines   *json.Encoder
	entries int
}

func newWriter(to io.Writer, h head) (*writer, error) {
	zip, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // The level is valid.
	w := &writer{zip: zip, lines: json.NewEncoder(zip)}
	return w, w.lines.Encode(h)
}

func (w *writer) add(k kind, body []byte) error {
	w.entries++
	return w.lines.Encode(entry{k, body})
}

func (w *writer) finish(e end) error {
	e.Entries = w.entries
	if err := w.add(kindEnd, wire.Canonical(e)); err != nil {
		return err
	}
	return w.zip.Close()
}

var (
	errNoBackup  = errors.New("it is no backup of Tender's")
	errTruncated = errors.New("it is cut short")
	gzipMagic    = []byte{0x1f, 0x8b}
)

// damaged says what an error in reading means.
func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return fmt.Errorf("it is damaged: %w", err)
}

// read calls each with the entries, as this release's format has them. It returns nil only if the backup is whole.
func read(from io.Reader, each func(entry) error) (h head, e end, err error) {
	text, err := unzip(from)
	if err != nil {
		return h, e, err
	}
	lines := json.NewDecoder(text)
	if err := lines.Decode(&h); err != nil {
		return h, e, damaged(err)
	}
	if h.Format > wire.Format {
		return h, e, fmt.Errorf("it has format %d, and this release of Tender reads format %d: use the release that made it, or a later one", h.Format, wire.Format)
	}
	var earlier *converter
	if h.Format < wire.Format {
		earlier = &converter{from: migration.NewBackup(), each: each}
		each = earlier.add
	}
	for entries := 0; ; entries++ {
		var next entry
		if err := lines.Decode(&next); err != nil {
			return h, e, damaged(err)
		}
		if next.Kind != kindEnd {
			if err := each(next); err != nil {
				return h, e, err
			}
			continue
		}
		if err := json.Unmarshal(next.Body, &e); err != nil || e.Entries != entries {
			return h, e, damaged(fmt.Errorf("it has %d entries, and its end says %d", entries, e.Entries))
		}
		// Only at the very end does gzip check its sum.
		_, err := lines.Token()
		switch {
		case err == nil:
			return h, e, damaged(errors.New("something follows its end"))
		case !errors.Is(err, io.EOF):
			return h, e, damaged(err)
		}
		if earlier != nil {
			return h, e, earlier.finish()
		}
		return h, e, nil
	}
}

func unzip(from io.Reader) (io.Reader, error) {
	zipped := bufio.NewReader(from)
	switch start, err := zipped.Peek(len(gzipMagic)); {
	case len(start) == 0 && errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		return nil, damaged(err)
	case !bytes.Equal(start, gzipMagic):
		return nil, errNoBackup
	}
	zip, err := gzip.NewReader(zipped)
	if err != nil {
		return nil, damaged(err)
	}
	text := bufio.NewReader(zip)
	if start, err := text.Peek(len(signature)); err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	} else if string(start) != signature {
		return nil, errNoBackup
	}
	return text, nil
}
