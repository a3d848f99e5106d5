package api

// LabelSOPSKey marks a Secret that holds age identities for SOPS, if it is "true". They are in the entries whose names end
// in SOPSKeySuffix.
const (
	LabelSOPSKey  = "tender.dev/sops-key"
	SOPSKeySuffix = ".agekey"
)

// AnnotationMasked marks a Secret that stands in for an encrypted one, where there is no key to read that. A preview takes
// such a Secret, and nothing stores it.
const AnnotationMasked = "tender.dev/masked"

// HoldsSOPSKeys reports whether an object is a Secret with LabelSOPSKey.
func HoldsSOPSKeys(o Object) bool {
	return o.GetLabels()[LabelSOPSKey] == "true" && KeyOf(o).Kind == KindSecret
}

// IsMasked reports whether an object has AnnotationMasked.
func IsMasked(o Object) bool {
	_, masked := o.GetAnnotations()[AnnotationMasked]
	return masked
}
