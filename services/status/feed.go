package status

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

// feed is one reading of the notices.
type feed struct {
	bus      *bus.Bus
	subjects []string
}

// listNotices reads the stream itself, so that no replica holds the notices.
func (r *replica) listNotices(ctx context.Context, query contract.NoticesQuery) (contract.NoticeList, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	types, err := contract.NoticeTypes(query.Types)
	if err != nil {
		return contract.NoticeList{}, err
	}
	if query.Limit < 0 || query.Last < 0 || query.Last > mostNoticesAtOnce {
		return contract.NoticeList{}, fmt.Errorf("limit cannot be negative, and last must be from 0 to %d", mostNoticesAtOnce)
	}
	f := feed{bus: r.bus}
	for _, t := range types {
		f.subjects = append(f.subjects, contract.NoticeSubject(t))
	}
	after, err := f.start(ctx, query)
	if err != nil {
		return contract.NoticeList{}, err
	}
	return f.page(ctx, after, min(cmp.Or(query.Limit, mostNoticesAtOnce), mostNoticesAtOnce), query.After != "" && query.Continue == "")
}

// start is the sequence after which the answer begins.
func (f feed) start(ctx context.Context, query contract.NoticesQuery) (after uint64, err error) {
	last, err := f.bus.LastSequence(ctx, bus.Notices)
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
			after, err = store.LastNoticeBefore(ctx, f.bus, since)
		}
		if err != nil {
			return 0, err
		}
	}
	if query.Last > 0 && after < last {
		return f.beforeNewest(ctx, query.Last, after, last)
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

// beforeNewest searches for the point after which so many notices match, by how many the server counts from there.
func (f feed) beforeNewest(ctx context.Context, wanted int, low, last uint64) (uint64, error) {
	high := last - min(last-low, uint64(wanted))
	// Without a filter the first try is right.
	for try := high; low < high; try = (low + high + 1) / 2 {
		first, err := f.page(ctx, try, 1, false)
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

// page reads what is stored. With wait, and nothing to read, it waits a while for one notice.
func (f feed) page(ctx context.Context, after uint64, limit int, wait bool) (contract.NoticeList, error) {
	list, position, loaded, left := contract.NoticeList{Items: []contract.NoticeEvent{}}, after, false, uint64(0)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	poll := time.AfterFunc(queryLimit, stop)
	defer poll.Stop()
	errEnough := errors.New("the page is full")
	err := f.bus.Follow(reading, bus.Reader{
		Stream: bus.Notices, Subjects: f.subjects, After: after,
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
			if wait && len(list.Items) == 0 {
				poll.Reset(longPoll)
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
