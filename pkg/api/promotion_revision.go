package api

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindPromotionRevision is the kind of a PromotionRevision.
const KindPromotionRevision Kind = "PromotionRevision"

// PromotionRevision is what a run hands from stage to stage. The store keeps its pinned content beside it.
type PromotionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec PromotionRevisionSpec `json:"spec"`
}

// PromotionRevisionSpec never changes.
type PromotionRevisionSpec struct {
	Promotion   string         `json:"promotion"`
	Number      RevisionNumber `json:"number"`
	ProfileSpec ProfileSpec    `json:"profileSpec"`
	// Fingerprint is the same for revisions that deploy the same.
	Fingerprint Digest `json:"fingerprint,omitempty"`
	// RolledBack has the earlier revisions that are not to be tried again, from the oldest.
	RolledBack []RevisionFingerprint `json:"rolledBack,omitempty"`
}

// RevisionFingerprint is what is remembered of a revision that was rolled back.
type RevisionFingerprint struct {
	Number      RevisionNumber `json:"number"`
	Fingerprint Digest         `json:"fingerprint"`
}

// RevisionKey is the key of one of a promotion's revisions.
func RevisionKey(promotion string, number RevisionNumber) Key {
	return Key{Kind: KindPromotionRevision, Name: promotion + "." + strconv.Itoa(int(number))}
}
