package backup

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// objects folds the changes, so that a backup has no Secret that was replaced or deleted in them. Unlike a catalog it
// decodes no object, and so loses no field.
type objects struct {
	number api.ChangeNumber
	stored map[api.Key]object
	audit  wire.Audit
	// gap says that a change is missing, and that no snapshot has made up for it yet.
	gap bool
}

type object struct {
	entry
	// blobs are those that a rollback or a promotion's revision keeps.
	blobs []api.Digest
}

// recordHead is what a backup reads of a wire.Record.
type recordHead struct {
	Object struct {
		Kind     api.Kind `json:"kind"`
		Metadata struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	} `json:"object"`
	Rollback wire.Rollback `json:"rollback"`
	Pins     *wire.Pins    `json:"pins"`
}

func (o *objects) fold(change *snapshot) error {
	o.gap = !change.Snapshot && change.Number != o.number+1
	if o.gap {
		return nil
	}
	o.number = change.Number
	o.audit.Fold(change.Audit, change.Snapshot)
	if change.Snapshot {
		clear(o.stored)
	}
	for _, key := range change.Delete {
		delete(o.stored, key)
	}
	for _, body := range change.Notes {
		var note wire.Note
		if err := json.Unmarshal(body, &note); err != nil {
			return fmt.Errorf("read change %d: %w", change.Number, err)
		}
		o.stored[note.Key] = object{entry: entry{kindNote, body}}
	}
	for _, body := range change.Put {
		record, err := wire.Decode[recordHead](body)
		if err != nil {
			return fmt.Errorf("read change %d: %w", change.Number, err)
		}
		put := object{entry: entry{kindObject, body}, blobs: record.Pins.Blobs()}
		for _, source := range record.Rollback.Sources {
			put.blobs = append(put.blobs, source.Blob)
		}
		o.stored[api.Key{Kind: record.Object.Kind, Namespace: record.Object.Metadata.Namespace, Name: record.Object.Metadata.Name}] = put
	}
	return nil
}

// write adds the objects in the order of their keys, and counts them.
func (o *objects) write(to *writer) (e end, err error) {
	if o.gap {
		return e, fmt.Errorf("the store lacks change %d", o.number+1)
	}
	e.Change = o.number
	if len(o.audit.Pages)+len(o.audit.Entries) > 0 {
		if err := to.add(kindAudit, wire.Canonical(o.audit)); err != nil {
			return e, err
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(o.stored), api.Key.Compare) {
		stored := o.stored[key]
		if err := to.add(stored.Kind, stored.Body); err != nil {
			return e, err
		}
		if stored.Kind != kindObject {
			continue
		}
		e.Objects++
		if key.Kind.IsCluster() {
			e.Clusters++
		}
	}
	return e, nil
}
