package resolve

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Review makes the resolvers of a reviewer's plan. Their catalogs have stand-ins for the values of Secrets. Two things are
// taken from the real ones: the credentials for the addresses that they are stored for, and the shape of Helm values.
type Review struct {
	// Masks gives stand-ins for what SOPS has encrypted.
	Masks *Decryption

	stored *catalog.Catalog
	named  namedSources
	// expired returns an error once no more templates are to run.
	expired func() error
	// baseline is the resolver of the stored objects, and shapes has the blob of each Secret that it has read as Helm values.
	baseline *Resolver
	shapes   map[api.Key][]byte
}

// NewReview takes the real catalog, and the sources that its objects ask for.
func NewReview(stored *catalog.Catalog, wanted []Want, expired func() error) *Review {
	return &Review{stored: stored, named: nameSources(stored, wanted), expired: expired, shapes: map[api.Key][]byte{}}
}

// Baseline returns the resolver for the stored objects. Use it before any other.
func (v *Review) Baseline(standIns *catalog.Catalog, pins Pins) *Resolver {
	v.baseline = v.Resolver(standIns, pins)
	return v.baseline
}

// Resolver returns one for objects that the reviewer may have changed.
func (v *Review) Resolver(standIns *catalog.Catalog, pins Pins) *Resolver {
	r := New(standIns, pins)
	r.review, r.Decryption = v, v.Masks
	return r
}

func (v *Review) checkTime() error {
	if v == nil {
		return nil
	}
	return v.expired()
}

// credential returns the real Secret for a stand-in. fetchedForReview decides whether it is sent.
func (v *Review) credential(standIn api.Object) api.Object {
	if v == nil || standIn == nil {
		return standIn
	}
	if entry := v.stored.Get(api.KeyOf(standIn)); entry != nil {
		return entry.Object
	}
	return standIn
}

// unchecked is the error of an entry that only a reviewer's plan cannot resolve.
type unchecked string

func (u unchecked) Error() string { return string(u) }

const shapedBySecret unchecked = "a Secret decides its name, its source or its options"

// whyUnchecked is empty for an entry that comes out, or fails, as it would with the real Secrets.
func (r *resolution) whyUnchecked(err error) unchecked {
	if r.review != nil && r.secrets.shaped {
		return shapedBySecret
	}
	if r.review != nil && errors.Is(err, document.ErrUnmaskable) {
		return unchecked(err.Error())
	}
	why, _ := errors.AsType[unchecked](err)
	return why
}

// uncheckedUnit has a digest of all that it may be made from, so that the plan lists it whenever any of that changes.
func (r *resolution) uncheckedUnit(unit wire.Unit, why unchecked, unnamed bool) wire.Unit {
	unit.Hold = &wire.Hold{State: api.StateProvisioned, Message: string(why), Unnamed: unnamed, Unchecked: true}
	inputs := []api.Digest{digestOf(unit, &r.revision), wire.DigestOf(r.spec), wire.DigestOf(r.revision.Resources), wire.DigestOf(r.view)}
	for _, key := range r.memo.reads {
		if entry := r.stored.Get(key); entry != nil && IsContent(key) {
			inputs = append(inputs, wire.DigestOf(entry.Object))
		}
	}
	unit.Digest = wire.DigestOf(inputs)
	r.memo.Complete = false
	return unit
}

// seenByTemplates hides, in a reviewer's plan, the logins in an object's addresses.
func (r *resolution) seenByTemplates(kind api.Kind, object []byte) []byte {
	if r.review == nil {
		return object
	}
	shown, hidden := redact.Addresses(kind, object)
	r.revision.StandIns = r.revision.StandIns || hidden || kind.Confidential()
	return shown
}

// standInForPatches leaves out the patches of Secrets, for which nothing can stand in.
func (r *resolution) standInForPatches(contents []wire.Content) {
	for i := range contents {
		if r.review != nil && contents[i].Source.Kind == api.KindSecret {
			contents[i].Blob = r.emptyContent()
		}
	}
}

// standInForValues gives a release the keys of the values in its Secrets. That holds only for a Secret that the stored
// objects read as values: in any other, what looks like a key may be half a password.
func (r *resolution) standInForValues(contents []wire.Content) {
	for i := range contents {
		key := contents[i].Source
		if r.review == nil || key.Kind != api.KindSecret {
			continue
		}
		if r.Resolver == r.review.baseline && r.review.shapes[key] == nil {
			r.review.shapes[key] = r.review.shapeOf(catalog.Lookup[*corev1.Secret](r.review.stored, key))
		}
		contents[i].Blob = r.emptyContent()
		if shape := r.review.shapes[key]; shape != nil {
			contents[i].Blob = r.blob(shape)
		}
	}
}

// shapeOf is the content of a Secret of values with a stand-in for each. It lacks the keys that are templates or no YAML.
func (v *Review) shapeOf(secret *corev1.Secret) []byte {
	files := map[string][]byte{}
	if secret == nil {
		return wire.Canonical(files) // Only a rollback or a promotion still has it.
	}
	for name, data := range secret.Data {
		if v.Masks != nil && document.SOPSFormatOf(name, data) != document.NotSOPS {
			masked, _ := v.Masks.File(name, data, Keys{}) // What cannot be masked has no keys to give.
			data = masked.Data
		}
		text, err := document.Text(data)
		if err != nil || annotated(secret).Template && template.Has(text) {
			continue
		}
		documents, _ := document.ReadMaps(name, []byte(text))
		for _, values := range documents {
			files[name] = append(files[name], "\n---\n"...)
			files[name] = append(files[name], wire.Canonical(redact.StandIn(values, api.KeyOf(secret).Path()+"/"+name))...)
		}
	}
	return wire.Canonical(files)
}
