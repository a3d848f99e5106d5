package auth

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// useGrain is the time after a recorded use in which no other is recorded.
	useGrain = 10 * time.Minute
	// useTimeout is the longest that a request waits for the record of its use.
	useTimeout = 3 * time.Second
	// useRetry is the time after which a record that could not be written is tried again.
	useRetry = time.Minute
)

// StoredUses reads the last use of each token.
func StoredUses(ctx context.Context, b *bus.Bus) (wire.Uses, error) {
	uses, _, err := bus.LastOf[wire.Uses](ctx, b, bus.Logins, wire.UsesSubject)
	return uses, err
}

func covers(recorded, use wire.Use) bool {
	return recorded.SHA256 == use.SHA256 && use.Time.Sub(recorded.Time) < useGrain
}

// noteUse writes once in a useGrain for each token, at most. A request goes on even if its use cannot be recorded.
func (k *Keyring) noteUse(ctx context.Context, holder Holder, at time.Time) {
	use := wire.Use{SHA256: holder.SHA256, Time: at.UTC().Truncate(time.Second)}
	k.usesMu.Lock()
	known := covers(k.uses[holder.Name], use)
	if !known {
		// This holds other requests back, and stays if the write fails.
		k.uses[holder.Name] = wire.Use{SHA256: use.SHA256, Time: use.Time.Add(useRetry - useGrain)}
	}
	k.usesMu.Unlock()
	if known {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), useTimeout)
	defer cancel()
	recorded, err := k.recordUse(ctx, holder.Name, use)
	for errors.Is(err, bus.ErrOvertaken) {
		recorded, err = k.recordUse(ctx, holder.Name, use)
	}
	if err == nil {
		k.usesMu.Lock()
		defer k.usesMu.Unlock()
		k.uses = recorded
	}
}

// recordUse also drops the uses of tokens that are gone, so the record does not grow. It returns what is stored then.
func (k *Keyring) recordUse(ctx context.Context, name contract.Sender, use wire.Use) (map[contract.Sender]wire.Use, error) {
	old, sequence, err := bus.LastOf[wire.Uses](ctx, k.bus, bus.Logins, wire.UsesSubject)
	if err != nil || covers(old.Items[name], use) {
		return old.Items, err
	}
	tokens, err := k.Stored(ctx)
	if err != nil {
		return nil, err
	}
	next := wire.Uses{Items: map[contract.Sender]wire.Use{name: use}}
	for other, earlier := range old.Items {
		if other != name && tokens.Items[other].SHA256 == earlier.SHA256 {
			next.Items[other] = earlier
		}
	}
	_, err = k.bus.Swap(ctx, bus.Compose(ctx, k.bus, wire.UsesSubject, wire.TypeUses, next).Replacing(sequence))
	return next.Items, err
}
