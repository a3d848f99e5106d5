package host

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/agent"
)

const (
	stateFolder  = "state"
	identityName = "identity"
	shortestKey  = 16
)

func (a *Agent) openStore() (closeStore func(), err error) {
	if a.StateNamespace != "" {
		a.Store, err = agent.OpenSecrets(a.Config.Kubeconfig, a.StateNamespace)
		return func() {}, err
	}
	home, err := connect.FindHome(a.Home)
	if err != nil {
		return nil, err
	}
	// A hub may have the same home, and a key of its own there.
	own := connect.Home(home.Path("agent"))
	if err := own.Create(); err != nil {
		return nil, err
	}
	key, err := stateKey(own, a.StoreKey)
	if err != nil {
		return nil, err
	}
	files, err := agent.OpenFiles(own.Path(stateFolder), key)
	if err != nil {
		return nil, err
	}
	a.Store = files
	return func() { _ = files.Close() }, nil // The lock ends with the process at the latest.
}

// stateKey returns the given key, or else the folder's, which the first start makes.
func stateKey(own connect.Home, given string) (string, error) {
	if given != "" {
		if len(given) < shortestKey {
			return "", fmt.Errorf("the store's key must have at least %d characters", shortestKey)
		}
		return given, nil
	}
	if key, err := own.StoreKey(); key != "" || err != nil {
		return key, err
	}
	if _, err := os.Stat(own.Path(stateFolder)); err == nil {
		return "", fmt.Errorf("the agent's state in %s is encrypted, and its key is missing: put store-key back, or give --store-key-file. Nothing was changed", own)
	}
	key := rand.Text() + rand.Text()
	return key, own.SetStoreKey(key)
}

// identityStore keeps the link's identity with the agent's state.
type identityStore struct{ store agent.Store }

func (s identityStore) Load(ctx context.Context) (identity agentkey.Identity, err error) {
	data, err := s.store.Get(ctx, identityName)
	if errors.Is(err, agent.ErrNotStored) {
		return identity, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &identity)
	}
	return identity, err
}

func (s identityStore) Save(ctx context.Context, identity agentkey.Identity) error {
	return s.store.Put(ctx, identityName, wire.Canonical(identity))
}
