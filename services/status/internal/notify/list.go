package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/contract"
)

const mostNoticesAtOnce = 1000

// reader reads the notices for one query.
type reader struct {
	bus      *bus.Bus
	subjects []string
}

// List reads the stream itself, so that no replica holds the notices. A query that follows the stream, and finds nothing
// new, waits up to longPoll for a notice.
func List(ctx context.Context, b *bus.Bus, query contract.NoticesQuery, longPoll time.Duration) (contract.NoticeList, error) {
	types, err := contract.NoticeTypes(query.Types)
	if err != nil {
		return contract.NoticeList{}, err
	}
	if query.Limit < 0 || query.Last < 0 || query.Last > mostNoticesAtOnce {
		return contract.NoticeList{}, fmt.Errorf("limit cannot be negative, and last must be from 0 to %d", mostNoticesAtOnce)
	}
	r := reader{bus: b}
	for _, t := range types {
		r.subjects = append(r.subjects, contract.NoticeSubject(t))
	}
	after, err := r.start(ctx, query)
	if err != nil {
		return contract.NoticeList{}, err
	}
	if query.After == "" || query.Continue != "" {
		longPoll = 0
	}
	return r.page(ctx, after, min(cmp.Or(query.Limit, mostNoticesAtOnce), mostNoticesAtOnce), longPoll)
}

// start is the sequence after which the answer begins.
func (r reader) start(ctx context.Context, query contract.NoticesQuery) (after uint64, err error) {
	last, err := r.bus.LastSequence(ctx, bus.Notices)
	if err != nil {
		return 0, err
	}
	if mark := cmp.Or(query.Continue, query.After); mark != "" {
		if after, err = strconv.ParseUint(mark, 10, 64); err != nil {
			return 0, errors.New("continue or after is not that of an earlier answer")
		}
		if after > last {
			return 0, nil // The stream was made again.
		}
		return after, nil
	}
	if query.Since != "" {
		since, err := parseSince(query.Since)
		if err == nil {
			after, err = store.LastNoticeBefore(ctx, r.bus, since)
		}
		if err != nil {
			return 0, err
		}
	}
	if query.Last > 0 && after < last {
		return r.beforeNewest(ctx, query.Last, after, last)
	}
	return after, nil
}

func parseSince(text string) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf("since is %.40q, and must be a duration such as 30m or a time such as 2026-01-31T08:00:00Z", text)
	}
	return at, nil
}

// beforeNewest returns the sequence after which the wanted number of notices match. It makes a binary search, since the
// server counts the matches from any sequence on.
func (r reader) beforeNewest(ctx context.Context, wanted int, low, last uint64) (uint64, error) {
	high := last - min(last-low, uint64(wanted))
	// Without a filter the first try is right.
	for try := high; low < high; try = (low + high + 1) / 2 {
		first, err := r.page(ctx, try, 1, 0)
		switch {
		case err != nil:
			return 0, err
		case first.Total == wanted:
			return try, nil
		case first.Total > wanted:
			low = try
		default:
			high = try - 1
		}
	}
	return low, nil
}

// page reads what is stored. If there is nothing, it waits so long for one notice.
func (r reader) page(ctx context.Context, after uint64, limit int, wait time.Duration) (contract.NoticeList, error) {
	list := contract.NoticeList{Items: []contract.NoticeEvent{}}
	position, loaded := after, false
	var left uint64
	reading, stop := context.WithCancel(ctx)
	defer stop()
	errEnough := errors.New("the page is full")
	err := r.bus.Follow(reading, bus.Reader{
		Stream: bus.Notices, Subjects: r.subjects, After: after,
		Handle: func(m bus.Message) error {
			position, left = m.Sequence, m.Pending
			if json.Valid(m.Data) {
				list.Items = append(list.Items, store.Notice(m))
			}
			if len(list.Items) == limit || loaded && left == 0 {
				return errEnough
			}
			return nil
		},
		Loaded: func(last uint64) {
			position, loaded = max(position, last), true
			if wait > 0 && len(list.Items) == 0 {
				time.AfterFunc(wait, stop)
			} else {
				stop()
			}
		},
	})
	if !loaded && !errors.Is(err, errEnough) {
		return list, fmt.Errorf("read the notices: %w", err)
	}
	list.Total, list.Position = len(list.Items)+int(left), strconv.FormatUint(position, 10)
	if left > 0 {
		list.Continue = list.Position
	}
	return list, nil
}
