package shard

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	clustersPerReplica = 500
	maxReplicas        = 10
)

// Counter folds changes into the number of clusters with each shard key. The zero value is empty.
type Counter struct {
	stored catalog.Catalog
	keys   map[api.Key]api.Shard
	counts map[api.Shard]int
}

// Fold takes in a change.
func (c *Counter) Fold(change *wire.Change) error {
	touched, err := c.stored.Fold(change)
	if c.keys == nil {
		c.keys, c.counts = map[api.Key]api.Shard{}, map[api.Shard]int{}
	}
	for _, object := range touched {
		if key, had := c.keys[object]; had {
			delete(c.keys, object)
			c.counts[key]--
			if c.counts[key] == 0 {
				delete(c.counts, key)
			}
		}
		if cluster := catalog.Lookup[*api.Cluster](&c.stored, object); cluster != nil {
			if key := api.Shard(cluster.Annotations[api.AnnotationShardKey]); key != "" && key != api.DefaultShard {
				c.keys[object] = key
				c.counts[key]++
			}
		}
	}
	return err
}

// Blank reports whether no change was ever stored. That is how a lost store looks, so it is no reason to remove anything.
func (c *Counter) Blank() bool { return c.stored.Number() == 0 }

// Sizes has the number of workers that each key in use calls for. The default shard is not among them.
func (c *Counter) Sizes() Sizes {
	sizes := Sizes{}
	for key, clusters := range c.counts {
		sizes[key] = int32(min((clusters+clustersPerReplica-1)/clustersPerReplica, maxReplicas))
	}
	return sizes
}

// Sizes has a number of workers for each shard.
type Sizes map[api.Shard]int32
