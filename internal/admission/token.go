package admission

import (
	"encoding/hex"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
)

const mostEventsPerSecond = 1_000_000

// reservedSenders are the authors that the history shows for changes that no token made.
var reservedSenders = []string{"admin", "root", "tender", "bridge", "planner", "deployer", "trigger", "listener"}

func checkToken(c *fields.Checker, name string, spec *api.TokenSpec) {
	atName, at := field.NewPath("metadata", "name"), field.NewPath("spec")
	switch {
	case slices.Contains(reservedSenders, name):
		c.Refuse(atName, "%q stands for a part of Tender in the history; choose another", name)
	case signin.IsSessionName(name):
		c.Refuse(atName, "has the form of a session's name; choose another")
	case len(validation.IsDNS1123Subdomain(name)) == 0 && len(validation.IsDNS1123Label(name)) > 0:
		c.Refuse(atName, "a token's name has at most 63 characters, and no dot")
	}
	// The value is never quoted: it may be the secret itself, pasted by mistake.
	if sum, err := hex.DecodeString(spec.SHA256); err != nil || len(sum) != 32 {
		c.Refuse(at.Child("sha256"), "must be the SHA-256 sum of the token's text, as 64 hexadecimal digits")
	}
	spec.SHA256 = strings.ToLower(spec.SHA256)
	if spec.IsSession() {
		c.Refuse(at.Child("signIn"), "is only for a Session, which Tender makes when somebody signs in")
	}
	checkRights(c, at, spec)
}

// checkRights checks what a token, or a rule of an identity provider, allows.
func checkRights(c *fields.Checker, at *field.Path, spec *api.TokenSpec) {
	c.Required(at.Child("role"), string(spec.Role))
	fields.OneOf(c, at.Child("role"), spec.Role, api.RoleAdmin, api.RoleViewer, api.RoleReviewer, api.RolePublisher, api.RoleTenant)
	if spec.Role == api.RoleTenant {
		checkTenantField(c, at.Child("tenant"), spec.Tenant)
	} else if !spec.Tenant.IsZero() {
		c.Refuse(at.Child("tenant"), "is only for the role tenant")
	}
	switch {
	case spec.EventsPerSecond < 0 || spec.EventsPerSecond > mostEventsPerSecond:
		c.Refuse(at.Child("eventsPerSecond"), "must be from 1 to %d", mostEventsPerSecond)
	case spec.EventsPerSecond != 0 && spec.Role.OnlyReads():
		c.Refuse(at.Child("eventsPerSecond"), "means nothing for a %s, which sends no events", spec.Role)
	}
	if spec.Objects != nil && spec.Role != api.RolePublisher {
		c.Refuse(at.Child("objects"), "is only for a publisher")
	} else if spec.Objects != nil {
		if len(spec.Objects.Kinds)+len(spec.ClusterLabels) == 0 {
			c.Refuse(at.Child("objects", "kinds"), "is required, unless the token is granted labels")
		}
		checkGrant(c, at.Child("objects"), spec.Objects)
	}
	if len(spec.ClusterLabels) > 0 && spec.Role != api.RolePublisher {
		c.Refuse(at.Child("clusterLabels"), "is only for a publisher")
	}
	for i, key := range spec.ClusterLabels {
		c.LabelKey(at.Child("clusterLabels").Index(i), key)
	}
}

func checkGrant(c *fields.Checker, at *field.Path, grant *api.ObjectGrant) {
	if len(grant.Kinds) == 0 {
		grant.Kinds = []api.Kind{} // The contract has a list here, and no null.
	}
	grantable := slices.DeleteFunc(appliedKinds(), func(kind api.Kind) bool { return !kind.Grantable() })
	for i, kind := range grant.Kinds {
		at := at.Child("kinds").Index(i)
		switch {
		case kind == api.KindToken:
			c.Refuse(at, "Token cannot be granted: whoever stores a token can make an admin")
		case kind == api.KindIdentityProvider:
			c.Refuse(at, "IdentityProvider cannot be granted: whoever stores one can sign in as an admin")
		case kind == api.KindFleetSync:
			c.Refuse(at, "FleetSync cannot be granted: whoever stores one can have a repository store anything")
		case slices.Contains(grantable, kind) && kind.Namespaced() && len(grant.Namespaces) == 0:
			c.Refuse(at, "a %s lives in a namespace, and the grant names none", kind)
		default:
			c.Required(at, string(kind))
			fields.OneOf(c, at, kind, grantable...)
		}
	}
	for i, namespace := range grant.Namespaces {
		c.Required(at.Child("namespaces").Index(i), namespace)
		c.Namespace(at.Child("namespaces").Index(i), namespace)
	}
}
