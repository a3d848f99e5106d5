package audit

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// A page ends once it has fullPage rows. Fewer than smallestPage stay in the snapshot, so that the list of pages is short.
const (
	smallestPage = 500
	fullPage     = 5000
)

// Seal returns the trail for a snapshot, and the blobs of its new pages. What is past the retention is left out.
func Seal(trail wire.Audit, now time.Time) (sealed wire.Audit, blobs map[api.Digest][]byte) {
	oldest := oldestKept(now)
	sealed.Pages, blobs = slices.Clone(trail.Pages), map[api.Digest][]byte{}
	rows := 0
	for _, entry := range trail.Entries {
		if entry.Time.Before(oldest) {
			continue
		}
		sealed.Entries = append(sealed.Entries, entry)
		rows += rowsOf(entry)
		if rows >= fullPage {
			sealPage(&sealed, rows, blobs)
			rows = 0
		}
	}
	if rows >= smallestPage {
		sealPage(&sealed, rows, blobs)
	}
	// A page goes once the later pages alone have the rows that are promised.
	first := len(sealed.Pages)
	for later := 0; first > 0 && later < limits.AuditRows; first-- {
		later += sealed.Pages[first-1].Rows
	}
	sealed.Pages = slices.DeleteFunc(sealed.Pages[first:], func(page wire.AuditPage) bool { return page.Latest.Before(oldest) })
	return sealed, blobs
}

// sealPage moves all the trail's entries into a page.
func sealPage(trail *wire.Audit, rows int, blobs map[api.Digest][]byte) {
	var packed bytes.Buffer
	// The level is valid, and a buffer takes every write.
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_ = json.NewEncoder(w).Encode(trail.Entries)
	_ = w.Close()
	// The clocks of two planners may differ, so the order of the changes is not that of their times.
	byTime := func(a, b contract.AuditEntry) int { return a.Time.Compare(b.Time) }
	page := wire.AuditPage{
		Blob: wire.Sum(packed.Bytes()), First: trail.Entries[0].Change, Rows: rows,
		Earliest: slices.MinFunc(trail.Entries, byTime).Time, Latest: slices.MaxFunc(trail.Entries, byTime).Time,
	}
	blobs[page.Blob] = packed.Bytes()
	trail.Pages, trail.Entries = append(trail.Pages, page), nil
}

func openPage(blob []byte) (entries []contract.AuditEntry, err error) {
	r, err := gzip.NewReader(bytes.NewReader(blob))
	if err == nil {
		err = json.NewDecoder(r).Decode(&entries)
	}
	return entries, err
}

func rowsOf(entry contract.AuditEntry) int { return max(1, len(entry.Objects)) }

func oldestKept(now time.Time) time.Time { return now.Add(-limits.AuditDays * 24 * time.Hour) }
