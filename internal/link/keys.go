package link

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// reloadTimeout keeps a store that does not answer from using up the time of a login.
const reloadTimeout = 3 * time.Second

// Store keeps the agent's identity.
type Store interface {
	// Load returns the zero value if there is none.
	Load(ctx context.Context) (agentkey.Identity, error)
	// Save returns once it is on disk.
	Save(ctx context.Context, identity agentkey.Identity) error
}

// keys is the identity in use. It is never one that is not stored.
type keys struct {
	store Store
	token agentkey.Token

	// storing orders the reads and writes of the store.
	storing sync.Mutex
	current atomic.Pointer[agentkey.Identity]
	// shown is the identity of the last login.
	shown atomic.Pointer[agentkey.Identity]
}

func (k *keys) begin(ctx context.Context) (api.Key, error) {
	stored, err := k.store.Load(ctx)
	if err != nil {
		return api.Key{}, fmt.Errorf("read the agent's key: %w", err)
	}
	identity, err := stored.WithToken(k.token, time.Now())
	if err != nil {
		return api.Key{}, err
	}
	if identity.Token != stored.Token {
		if err := k.store.Save(ctx, identity); err != nil {
			return api.Key{}, fmt.Errorf("store the agent's key: %w", err)
		}
	}
	k.current.Store(&identity)
	return identity.Cluster, nil
}

func (k *keys) reload(ctx context.Context) error {
	k.storing.Lock()
	defer k.storing.Unlock()
	return k.load(ctx)
}

// load keeps the present identity if the store has lost it.
func (k *keys) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	stored, err := k.store.Load(ctx)
	if err == nil && stored.Cluster == k.current.Load().Cluster {
		k.current.Store(&stored)
	}
	return err
}

func (k *keys) joined() bool { return k.current.Load().Joined() }

func (k *keys) claim() (string, error) {
	identity := k.current.Load()
	k.shown.Store(identity)
	claim, err := identity.Claim(k.token)
	return string(wire.Canonical(claim)), err
}

func (k *keys) answer(nonce []byte) ([]byte, error) { return k.shown.Load().Answer(string(nonce)) }

// settle records that the hub has taken the key of the last login, and replaces a key that is due.
func (k *keys) settle(ctx context.Context, now time.Time) (renewed bool, err error) {
	k.storing.Lock()
	defer k.storing.Unlock()
	if err := k.load(ctx); err != nil {
		return false, err
	}
	next := *k.current.Load()
	if next.Seed != k.shown.Load().Seed || next.Accepted && !next.Due(now) {
		return false, nil
	}
	next.Accepted = true
	if renewed = next.Due(now); renewed {
		if next, err = next.Renewed(now); err != nil {
			return false, err
		}
	}
	if err := k.store.Save(ctx, next); err != nil {
		return false, err
	}
	k.current.Store(&next)
	return renewed, nil
}
