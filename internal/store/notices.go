package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Notice converts a message of the Notices stream to a CloudEvent in structured mode.
func Notice(m bus.Message) contract.NoticeEvent {
	at, err := time.Parse(time.RFC3339Nano, m.Get("time"))
	if err != nil {
		at = m.Time.UTC()
	}
	data := m.Data
	if m.Get(wire.AttributeScreened) == "" {
		data = wire.ScreenNotice(m.Type(), data)
	}
	return contract.NoticeEvent{
		SpecVersion: m.Get("specversion"), ID: m.Get("id"), Source: m.Get("source"), Type: m.Type(), Subject: m.Get("subject"), Time: at,
		DataContentType: m.Get("datacontenttype"), Traceparent: m.Get("traceparent"), Data: data,
	}
}

// LastNoticeBefore is the sequence after which every notice was stored at or after a time.
func LastNoticeBefore(ctx context.Context, b *bus.Bus, at time.Time) (uint64, error) {
	stream, err := b.Stream(ctx, bus.Notices)
	if err != nil {
		return 0, err
	}
	state := stream.CachedInfo().State
	low, high := max(state.FirstSeq, 1)-1, state.LastSeq
	for low < high {
		middle := (low + high + 1) / 2
		switch m, err := stream.GetMsg(ctx, middle); {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && m.Time.Before(at):
			low = middle
		case err != nil:
			return 0, fmt.Errorf("search the notices: %w", err)
		default:
			high = middle - 1
		}
	}
	return low, nil
}
