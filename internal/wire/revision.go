package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Revision is a profile with its references resolved and its content pinned by digest. It travels as a blob, which
// all clusters that resolve the profile alike share.
type Revision struct {
	Settings
	// Units are in list order within each feature.
	Units []Unit `json:"units,omitempty"`

	ContinueOnError    bool        `json:"continueOnError,omitempty"`
	ContinueOnConflict bool        `json:"continueOnConflict,omitempty"`
	MaxFailures        int         `json:"maxFailures,omitempty"`
	RepairDrift        bool        `json:"repairDrift,omitempty"`
	Reloader           bool        `json:"reloader,omitempty"`
	PreDeleteChecks    []api.Check `json:"preDeleteChecks,omitempty"`
	PostDeleteChecks   []api.Check `json:"postDeleteChecks,omitempty"`
	// CheckJobs are the Jobs of all four lists of checks.
	CheckJobs []CheckJob `json:"checkJobs,omitempty"`
	// Resources are the blobs of the objects that templates and Lua see, by identifier.
	Resources map[string]api.Digest `json:"resources,omitempty"`
	// Sealed says that a trigger made the profile or something that it reads, which may then hold an event's sealed text.
	Sealed bool `json:"sealed,omitempty"`
	// StandIns says, in a reviewer's plan, that some of the Resources have stand-ins for their values.
	StandIns bool `json:"standIns,omitempty"`
	// Uses lists the stored objects that the revision was made from, or would be if they existed.
	Uses []api.Key `json:"uses,omitempty"`
}

// Settings are the parts of a revision that are an input of each of its units.
type Settings struct {
	Tier             int32                `json:"tier"`
	Tenant           api.Tenant           `json:"tenant,omitzero"`
	Patches          []api.Patch          `json:"patches,omitempty"`
	PatchesFrom      []Content            `json:"patchesFrom,omitempty"`
	DriftExclusions  []api.DriftExclusion `json:"driftExclusions,omitempty"`
	ExtraLabels      map[string]string    `json:"extraLabels,omitempty"`
	ExtraAnnotations map[string]string    `json:"extraAnnotations,omitempty"`
	// RolesOf is set on the profile of a RoleRequest. Its content is roles, which are bound to that tenant.
	RolesOf api.Tenant `json:"rolesOf,omitzero"`
	// DecryptedPatches are the indexes of those Patches that the planner has decrypted.
	DecryptedPatches []int `json:"decryptedPatches,omitempty"`
}

// Unit is the smallest thing with a status of its own. One of Release, Manifests and Checks is set.
type Unit struct {
	ID api.UnitID `json:"id"`
	// Digest covers all the unit's inputs but the cluster's view.
	Digest api.Digest `json:"digest,omitempty"`
	// Templated says that the view is an input too.
	Templated bool `json:"templated,omitempty"`
	// Hold is set while the planner cannot resolve the unit. What the unit has deployed stays as it is.
	Hold *Hold `json:"hold,omitempty"`

	Release   *Release    `json:"release,omitempty"`
	Manifests *Manifests  `json:"manifests,omitempty"`
	Checks    []api.Check `json:"checks,omitempty"`
}

// noKeys is the content of a ConfigMap or Secret that holds nothing.
var noKeys = Sum([]byte("{}"))

// Deploys reports whether the unit is an add-on, and neither a list of checks nor a wish to have nothing.
func (u Unit) Deploys() bool {
	switch {
	case u.Checks != nil:
		return false
	case u.Hold != nil:
		return true
	case u.Release != nil:
		return !u.Release.Uninstall
	}
	return u.Manifests != nil && u.Manifests.Content.Blob != "" && u.Manifests.Content.Blob != noKeys
}

// Unnamed reports whether the unit's ID only stands in for one that cannot be rendered.
func (u Unit) Unnamed() bool { return u.Hold != nil && u.Hold.Unnamed }

// Hold says why a unit cannot be worked on.
type Hold struct {
	// State is Pending while a source is fetched, Provisioned if an optional one cannot be, and else Failed.
	State   api.State `json:"state"`
	Message string    `json:"message"`
	// Withheld is the whole message, if that may quote a Secret.
	Withheld string `json:"withheld,omitempty"`
	// Retried says that the planner tries again by itself.
	Retried bool `json:"retried,omitempty"`
	// Unnamed says that even the unit's name could not be rendered, so it may be any of the profile's earlier units.
	Unnamed bool `json:"unnamed,omitempty"`
	// Unchecked says that only a reviewer's plan cannot resolve the unit.
	Unchecked bool `json:"unchecked,omitempty"`
}

// Release is a Helm unit.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Uninstall bool   `json:"uninstall,omitempty"`
	// Chart is the blob of the chart's archive.
	Chart      api.Digest           `json:"chart,omitempty"`
	Origin     contract.ChartOrigin `json:"origin,omitzero"`
	Values     string               `json:"values,omitempty"`
	ValuesFrom []Content            `json:"valuesFrom,omitempty"`
	Options    api.HelmOptions      `json:"options,omitzero"`
	// DecoyValues is set if the planner has decrypted Values. It has decoys in place of what was encrypted.
	DecoyValues string `json:"decoyValues,omitempty"`
}

// Manifests is an entry of policyRefs or kustomizationRefs.
type Manifests struct {
	// Content has no blob if the reference is optional and missing.
	Content               Content        `json:"content"`
	Path                  string         `json:"path,omitempty"`
	Tier                  int32          `json:"tier"`
	Force                 bool           `json:"force,omitempty"`
	SkipNamespaceCreation bool           `json:"skipNamespaceCreation,omitempty"`
	Subresources          []string       `json:"subresources,omitempty"`
	Kustomization         *Kustomization `json:"kustomization,omitempty"`
}

// Kustomization says how to build a tree.
type Kustomization struct {
	Components      []string          `json:"components,omitempty"`
	TargetNamespace string            `json:"targetNamespace,omitempty"`
	Values          map[string]string `json:"values,omitempty"`
	ValuesFrom      []Content         `json:"valuesFrom,omitempty"`
}

// Content is the files of one source.
type Content struct {
	// Source is the object that they came from. For a remoteURL its kind is KindURL and its name the address.
	Source api.Key `json:"source"`
	// Blob is a tar archive if Tree is set, and else a JSON map of keys to bytes.
	Blob     api.Digest `json:"blob,omitempty"`
	Tree     bool       `json:"tree,omitempty"`
	Template bool       `json:"template,omitempty"`
	Lua      bool       `json:"lua,omitempty"`
	// Decoy is set if the planner has decrypted some of the files. Blob then has only those that the unit reads, and
	// Decoy has the same with decoys in place of what was encrypted.
	Decoy api.Digest `json:"decoy,omitempty"`
}

// KindURL stands for the kind of a remoteURL.
const KindURL api.Kind = "URL"

// Names of the units that stand for a feature's checks.
const (
	PreDeployChecks  = "preDeployChecks"
	ValidateHealths  = "validateHealths"
	PreDeleteChecks  = "preDeleteChecks"
	PostDeleteChecks = "postDeleteChecks"
)

// ChecksOf returns the checks that belong to one feature.
func ChecksOf(all []api.Check, feature api.Feature) (checks []api.Check) {
	for _, check := range all {
		if check.FeatureID == feature {
			checks = append(checks, check)
		}
	}
	return checks
}
