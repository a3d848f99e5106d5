package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ErrNoBlob says that the store lacks a blob, or holds it damaged.
var ErrNoBlob = errors.New("the store lacks content")

// PutBlobs stores content under its digest. Storing it again does no harm.
func (b *Bus) PutBlobs(ctx context.Context, blobs ...[]byte) error {
	return b.Publish(ctx, b.blobMessages(ctx, blobs...)...)
}

// putBody stores the body of a message, with a note of that message's subject. The planner's collector keeps the body
// while the message exists.
func (b *Bus) putBody(ctx context.Context, m Message) error {
	holder := Compose(ctx, b, wire.HolderSubject(wire.Sum(m.Data), m.Subject), wire.TypeBlob, m.Subject)
	return b.Publish(ctx, append([]Message{holder}, b.blobMessages(ctx, m.Data)...)...)
}

func (b *Bus) blobMessages(ctx context.Context, blobs ...[]byte) (messages []Message) {
	for _, data := range blobs {
		digest := wire.Sum(data)
		pieces := max(1, (len(data)+LargestBody-1)/LargestBody)
		// Piece 0 goes last, so a blob that has piece 0 is whole.
		for i := pieces - 1; i >= 0; i-- {
			m := b.envelope(ctx, wire.BlobSubject(digest, i), wire.TypeBlob, "application/octet-stream")
			m.Set("pieces", strconv.Itoa(pieces))
			m.Data = data[i*LargestBody : min(len(data), (i+1)*LargestBody)]
			messages = append(messages, m)
		}
	}
	return messages
}

// Blob fetches content and checks it against its digest.
func (b *Bus) Blob(ctx context.Context, digest api.Digest) ([]byte, error) {
	if len(digest.Bytes()) != 32 {
		return nil, fmt.Errorf("%w: %q is no digest", ErrNoBlob, digest)
	}
	stream, err := b.CachedStream(ctx, Blobs)
	if err != nil {
		return nil, err
	}
	var data []byte
	for i, pieces := 0, 1; i < pieces; i++ {
		piece, err := stream.GetLastMsgForSubject(ctx, wire.BlobSubject(digest, i))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return b.borrow(ctx, string(digest), digest)
		}
		if err != nil {
			return nil, fmt.Errorf("fetch content: %w", err)
		}
		pieces, _ = strconv.Atoi(piece.Header.Get("ce-pieces"))
		data = append(data, piece.Data...)
	}
	if wire.Sum(data) != digest {
		return nil, fmt.Errorf("%w: what it holds is damaged", ErrNoBlob)
	}
	return slices.Clip(data), nil
}

// loanTimeout passes only if some process lends content, but none has the blob that is asked for.
const loanTimeout = 5 * time.Second

// Lend lets Blob find content that is not stored, until end is called. The map must not change meanwhile.
func (b *Bus) Lend(content map[api.Digest][]byte) (end func(), err error) {
	return b.lend(func(name string) []byte { return content[api.Digest(name)] })
}

// lend answers with what find has under a name, unless that is nil.
func (b *Bus) lend(find func(name string) []byte) (end func(), err error) {
	sub, err := b.conn.Subscribe(wire.AllLoans, func(request *nats.Msg) {
		if data := find(strings.TrimPrefix(request.Subject, wire.LoanSubject(""))); data != nil {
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

func (b *Bus) borrow(ctx context.Context, name string, digest api.Digest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, loanTimeout)
	defer cancel()
	inbox := b.conn.NewInbox()
	data, err := Await[[]byte](ctx, b, inbox, func() error { return b.conn.PublishRequest(wire.LoanSubject(name), inbox, nil) })
	if err != nil || wire.Sum(*data) != digest {
		return nil, ErrNoBlob
	}
	return *data, nil
}
