package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const defaultTier = 100

var errLocalInPullMode = redact.Errorf("deploymentType Local does not work for a cluster in pull mode, whose agent has no way to the management cluster")

// listNames gives the list of a profile that has each feature's entries.
var listNames = map[api.Feature]string{api.FeatureHelm: "helmCharts", api.FeatureResources: "policyRefs", api.FeatureKustomize: "kustomizationRefs"}

// resolution is the making of one result.
type resolution struct {
	*Resolver
	profile api.Key
	spec    *api.ProfileSpec
	cluster *api.Cluster
	// share is that of the profile's owner.
	share tenancy.Share
	// bridged says that the profile comes from a management cluster.
	bridged  bool
	rollback *wire.Rollback
	// staged and pinning are nil for a profile that has nothing to do with a promotion.
	staged  *wire.Staged
	pinning *pinning

	memo      *memo
	revision  wire.Revision
	view      map[string]any
	resources map[string]map[string]any
	secrets   secrets
	// shared is a fault that holds every unit, and sharedTemplates says that every unit is rendered.
	shared          error
	sharedTemplates bool
	taken           map[api.UnitID]int
}

func newResolution(r *Resolver, profile api.Key, spec *api.ProfileSpec, cluster *api.Cluster) *resolution {
	entry := r.stored.Get(profile)
	made := &resolution{
		Resolver: r, profile: profile, spec: spec, cluster: cluster, bridged: isBridged(entry), taken: map[api.UnitID]int{},
		rollback: entry.Rollback, staged: entry.Staged, pinning: pinningOf(r.stored, entry),
		memo: &memo{Result: Result{Complete: true}, scope: scope{profile: profile}, reads: []api.Key{profile}, users: map[*Usage]int{}},
	}
	made.share = r.shareOf(api.TenantOf(entry.Object))
	if !made.share.Tenant.IsZero() {
		made.memo.reads = append(made.memo.reads, anyRoleRequest)
	}
	made.memo.promoted = entry.Staged != nil || profile.Kind == api.KindClusterPromotion
	return made
}

func (r *resolution) run() *memo {
	spec := r.spec
	r.revision = wire.Revision{
		Settings: wire.Settings{
			Tenant: r.share.Tenant, Tier: ptr.Deref(spec.Tier, defaultTier), Patches: spec.Patches, DriftExclusions: spec.DriftExclusions,
			ExtraLabels: spec.ExtraLabels, ExtraAnnotations: spec.ExtraAnnotations,
		},
		ContinueOnError: spec.ContinueOnError, ContinueOnConflict: spec.ContinueOnConflict, MaxFailures: int(spec.MaxConsecutiveFailures),
		RepairDrift: spec.SyncMode == api.SyncDriftDetection, Reloader: spec.Reloader,
		PreDeleteChecks: spec.PreDeleteChecks, PostDeleteChecks: spec.PostDeleteChecks,
		Sealed: r.stored.Get(r.profile).Generated != nil,
	}
	if roles := r.stored.Get(r.profile).Roles; roles != nil {
		r.revision.RolesOf = roles.Tenant
	}
	errResources := r.templateResources()
	var errPatches error
	r.revision.PatchesFrom, errPatches = r.valuesFrom(spec.PatchesFrom)
	r.standInForPatches(r.revision.PatchesFrom)
	r.shared = cmp.Or(errResources, errPatches, r.decryptPatches())
	r.sharedTemplates = anyTemplate(r.revision.PatchesFrom) || slices.ContainsFunc(r.revision.Patches, func(p api.Patch) bool { return template.Has(p.Patch) })

	r.addFeature(api.FeatureHelm, len(spec.HelmCharts), r.release)
	r.addFeature(api.FeatureResources, len(spec.PolicyRefs), r.policy)
	r.addFeature(api.FeatureKustomize, len(spec.KustomizationRefs), r.kustomization)
	if r.staged != nil && r.staged.Verifies && len(spec.PolicyRefs) == 0 {
		// These checks are of what the stage's own profile has deployed.
		r.addChecks(api.UnitID{Feature: api.FeatureResources, Name: wire.ValidateHealths}, spec.ValidateHealths, nil)
	}
	r.pinDeleteChecks(wire.PreDeleteChecks, spec.PreDeleteChecks)
	r.pinDeleteChecks(wire.PostDeleteChecks, spec.PostDeleteChecks)

	slices.SortFunc(r.revision.Uses, api.Key.Compare)
	r.revision.Uses = slices.Compact(r.revision.Uses)
	r.pinFirstReads()
	r.memo.Revision = r.blob(wire.Canonical(r.revision))
	return r.memo
}

// addFeature adds the units of one list between its checks. The entry function leaves the name empty if it has none.
func (r *resolution) addFeature(feature api.Feature, entries int, entry func(int) (wire.Unit, error)) {
	if entries == 0 {
		return
	}
	units := make([]wire.Unit, entries)
	for i := range units {
		r.beginEntry()
		unit, err := entry(i)
		if err == nil {
			err = r.decryptUnit(&unit)
		}
		unit.ID.Feature = feature
		if unit.ID.Name != "" {
			unit.ID = unit.ID.For(r.targetOf(feature, i))
		}
		// A promotion's own result goes to no cluster, and must not wait for one.
		if r.targetOf(feature, i) == api.DeploymentLocal && r.profile.Kind != api.KindClusterPromotion {
			r.memo.scope.mode = modeOf(r.cluster)
			if r.cluster.Spec.PullMode {
				// The agent is not given what is meant for the management cluster.
				unit, err = wire.Unit{ID: unit.ID}, errLocalInPullMode
			}
		}
		units[i] = r.finishUnit(unit, i, cmp.Or(r.shared, err))
	}
	// As in Sveltos, what goes to the management cluster comes first.
	slices.SortStableFunc(units, func(a, b wire.Unit) int { return cmp.Compare(a.ID.DeploymentType(), b.ID.DeploymentType()) })
	r.memo.Local = r.memo.Local || units[0].ID.DeploymentType() == api.DeploymentLocal
	r.addChecks(api.UnitID{Feature: feature, Name: wire.PreDeployChecks}, r.spec.PreDeployChecks, units)
	r.revision.Units = append(r.revision.Units, units...)
	r.addChecks(api.UnitID{Feature: feature, Name: wire.ValidateHealths}, r.spec.ValidateHealths, units)
}

// targetOf says on which cluster an entry of one of the profile's lists is deployed.
func (r *resolution) targetOf(feature api.Feature, index int) api.DeploymentType {
	var target api.DeploymentType
	switch feature {
	case api.FeatureResources:
		target = r.spec.PolicyRefs[index].DeploymentType
	case api.FeatureKustomize:
		target = r.spec.KustomizationRefs[index].DeploymentType
	default:
	}
	return cmp.Or(target, api.DeploymentRemote)
}

// finishUnit gives a unit a name of its own, and either its digest or its hold.
func (r *resolution) finishUnit(unit wire.Unit, index int, err error) wire.Unit {
	unnamed := unit.ID.Name == ""
	if unnamed {
		unit.ID.Name = fmt.Sprintf("%s[%d]", listNames[unit.ID.Feature], index)
	}
	r.taken[unit.ID]++
	if n := r.taken[unit.ID]; n > 1 {
		if unit.Release != nil {
			unit.Release = nil
			err = fmt.Errorf("the release %s is listed twice", unit.ID.Name)
		}
		unit.ID.Name = fmt.Sprintf("%s#%d", unit.ID.Name, n)
	}
	if why := r.whyUnchecked(err); why != "" {
		return r.uncheckedUnit(unit, why, unnamed)
	}
	if err != nil {
		unit.Hold = &wire.Hold{State: api.StateFailed, Unnamed: unnamed}
		unit.Hold.Message, unit.Hold.Withheld = r.secrets.hold(err)
		if waiting := new(unfetched); errors.As(err, &waiting) {
			unit.Hold.State, unit.Hold.Retried = waiting.state, true
		}
		r.memo.Complete = false
		return unit
	}
	unit.Templated = unit.Templated || r.sharedTemplates || r.hasSecretPath(unit.Manifests)
	r.memo.Templated = r.memo.Templated || unit.Templated
	unit.Digest = digestOf(unit, &r.revision)
	return unit
}

func digestOf(unit wire.Unit, revision *wire.Revision) api.Digest {
	inputs := struct {
		Unit      wire.Unit             `json:"unit"`
		Settings  wire.Settings         `json:"settings"`
		Resources map[string]api.Digest `json:"resources,omitempty"`
	}{Unit: unit, Settings: revision.Settings}
	if unit.Templated {
		inputs.Resources = revision.Resources
	}
	if unit.Release != nil {
		release := *unit.Release
		release.Origin, inputs.Unit.Release = contract.ChartOrigin{}, &release
	}
	return wire.DigestOf(inputs)
}

func anyTemplate(contents []wire.Content) bool {
	return slices.ContainsFunc(contents, func(c wire.Content) bool { return c.Template })
}
