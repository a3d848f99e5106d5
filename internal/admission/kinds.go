package admission

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// checkContent checks all but the metadata, and fills in the defaults that are stored. Each kind that users apply needs a case.
func checkContent(c *fields.Checker, object api.Object, bridged bool) {
	rules := profileRules{kind: api.KeyOf(object).Kind, bridged: bridged}
	switch object := object.(type) {
	case *api.Profile:
		rules.checkProfile(c, &object.Spec)
	case *api.EventTrigger:
		rules.checkTrigger(c, &object.Spec)
	case *api.ClusterPromotion:
		rules.checkPromotion(c, object)
	case *api.EventSource:
		checkEventSource(c, &object.Spec)
	case *api.Classifier:
		checkClassifier(c, &object.Spec)
	case *api.ManagementClassifier:
		checkManagementClassifier(c, &object.Spec)
	case *api.HealthCheck:
		checkHealthCheck(c, &object.Spec)
	case *api.ClusterHealthCheck:
		checkClusterHealthCheck(c, &object.Spec)
	case *api.Cluster:
		checkCluster(c, &object.Spec)
	case *api.Set:
		rules.checkSet(c, &object.Spec)
	case *api.ClusterGroup:
		c.Selector(field.NewPath("spec", "selector"), object.Spec.Selector)
	case *api.RoleRequest:
		checkRoleRequest(c, object)
	case *api.Token:
		checkToken(c, object.Name, &object.Spec)
	case *api.IdentityProvider:
		checkIdentityProvider(c, object.Name, &object.Spec)
	case *api.WebhookSink:
		checkSink(c, &object.Spec)
	case *api.FleetSync:
		checkFleetSync(c, &object.Spec)
	case *api.GitRepository:
		checkGit(c, &object.Spec)
	case *api.OCIRepository:
		checkOCI(c, &object.Spec)
	case *corev1.ConfigMap:
		checkConfigMap(c, object)
	case *corev1.Secret:
		checkSecret(c, object)
	case *corev1.Namespace:
		object.Spec.Finalizers = nil
	default:
		c.Refuse(nil, "admission has no check for this kind")
	}
}

// appliedKinds are those that users may apply.
func appliedKinds() []api.Kind {
	return api.KindsWhere(func(row api.KindInfo) bool { return row.Author == api.ByUsers })
}

// unsupportedKinds are real kinds of Sveltos and Flux, which must not be taken for misspellings.
func unsupportedKinds() []api.Kind {
	return []api.Kind{
		"AccessRequest", "DebuggingConfiguration",
		"Techsupport", "Snapshot", "SveltosLicense", "HelmRepository", "HelmChart",
	}
}

// misspeltKind returns the kind that an unknown word is close to, or "".
func misspeltKind(word api.Kind) api.Kind {
	if word.APIVersion() != "" || slices.Contains(unsupportedKinds(), word) {
		return ""
	}
	return wording.Nearest(word, appliedKinds())
}

// refuseKind says why a kind cannot be applied.
func refuseKind(c *fields.Checker, kind api.Kind, content map[string]any) {
	at := field.NewPath("kind")
	author := kind.Info().Author
	misspeltField := wording.Nearest("kind", slices.Sorted(maps.Keys(content)))
	switch {
	case kind == "" && misspeltField != "" && misspeltField != "kind":
		c.Refuse(at, "is required; is %q a misspelling of it?", misspeltField)
	case kind == "":
		c.Refuse(at, "is required")
	case author == api.ByTriggers:
		c.Refuse(at, "Tender makes this kind from events, so it can be deleted but not applied")
	case author == api.BySignIn:
		c.Refuse(at, "Tender makes this kind when somebody signs in, so it can be deleted but not applied")
	case author == api.ByBridge && kind != api.KindResource:
		c.Unsupported(at, string(kind)+", unless the bridge finds it in a management cluster")
	case author == api.ByTender:
		c.Refuse(at, "Tender reports this kind, so it cannot be applied or deleted")
	case slices.Contains(unsupportedKinds(), kind):
		c.Unsupported(at, string(kind))
	case misspeltKind(kind) != "":
		c.Refuse(at, "unknown kind; did you mean %q?", misspeltKind(kind))
	default:
		c.Refuse(at, "Tender does not store this kind; to deploy it, put it in a ConfigMap and name that in a profile's policyRefs")
	}
}

// unsupportedFields lists the fields that Sveltos or Flux has in a struct and Tender lacks, with what each one asks for.
func unsupportedFields(structure reflect.Type) map[string]string {
	switch structure {
	case reflect.TypeFor[api.ClusterSpec]():
		return map[string]string{
			"workloadIdentity": "workload identity; use a kubeconfig that runs the cloud's credential plugin, and allow that with --allow-exec",
		}
	case reflect.TypeFor[api.GitRepositorySpec]():
		fields := unsupportedSourceFields()
		fields["include"] = "including other repositories"
		fields["accessFrom"] = "access lists across namespaces"
		return fields
	case reflect.TypeFor[api.OCIRepositorySpec]():
		return unsupportedSourceFields()
	}
	return nil
}

func unsupportedSourceFields() map[string]string {
	return map[string]string{"serviceAccountName": "credentials from a ServiceAccount; " + otherCredentials}
}
