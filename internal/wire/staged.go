package wire

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// Staged says which stage of which promotion a profile is generated for.
type Staged struct {
	Promotion string `json:"promotion"`
	Stage     string `json:"stage"`
	// Revision has the content that the profile deploys. It is zero for a profile that Verifies, which reads what is stored.
	Revision api.RevisionNumber `json:"revision,omitempty"`
	Verifies bool               `json:"verifies,omitempty"`
	// Bridged says that the promotion belongs to the bridge.
	Bridged bool `json:"bridged,omitempty"`
	// Ahead has the stages that come before the profile's own selector. The first that selects a cluster decides.
	Ahead []StageAhead `json:"ahead,omitempty"`
}

// StageAhead keeps a profile off the clusters of another stage.
type StageAhead struct {
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Shares lets the profile have them after all, since that stage has no profile yet.
	Shares bool `json:"shares,omitempty"`
}

// Pins is the content of a promotion's revision. It may gain entries, and never changes one.
type Pins struct {
	Objects map[api.Key]PinnedObject `json:"objects,omitempty"`
	// Sources are filed by what was asked for and the names of its credentials, so that new credentials keep the pin.
	Sources map[api.Digest]PinnedSource `json:"sources,omitempty"`
}

// PinnedObject is a stored object as it was.
type PinnedObject struct {
	// Object and its resourceVersion are empty for one that did not exist.
	Object  json.RawMessage `json:"object,omitempty"`
	Version string          `json:"version,omitempty"`
	// Refusal says why the bridge could not bring it.
	Refusal string `json:"refusal,omitempty"`
}

// PinnedSource is a fetch, which has either content or a failure.
type PinnedSource struct {
	Source
	// Name is what viewers are shown of it. Confidential says that a Secret has shaped what was asked for.
	Name         string `json:"name"`
	Confidential bool   `json:"confidential,omitempty"`
}

// NewPins returns pins that have nothing yet.
func NewPins() *Pins {
	return &Pins{Objects: map[api.Key]PinnedObject{}, Sources: map[api.Digest]PinnedSource{}}
}

// Blobs lists the blobs that the pins name. They may be nil.
func (p *Pins) Blobs() (blobs []api.Digest) {
	if p == nil {
		return nil
	}
	for _, source := range p.Sources {
		blobs = append(blobs, source.Blob)
	}
	return blobs
}
