package contract

import (
	"reflect"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Notices, which tell other systems what has happened.
const (
	TypeUnitFailed       Type = "dev.tender.unit.failed.v1"
	TypeUnitRecovered    Type = "dev.tender.unit.recovered.v1"
	TypeProfileReady     Type = "dev.tender.profile.ready.v1"
	TypeProfileCompleted Type = "dev.tender.profile.completed.v1"
	TypeDriftRepaired    Type = "dev.tender.drift.repaired.v1"
	TypeClusterDown      Type = "dev.tender.cluster.down.v1"
	TypeClusterUp        Type = "dev.tender.cluster.up.v1"
	TypeChangeRefused    Type = "dev.tender.change.refused.v1"
	TypeRemovalHeld      Type = "dev.tender.removal.held.v1"
	TypeRemovalDone      Type = "dev.tender.removal.done.v1"

	TypePromotionStarted    Type = "dev.tender.promotion.started.v1"
	TypeStagePassed         Type = "dev.tender.promotion.stage.passed.v1"
	TypePromotionAwaiting   Type = "dev.tender.promotion.awaiting.v1"
	TypePromotionFailed     Type = "dev.tender.promotion.failed.v1"
	TypePromotionRolledBack Type = "dev.tender.promotion.rolledback.v1"
	TypePromotionCompleted  Type = "dev.tender.promotion.completed.v1"
)

// NoticeSubject is where notices of a type are stored, such as tender.notice.unit.failed.
func NoticeSubject(t Type) string {
	return "tender.notice." + strings.TrimSuffix(strings.TrimPrefix(string(t), "dev.tender."), ".v1")
}

// NoticeDescription describes a type of notice, for code that handles all types alike.
type NoticeDescription struct {
	Type             Type
	Subject, Summary string
	// Body embeds Notice.
	Body reflect.Type
}

func describeNotice[Body any](t Type, summary string) NoticeDescription {
	return NoticeDescription{Type: t, Subject: NoticeSubject(t), Summary: summary, Body: reflect.TypeFor[Body]()}
}

// Notices lists the types of notice. Filters and the AsyncAPI document are made from it.
func Notices() []NoticeDescription {
	return []NoticeDescription{
		describeNotice[UnitNotice](TypeUnitFailed, "Units have failed, for one cause"),
		describeNotice[UnitNotice](TypeUnitRecovered, "Units that had failed for one cause are done, or are wanted no more"),
		describeNotice[ProfileNotice](TypeProfileReady, "A profile is Provisioned on these clusters as now wanted"),
		describeNotice[ProfileNotice](TypeProfileCompleted, "A profile is Provisioned on all its clusters as now wanted"),
		describeNotice[DriftNotice](TypeDriftRepaired, "Objects of a profile that somebody had changed were put back"),
		describeNotice[ClusterNotice](TypeClusterDown, "Clusters have stopped answering, for one cause"),
		describeNotice[ClusterNotice](TypeClusterUp, "Clusters that were down answer again"),
		describeNotice[AddonNotice](TypeAddonDown, "An add-on that was deployed and ready has stopped being ready"),
		describeNotice[AddonNotice](TypeAddonUp, "An add-on that was down is ready again, or is wanted no more"),
		describeNotice[HealthCheckNotice](TypeHealthCheckFailed, "A check of a ClusterHealthCheck fails on these clusters"),
		describeNotice[HealthCheckNotice](TypeHealthCheckPassed, "A check of a ClusterHealthCheck passes on these clusters"),
		describeNotice[RefusalNotice](TypeChangeRefused, "Events of one sender were refused, for one kind of reason"),
		describeNotice[RemovalNotice](TypeRemovalHeld, "Removals wait for approval"),
		describeNotice[CleanupNotice](TypeRemovalDone, "Objects that were no longer wanted have been deleted, or left in place"),
		describeNotice[PromotionNotice](TypePromotionStarted, "A revision of a promotion has started its run"),
		describeNotice[PromotionNotice](TypeStagePassed, "A revision has passed a stage"),
		describeNotice[PromotionNotice](TypePromotionAwaiting, "A revision waits for approval to leave a stage"),
		describeNotice[PromotionNotice](TypePromotionFailed, "A revision has failed in a stage"),
		describeNotice[PromotionNotice](TypePromotionRolledBack, "Every stage that a revision had reached has gone back"),
		describeNotice[PromotionNotice](TypePromotionCompleted, "A revision has passed every stage"),
		describeNotice[FleetSyncNotice](TypeCommitRefused, "A FleetSync has refused a commit"),
		describeNotice[FleetSyncNotice](TypeFleetSyncRecovered, "A FleetSync that had refused a commit has accepted one"),
		describeNotice[FleetSyncNotice](TypeRepositoryDown, "A FleetSync has been unable to fetch its repository for a minute"),
		describeNotice[FleetSyncNotice](TypeRepositoryUp, "A FleetSync that could not fetch its repository can again"),
	}
}

// MostNamed is the longest that a list in a notice gets.
const MostNamed = 10

// Notice is what every notice has.
type Notice struct {
	// Summary says it all in one line, for people. It may hold text from clusters and senders.
	Summary string `json:"summary"`
	// Time is when the notice was made.
	Time time.Time `json:"time"`
}

// Affected counts clusters, and names the first few.
type Affected struct {
	ClusterCount int       `json:"clusterCount"`
	Clusters     []api.Key `json:"clusters"`
}

// UnitNotice is about units that have failed or recovered.
type UnitNotice struct {
	Notice
	Affected

	Units []ProfileUnit `json:"units"`
	// Message is the error. Where it differs between clusters, it has placeholders such as <cluster> and <address>.
	Message string `json:"message"`
}

// ProfileUnit names a unit on any cluster.
type ProfileUnit struct {
	Profile api.Key `json:"profile"`
	api.UnitID
}

// ProfileNotice is about a profile that is ready.
type ProfileNotice struct {
	Notice
	Affected

	Profile api.Key `json:"profile"`
	// Change is the last change that caused the work.
	Change api.ChangeNumber `json:"change"`
}

// DriftNotice is about objects that were repaired.
type DriftNotice struct {
	Notice
	Affected

	Profile api.Key `json:"profile"`
	// Objects are those last repaired, such as "Deployment web/api".
	Objects []string `json:"objects"`
}

// ClusterNotice is about clusters that went down or came back.
type ClusterNotice struct {
	Notice
	Affected

	// Message is why the probes fail, with placeholders as in a UnitNotice.
	Message string `json:"message,omitempty"`
}

// RefusalNotice is about refused events.
type RefusalNotice struct {
	Notice

	Refusal    Refusal `json:"refusal"`
	Sender     Sender  `json:"sender,omitempty"`
	EventCount int     `json:"eventCount"`
	// Events are the verdicts on the first few, each with its first problems.
	Events []Verdict `json:"events"`
}

// RemovalNotice is about removals that wait for approval.
type RemovalNotice struct {
	Notice
	Affected

	Profiles []api.Key `json:"profiles"`
	// AwaitsApproval names the first few objects that workers hold back, and says why.
	AwaitsApproval []string `json:"held,omitempty"`
}

// CleanupNotice says what became of objects that were no longer wanted. The counts are over all the clusters.
type CleanupNotice struct {
	Notice
	Affected
	Profiles     []api.Key `json:"profiles"`
	DeletedCount int       `json:"deletedCount"`
	// Deleted has the first few, such as "Deployment web/api".
	Deleted   []string `json:"deleted,omitempty"`
	LeftCount int      `json:"leftCount"`
	// Left has the first few, each with the reason.
	Left []string `json:"left,omitempty"`
}
