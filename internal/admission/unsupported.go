package admission

import (
	"reflect"

	"github.com/tenderfleet/tender/pkg/api"
)

// unsupportedFields lists the fields that Sveltos or Flux has in a struct and Tender lacks, with what each one asks for.
func unsupportedFields(structure reflect.Type) map[string]string {
	switch structure {
	case reflect.TypeFor[api.ProfileSpec]():
		return map[string]string{"setRefs": "choosing clusters through a ClusterSet or Set"}
	case reflect.TypeFor[api.EventSourceSpec]():
		return map[string]string{
			"resourceSelectors":   "resourceSelectors, which make events of Kubernetes resources; use messagingMatchCriteria",
			"aggregatedSelection": "aggregatedSelection, which narrows resourceSelectors",
		}
	case reflect.TypeFor[api.EventTriggerSpec]():
		return map[string]string{"clusterSetRefs": "choosing source clusters through a ClusterSet"}
	case reflect.TypeFor[api.HelmChart]():
		return map[string]string{
			"signatureVerification":  "checking a chart's signature",
			"provenanceVerification": "checking a chart's provenance",
		}
	case reflect.TypeFor[api.Check]():
		return map[string]string{"jobCheck": "running a Job as a check"}
	case reflect.TypeFor[api.ClusterSpec]():
		return map[string]string{
			"pullMode":         "pull mode",
			"workloadIdentity": "workload identity",
			"readinessChecks":  "readiness checks of a cluster",
			"livenessChecks":   "liveness checks of a cluster",
		}
	case reflect.TypeFor[api.GitRepositorySpec]():
		fields := unsupportedSourceFields()
		fields["include"] = "including other repositories"
		fields["recurseSubmodules"] = "Git submodules"
		fields["sparseCheckout"] = "sparse checkout"
		fields["accessFrom"] = "access lists across namespaces"
		return fields
	case reflect.TypeFor[api.OCIRepositorySpec]():
		return unsupportedSourceFields()
	}
	return nil
}

func unsupportedSourceFields() map[string]string {
	return map[string]string{
		"verify":             "checking a source's signature",
		"proxySecretRef":     "a proxy for one source (HTTPS_PROXY applies to all)",
		"serviceAccountName": "credentials from a ServiceAccount",
	}
}
