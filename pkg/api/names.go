package api

import "encoding/hex"

// Digest is a SHA-256 sum in hexadecimal.
type Digest string

// Bytes is the sum itself.
func (d Digest) Bytes() []byte {
	sum, _ := hex.DecodeString(string(d))
	return sum
}

// DefaultShard serves the clusters that have no shard key.
const DefaultShard Shard = "default"

// Shard names the workers that serve the clusters with one shard key.
type Shard string

// ChangeNumber counts accepted changes, from 1.
type ChangeNumber uint64

// WorkerID names a deployer for as long as it holds its lease. A process that loses its lease joins again under a new ID.
type WorkerID string
