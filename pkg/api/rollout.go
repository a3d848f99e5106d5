package api

import "strconv"

// AnnotationRolloutOrder gives a cluster its place in every rollout under maxUpdate. Lower numbers go first.
const AnnotationRolloutOrder = "tender.dev/rollout-order"

// RolloutOrder reads the annotation. A cluster without it has 0, and so has one whose value is not a whole number.
func RolloutOrder(annotations map[string]string) (order int32, valid bool) {
	text, has := annotations[AnnotationRolloutOrder]
	if !has {
		return 0, true
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, false
	}
	return int32(number), true
}
