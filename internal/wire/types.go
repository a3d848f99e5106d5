package wire

import (
	"github.com/tenderfleet/tender/pkg/contract"
)

// Messages between the services, each named after the struct that it carries.
const (
	TypeVerdict  contract.Type = "dev.tender.verdict.give.v1"
	TypeChange   contract.Type = "dev.tender.change.commit.v1"
	TypeMark     contract.Type = "dev.tender.mark.set.v1"
	TypeSource   contract.Type = "dev.tender.source.pin.v1"
	TypePlan     contract.Type = "dev.tender.plan.set.v1"
	TypeSegment  contract.Type = "dev.tender.segment.record.v1"
	TypeReport   contract.Type = "dev.tender.report.record.v1"
	TypeWorker   contract.Type = "dev.tender.worker.enrol.v1"
	TypeFence    contract.Type = "dev.tender.worker.fence.v1"
	TypeClaim    contract.Type = "dev.tender.claim.set.v1"
	TypeLease    contract.Type = "dev.tender.lease.renew.v1"
	TypeNeeds    contract.Type = "dev.tender.needs.set.v1"
	TypeTokens   contract.Type = "dev.tender.tokens.set.v1"
	TypeIntake   contract.Type = "dev.tender.intake.set.v1"
	TypeBlob     contract.Type = "dev.tender.blob.put.v1"
	TypeQuery    contract.Type = "dev.tender.status.ask.v1"
	TypeResponse contract.Type = "dev.tender.status.answer.v1"
)
