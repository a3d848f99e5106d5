package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var errContentLost = redact.Errorf("the agent lacks some content, and asks the hub for it")

// content implements blob.Source on the agent's store. It is safe for concurrent use.
type content struct {
	store   Store
	persist persister
	// lost is called when a blob turns out to be gone or damaged.
	lost func(error)

	// collecting is held while a blob is being deleted, so that it does not count as stored meanwhile.
	collecting sync.Mutex

	mu sync.Mutex
	// stored gives for each blob whether the last collection found nothing that named it.
	stored map[api.Digest]bool
	// inForce and offered are the blobs of two plans. Nothing is collected before there is a plan in force.
	inForce, offered []api.Digest
	planned          bool
	// lent has what is kept only in memory: the kubeconfig, and the content of dry runs.
	lent []*loan
}

// loan is content that is not stored.
type loan struct{ blobs map[api.Digest][]byte }

func loadContent(ctx context.Context, store Store, persist persister, kubeconfig []byte, lost func(error)) (*content, error) {
	c := &content{store: store, persist: persist, lost: lost, stored: map[api.Digest]bool{}}
	c.lend(&loan{map[api.Digest][]byte{wire.Sum(kubeconfig): kubeconfig}})
	names, err := store.List(ctx)
	for _, name := range names {
		if digest, isBlob := strings.CutPrefix(name, blobPrefix); isBlob {
			c.stored[api.Digest(digest)] = false
		}
	}
	return c, err
}

// Blob implements blob.Source.
func (c *content) Blob(ctx context.Context, digest api.Digest) ([]byte, error) {
	c.mu.Lock()
	for _, l := range c.lent {
		if data, lent := l.blobs[digest]; lent {
			c.mu.Unlock()
			return data, nil
		}
	}
	c.mu.Unlock()
	body, err := c.store.Get(ctx, blobPrefix+string(digest))
	if err != nil && !errors.Is(err, ErrNotStored) && !errors.Is(err, errDamaged) {
		return nil, err
	}
	if data, err := agentlink.UnpackBlob(body); err == nil && wire.Sum(data) == digest {
		return data, nil
	}
	c.mu.Lock()
	_, counted := c.stored[digest]
	delete(c.stored, digest)
	c.mu.Unlock()
	if counted {
		c.lost(errContentLost)
	}
	return nil, errContentLost
}

// missing returns those of some blobs that are not stored. The others stay for a collection's interval at least.
func (c *content) missing(blobs []api.Digest) (missing []api.Digest) {
	c.collecting.Lock()
	defer c.collecting.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, digest := range blobs {
		if _, stored := c.stored[digest]; stored {
			c.stored[digest] = false
		} else {
			missing = append(missing, digest)
		}
	}
	return missing
}

// put stores the Body of a blob's message.
func (c *content) put(ctx context.Context, digest api.Digest, body []byte) error {
	if err := c.persist(ctx, func() error { return c.store.Put(ctx, blobPrefix+string(digest), body) }); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored[digest] = false
	return nil
}

func (c *content) keepOffered(blobs []api.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offered = blobs
}

func (c *content) keepInForce(blobs []api.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inForce, c.planned = blobs, true
}

// lend has Blob find a loan's content until end is called. The loan must not change meanwhile.
func (c *content) lend(l *loan) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lent = append(c.lent, l)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lent = slices.DeleteFunc(c.lent, func(other *loan) bool { return other == l })
	}
}

// collect deletes a blob once two looks in a row find no plan that names it. So work under the plan before can finish.
func (c *content) collect(ctx context.Context, interval time.Duration) {
	for clock.Sleep(ctx, interval) == nil {
		c.sweep(ctx, c.look)
	}
}

func (c *content) look() (garbage []api.Digest) {
	if !c.planned {
		return nil
	}
	named := make(map[api.Digest]bool, len(c.inForce))
	for _, digest := range slices.Concat(c.inForce, c.offered) {
		named[digest] = true
	}
	for digest, unnamedBefore := range c.stored {
		if c.stored[digest] = !named[digest]; unnamedBefore && !named[digest] {
			garbage = append(garbage, digest)
		}
	}
	return garbage
}

// clear deletes all blobs.
func (c *content) clear(ctx context.Context) {
	c.sweep(ctx, func() (all []api.Digest) {
		c.inForce, c.offered, c.planned = nil, nil, false // Or a look meanwhile would keep what the plan names.
		for digest := range c.stored {
			c.stored[digest], all = true, append(all, digest)
		}
		return all
	})
}

// sweep calls find under the lock, and deletes those of its blobs that nobody has asked for since.
func (c *content) sweep(ctx context.Context, find func() []api.Digest) {
	c.mu.Lock()
	garbage := find()
	c.mu.Unlock()
	for _, digest := range garbage {
		c.collecting.Lock()
		c.mu.Lock()
		unwanted := c.stored[digest]
		if unwanted {
			delete(c.stored, digest)
		}
		c.mu.Unlock()
		if unwanted {
			_ = c.persist(ctx, func() error { return c.store.Delete(ctx, blobPrefix+string(digest)) }) // The next start finds it.
		}
		c.collecting.Unlock()
	}
}
