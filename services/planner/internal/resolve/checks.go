package resolve

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// addChecks makes a unit of a feature's checks, which is due again whenever one of the guarded units is, or a Job is edited.
func (r *resolution) addChecks(id api.UnitID, all []api.Check, guarded []wire.Unit) {
	unit := wire.Unit{ID: id, Checks: wire.ChecksOf(all, id.Feature)}
	if len(unit.Checks) == 0 {
		return
	}
	jobs, err := r.pinJobs(unit.Checks)
	if err != nil {
		r.addHeldChecks(unit, err)
		return
	}
	digests := []api.Digest{wire.DigestOf(unit)}
	for _, each := range guarded {
		digests = append(digests, each.Digest)
		unit.Templated = unit.Templated || each.Templated
	}
	unit.Digest = wire.DigestOf(append(digests, jobs...))
	r.revision.Units = append(r.revision.Units, unit)
}

// pinDeleteChecks pins their Jobs now, since a profile leaves with the revision that it had. A list has a unit before then
// only if a Job cannot be read, so that the user hears of it while an edit still helps.
func (r *resolution) pinDeleteChecks(name string, all []api.Check) {
	for _, feature := range []api.Feature{api.FeatureHelm, api.FeatureResources, api.FeatureKustomize} {
		checks := wire.ChecksOf(all, feature)
		_, err := r.pinJobs(checks)
		if err != nil && slices.ContainsFunc(r.revision.Units, func(u wire.Unit) bool { return u.ID.Feature == feature }) {
			r.addHeldChecks(wire.Unit{ID: api.UnitID{Feature: feature, Name: name}, Checks: checks}, err)
		}
	}
}

func (r *resolution) addHeldChecks(unit wire.Unit, err error) {
	r.secrets.shaped = false
	r.revision.Units = append(r.revision.Units, r.finishUnit(unit, 0, err))
}

// pinJobs goes on after a failure, so that the bridge hears of all the references at once.
func (r *resolution) pinJobs(checks []api.Check) (blobs []api.Digest, failure error) {
	for _, check := range checks {
		if check.JobCheck == nil {
			continue
		}
		blob, err := r.pinJob(check.JobCheck.JobRef)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("check %q: %w", check.Name, err))
		}
		blobs = append(blobs, blob)
	}
	return blobs, failure
}

// pinJob takes a Secret of any type, as Sveltos does. One that holds nothing but a Job can be meant for nothing else.
func (r *resolution) pinJob(ref api.JobRef) (api.Digest, error) {
	if pinned := r.revision.CheckJob(ref); pinned != nil {
		return pinned.Blob, nil
	}
	key, err := r.locate(ref.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return "", err
	}
	object, err := r.get(key)
	if object == nil || err != nil {
		return "", cmp.Or(err, r.missing(key))
	}
	if r.review != nil && key.Kind == api.KindSecret {
		return "", unchecked(fmt.Sprintf("the Job of a check is in %s", key))
	}
	job, err := document.ReadJob(textOf(object))
	switch {
	case err != nil && key.Kind == api.KindSecret:
		return "", fmt.Errorf("%s: %s", key, redact.Public(err))
	case err != nil:
		return "", fmt.Errorf("%s: %w", key, err)
	}
	pinned := wire.CheckJob{Ref: ref, Source: key, Blob: r.blob(wire.Canonical(job))}
	r.revision.CheckJobs = append(r.revision.CheckJobs, pinned)
	return pinned.Blob, nil
}
