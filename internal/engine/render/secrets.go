package render

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Secrets is the part that Secrets play in the renderings of one piece of work.
type Secrets struct {
	// Decoys asks for a rendering whose result and error do not depend on the Secrets' values.
	Decoys bool
	// Review asks for a rendering that reads nothing from the cluster but what it serves. Missed is set once a chart has
	// wanted more, by a lookup or by reusing values.
	Review, Missed bool
	// Read says that a Secret is among the unit's inputs, and Deployed that one was among those of what the cluster has.
	Read, Deployed bool
	// Made is set once a Secret is among the rendered objects.
	Made bool
}

// MayBeQuoted reports whether a third party's text about the unit may quote a Secret that it has read.
func (s *Secrets) MayBeQuoted() bool { return s.Read || s.Deployed }

// errNoDecoy stands for the error of a rendering with decoys that has failed on what it took from a real Secret.
var errNoDecoy = errors.New("no decoy can stand in for the Secret")

// ReadsSecret reports whether a Secret, or something decrypted, is among a unit's inputs. It says yes if it cannot find out.
func (s *Store) ReadsSecret(ctx context.Context, revision *wire.Revision, unit *wire.Unit) bool {
	if revision.Decrypted(unit) || slices.ContainsFunc(slices.Concat(revision.PatchesFrom, unit.Contents()), isSecret) {
		return true
	}
	return (unit.Templated || hasPath(unit) || hasLabels(unit)) && s.offersSecret(ctx, revision)
}

// offersSecret reports whether the profile's templates see a Secret.
func (s *Store) offersSecret(ctx context.Context, revision *wire.Revision) bool {
	for _, digest := range revision.Resources {
		resource, err := s.objects.Get(ctx, digest)
		if err != nil || apply.IsSecret(&kube.Object{Object: resource}) {
			return true
		}
	}
	return false
}

func isSecret(c wire.Content) bool { return c.Source.Kind == api.KindSecret }

// hasPath and hasLabels report whether the unit has such a field, which the planner may have rendered from a Secret.
func hasPath(unit *wire.Unit) bool {
	m := unit.Manifests
	return m != nil && (m.Path != "" || m.Kustomization != nil && len(m.Kustomization.Components) > 0)
}

func hasLabels(unit *wire.Unit) bool {
	return unit.Release != nil && len(unit.Release.Options.Labels) > 0
}

// seen is an object of templateResourceRefs as this rendering's templates get it.
func (r *Rendering) seen(resource map[string]any) map[string]any {
	if !r.secrets.Decoys || !apply.IsSecret(&kube.Object{Object: resource}) {
		return resource
	}
	decoy := runtime.DeepCopyJSON(resource)
	redact.PlantDecoys(decoy)
	return decoy
}

// usesDecoysFor reports whether decoys take the place of a source's values.
func (r *Rendering) usesDecoysFor(c wire.Content) bool { return r.secrets.Decoys && isSecret(c) }

// blobOf is the blob that this rendering reads of some content.
func (r *Rendering) blobOf(c wire.Content) api.Digest {
	if r.secrets.Decoys && c.Decrypted() {
		return c.Decoy
	}
	return c.Blob
}
