package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// KindClusterPromotion is the kind of a ClusterPromotion.
const KindClusterPromotion Kind = "ClusterPromotion"

// The marks of the profiles that a promotion generates. They are Sveltos's.
const (
	LabelPromotion             = "config.projectsveltos.io/promotionname"
	LabelPromotionVerification = "config.projectsveltos.io/promotion-verification"
	AnnotationStage            = "config.projectsveltos.io/stagename"
)

// AnnotationPromotionRevision says on a generated profile which revision it deploys or verifies.
const AnnotationPromotionRevision = "tender.dev/promotion-revision"

// ClusterPromotion hands one profile to groups of clusters, one group after another.
type ClusterPromotion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterPromotionSpec   `json:"spec"`
	Status ClusterPromotionStatus `json:"status,omitzero"`
}

// ClusterPromotionSpec says what is promoted, and through which stages.
type ClusterPromotionSpec struct {
	// ProfileSpec names no clusters.
	ProfileSpec ProfileSpec `json:"profileSpec"`
	Stages      []Stage     `json:"stages"`
	OnFailure   OnFailure   `json:"onFailure,omitempty"`
	// PreserveClusterProfilesOnDelete leaves the stages' profiles when the promotion is deleted.
	PreserveClusterProfilesOnDelete bool `json:"preserveClusterProfilesOnDelete,omitempty"`
}

// OnFailure says what follows when a stage fails.
type OnFailure string

// The default is OnFailureHalt.
const (
	OnFailureHalt     OnFailure = "Halt"
	OnFailureRollback OnFailure = "Rollback"
)

// Stage is a group of clusters. A cluster that several stages select belongs to the first.
type Stage struct {
	Name            string                `json:"name"`
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Trigger guards the way out of this stage.
	Trigger *StageTrigger `json:"trigger,omitempty"`
	// MaxFailures is how many of its clusters may fail or be unreachable. A percentage is rounded down.
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// Timeout fails a stage that takes longer to become ready, or to pass its checks.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// StageTrigger has exactly one of its fields.
type StageTrigger struct {
	Auto   *AutoTrigger   `json:"auto,omitempty"`
	Manual *ManualTrigger `json:"manual,omitempty"`
}

// Soak is what a stage must pass once it is ready, under either trigger.
type Soak struct {
	Delay *metav1.Duration `json:"delay,omitempty"`
	// PreHealthCheckDeployment is deployed after the delay, and removed when the stage is left.
	PreHealthCheckDeployment []PolicyRef `json:"preHealthCheckDeployment,omitempty"`
	PostDelayHealthChecks    []Check     `json:"postDelayHealthChecks,omitempty"`
}

// AutoTrigger lets a run go on by itself.
type AutoTrigger struct {
	Soak            `json:",inline"`
	PromotionWindow *PromotionWindow `json:"promotionWindow,omitempty"`
}

// PromotionWindow is open from each From until the next To. Both are cron expressions.
type PromotionWindow struct {
	From string `json:"from"`
	To   string `json:"to"`
	// TimeZone is a name such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// ManualTrigger has a run wait for an approval.
type ManualTrigger struct {
	Soak `json:",inline"`
	// Approved opens the gate for one revision, when it turns true.
	Approved *bool `json:"approved,omitempty"`
	// AutomaticReset is true by default. Whatever it says, an approval counts once.
	AutomaticReset *bool `json:"automaticReset,omitempty"`
}

// Soak is zero for a stage with no trigger.
func (s *Stage) Soak() Soak {
	switch {
	case s.Trigger == nil:
	case s.Trigger.Auto != nil:
		return s.Trigger.Auto.Soak
	case s.Trigger.Manual != nil:
		return s.Trigger.Manual.Soak
	}
	return Soak{}
}

// StageProfile is the key of a stage's profile.
func StageProfile(promotion, stage string) Key {
	return Key{Kind: KindClusterProfile, Name: promotion + "-" + stage}
}

// VerificationProfile is the key of the profile that runs a stage's checks.
func VerificationProfile(promotion, stage string) Key {
	return Key{Kind: KindClusterProfile, Name: "preverification-" + promotion + "-" + stage}
}

// ClusterPromotionStatus has Sveltos's fields, and says which revision is where.
type ClusterPromotionStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// CurrentStageName is the stage that was entered last, at LastPromotionTime.
	CurrentStageName  string       `json:"currentStageName,omitempty"`
	LastPromotionTime *metav1.Time `json:"lastPromotionTime,omitempty"`
	Phase             RunPhase     `json:"phase,omitempty"`
	// Revision is that of the latest run.
	Revision RevisionNumber `json:"revision,omitempty"`
	// Message says what the run waits for, or how it has ended.
	Message    string             `json:"message,omitempty"`
	Stages     []StageStatus      `json:"stages,omitempty"`
	Warnings   []string           `json:"warnings,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StageStatus is one stage of a promotion.
type StageStatus struct {
	Name string    `json:"name"`
	Step StageStep `json:"step,omitempty"`
	// Revision is what its clusters get, and GoodRevision the last that it has passed.
	Revision     RevisionNumber `json:"revision,omitempty"`
	GoodRevision RevisionNumber `json:"goodRevision,omitempty"`
	Clusters     Counts         `json:"clusters"`

	LastUpdateReconciledTime  *metav1.Time `json:"lastUpdateReconciledTime,omitempty"`
	LastStatusCheckTime       *metav1.Time `json:"lastStatusCheckTime,omitempty"`
	LastSuccessfulAppliedTime *metav1.Time `json:"lastSuccessfulAppliedTime,omitempty"`
	FailureMessage            string       `json:"failureMessage,omitempty"`
	CurrentStatusDescription  string       `json:"currentStatusDescription,omitempty"`
}
