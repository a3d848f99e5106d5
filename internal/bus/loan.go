package bus

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// loanTimeout passes only if some process lends content, but none has the blob that is asked for.
const loanTimeout = 5 * time.Second

// Lend lets Blob find content that is not stored, until end is called. The map must not change meanwhile.
func (b *Bus) Lend(content map[api.Digest][]byte) (end func(), err error) {
	sub, err := b.conn.Subscribe(wire.AllLoans, func(request *nats.Msg) {
		if data, has := content[api.Digest(strings.TrimPrefix(request.Subject, wire.LoanSubject("")))]; has {
			_ = b.Send(Compose(context.Background(), b, request.Reply, wire.TypeResponse, data)) // The borrower times out.
		}
	})
	if err == nil {
		err = b.conn.Flush()
	}
	if err != nil {
		return nil, fmt.Errorf("lend content: %w", err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

func (b *Bus) borrow(ctx context.Context, digest api.Digest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, loanTimeout)
	defer cancel()
	inbox := b.conn.NewInbox()
	data, err := Await[[]byte](ctx, b, inbox, func() error { return b.conn.PublishRequest(wire.LoanSubject(digest), inbox, nil) })
	if err != nil || wire.Sum(*data) != digest {
		return nil, ErrNoBlob
	}
	return *data, nil
}
