package wire

// Format is the version of all that is stored and backed up. It rises only when an older release would misread
// something. An added field does not raise it, since older releases skip it.
const Format = 2

// MigrationSubject holds the last Migration, in a store that has had an earlier format. The message has whatever type
// stops the earlier release's services, so readers know it by its subject.
const MigrationSubject = "tender.format"

// Migration comes before all that a migration writes, and again after it.
type Migration struct {
	To int `json:"to"`
	// Done says that all of the store has the new format. Until then no service reads it.
	Done bool `json:"done,omitempty"`
}
