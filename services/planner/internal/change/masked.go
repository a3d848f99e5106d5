package change

import "github.com/tenderfleet/tender/pkg/api"

// passesOverMask reports whether an object with api.AnnotationMasked stays out of the change. Only a preview takes one in,
// and only for a new Secret: of a stored one it cannot say what would change.
func (d *Draft) passesOverMask(key api.Key) bool {
	if !d.Preview || key.Kind != api.KindSecret {
		d.Refuse(key, "metadata.annotations", "has %s, so it only stands in for an encrypted Secret; apply the encrypted file, with its key", api.AnnotationMasked)
		return true
	}
	return d.stored.Get(key) != nil
}
