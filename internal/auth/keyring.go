// Package auth tells whose a token is, and what its role may do on NATS.
package auth

import (
	"context"
	"crypto/subtle"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ErrUnknown says that a secret is no token's.
var ErrUnknown = errors.New("the token is unknown, or was revoked")

// IsRefusal reports whether an error is the verdict on a token, and no failure to check it.
func IsRefusal(err error) bool {
	return errors.Is(err, ErrUnknown) || errors.Is(err, errNoGuestAccount) || errors.Is(err, errSession) || errors.As(err, new(api.TokenExpiredError))
}

// Holder is whoever has shown a secret. The holder of the root token has no name.
type Holder struct {
	Name contract.Sender
	api.TokenSpec
}

// Equal compares two secrets in constant time. An empty one equals nothing.
func Equal(a, b string) bool {
	return a != "" && subtle.ConstantTimeCompare([]byte(Digest(a)), []byte(Digest(b))) == 1
}

// Digest is what Tender keeps of a secret.
func Digest(secret string) string { return string(wire.Sum([]byte(secret))) }

// Keyring knows the root token and the stored ones. It is safe for concurrent use.
type Keyring struct {
	bus  *bus.Bus
	root string

	mu       sync.Mutex
	stored   indexedTokens
	sequence uint64
	// readWhole is when the message itself was last read.
	readWhole time.Time
	// read is when the last read of the store began, and failure is its error.
	read    time.Time
	failure error

	// uses spares most requests a look at the recorded ones.
	usesMu sync.Mutex
	uses   map[contract.Sender]wire.Use
}

// indexedTokens also has each token's name by its digest.
type indexedTokens struct {
	wire.Tokens
	names map[string]contract.Sender
}

// NewKeyring returns a keyring. With an empty root, only stored tokens count.
func NewKeyring(b *bus.Bus, root string) *Keyring {
	return &Keyring{bus: b, root: root, uses: map[contract.Sender]wire.Use{}}
}

// Identify goes by what the store holds now, so a token works as soon as it is made and fails as soon as it is revoked.
// For a token that has expired it returns the holder beside the error.
func (k *Keyring) Identify(ctx context.Context, secret string) (Holder, error) {
	if secret == "" {
		return Holder{}, ErrUnknown
	}
	if Equal(secret, k.root) {
		return Holder{TokenSpec: api.TokenSpec{Role: api.RoleAdmin}}, nil
	}
	stored, err := k.current(ctx)
	if err != nil {
		return Holder{}, err
	}
	// The time that this takes can tell something of a digest, and so nothing of a secret.
	name, known := stored.names[Digest(secret)]
	if !known {
		return Holder{}, ErrUnknown
	}
	holder := Holder{Name: name, TokenSpec: stored.Items[name]}
	err = holder.CheckExpiry(time.Now())
	if err == nil && !holder.IsSession() {
		k.noteUse(ctx, holder, time.Now())
	}
	return holder, err
}

// Stored returns what the store holds now. Callers that wait together share one read, so a flood of wrong secrets
// causes only one read at a time.
func (k *Keyring) Stored(ctx context.Context) (wire.Tokens, error) {
	stored, err := k.current(ctx)
	return stored.Tokens, err
}

func (k *Keyring) current(ctx context.Context) (indexedTokens, error) {
	asked := time.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.read.After(asked) {
		k.read = time.Now()
		k.failure = k.refresh(context.WithoutCancel(ctx))
	}
	return k.stored, k.failure
}

func (k *Keyring) refresh(ctx context.Context) error {
	// With many sessions the message is large, so most requests only ask whether there is a later one. It is still read
	// once a second, since a stream that is made anew has lower numbers.
	if time.Since(k.readWhole) < time.Second {
		if later, err := k.bus.HasLater(ctx, bus.Desired, wire.TokensSubject, k.sequence); err == nil && !later {
			return nil
		}
	}
	err := k.readStored(ctx)
	if err == nil {
		k.readWhole = time.Now()
	}
	return err
}

func (k *Keyring) readStored(ctx context.Context) error {
	m, err := k.bus.Last(ctx, bus.Desired, wire.TokensSubject)
	switch {
	// On a NATS cluster, a stream is also not found while it has no leader.
	case errors.Is(err, jetstream.ErrStreamNotFound) && !k.bus.Clustered(), err == nil && m.Sequence == 0:
		k.stored, k.sequence = indexedTokens{}, 0
		return nil
	case err != nil, m.Sequence == k.sequence:
		return err
	}
	return bus.Handle(m, func(stored *wire.Tokens) error {
		k.stored, k.sequence = indexedTokens{*stored, map[string]contract.Sender{}}, m.Sequence
		for _, name := range slices.Sorted(maps.Keys(stored.Items)) {
			k.stored.names[stored.Items[name].SHA256] = name
		}
		return nil
	})
}
