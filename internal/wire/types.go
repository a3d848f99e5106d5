package wire

import (
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
)

// Type is the CloudEvents type of a message.
type Type string

// IsTenders reports whether the type is Tender's own, known or not. Any other goes to the triggers.
func (t Type) IsTenders() bool { return strings.HasPrefix(string(t), "dev.tender.") }

// Largest is how many bytes of data an event of the type may have.
func (t Type) Largest() int {
	if t.IsTenders() {
		return limits.ChangeBytes
	}
	return limits.ForeignEventBytes
}

// Events that ask for a change.
const (
	// TypeApply carries one object or a List, as JSON or YAML.
	TypeApply Type = "dev.tender.object.apply.v1"
	// TypeDelete carries the same, of which only kinds and names are read.
	TypeDelete Type = "dev.tender.object.delete.v1"
	// TypeLabel and TypeAnnotate carry a MetadataEdit.
	TypeLabel    Type = "dev.tender.object.label.v1"
	TypeAnnotate Type = "dev.tender.object.annotate.v1"
	// TypeClusterLabel carries ClusterLabels.
	TypeClusterLabel Type = "dev.tender.cluster.label.v1"
	// TypeClusterRegister carries a Registration.
	TypeClusterRegister Type = "dev.tender.cluster.register.v1"
	// TypeSync carries a Sync.
	TypeSync Type = "dev.tender.object.sync.v1"
	// TypeRenew carries a Renewal.
	TypeRenew Type = "dev.tender.credential.renew.v1"
)

// ExtensionPrune is a label selector on an apply event: objects that match it and are not in the event are deleted.
const ExtensionPrune = "prune"

// ExtensionForce lets an apply or delete event take objects from the bridge.
const ExtensionForce = "force"

// Messages between the services, each named after the struct that it carries.
const (
	TypeVerdict  Type = "dev.tender.verdict.give.v1"
	TypeChange   Type = "dev.tender.change.commit.v1"
	TypeMark     Type = "dev.tender.mark.set.v1"
	TypeSource   Type = "dev.tender.source.pin.v1"
	TypePlan     Type = "dev.tender.plan.set.v1"
	TypeOutcome  Type = "dev.tender.outcome.record.v1"
	TypeReport   Type = "dev.tender.report.record.v1"
	TypeWorker   Type = "dev.tender.worker.enrol.v1"
	TypeFence    Type = "dev.tender.worker.fence.v1"
	TypeClaim    Type = "dev.tender.claim.set.v1"
	TypeLease    Type = "dev.tender.lease.renew.v1"
	TypeNeeds    Type = "dev.tender.needs.set.v1"
	TypeTokens   Type = "dev.tender.tokens.set.v1"
	TypeIntake   Type = "dev.tender.intake.set.v1"
	TypeBlob     Type = "dev.tender.blob.put.v1"
	TypeQuery    Type = "dev.tender.status.ask.v1"
	TypeResponse Type = "dev.tender.status.answer.v1"
)
