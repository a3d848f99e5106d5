package migration

import (
	"encoding/json"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The kinds of a backup's entries that differ in format 1.
const (
	entryOutcome  = "outcome"
	entryReport   = "report"
	entryNotified = "told"
)

// RecordSubjects filters the messages that a backup of format 1 has in place of segments.
const RecordSubjects = allOutcomes

// EntryKind is the kind of entry that such a message becomes, or "" for any other message.
func EntryKind(m bus.Message) string {
	if m.Type() == typeOutcome {
		return entryOutcome
	}
	return ""
}

// Backup converts the entries of a backup of format 1. It holds the records in memory, compressed, until Snapshots.
type Backup struct{ records *records }

// NewBackup begins a conversion.
func NewBackup() *Backup { return &Backup{newRecords()} }

// Convert returns the body of an entry as this format has it, or nil if the entry has gone into a snapshot.
func (b *Backup) Convert(kind string, body json.RawMessage) (json.RawMessage, error) {
	switch kind {
	case entryOutcome:
		return nil, b.records.addOutcome(body)
	case entryReport:
		report, err := b.records.addReport(body)
		if err != nil || report.Connection.Message != wire.MessageUnscreened {
			return body, err
		}
		return wire.Canonical(report), nil
	case entryNotified:
		return screenNotified(body)
	}
	return body, nil
}

// Snapshots passes on each cluster's record. Call it after the last entry.
func (b *Backup) Snapshots(each func(api.Key, wire.StoredSegment) error) error {
	return b.records.snapshots(each)
}
