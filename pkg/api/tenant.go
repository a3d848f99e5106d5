package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The labels that have an object act for a tenant.
const (
	LabelTenantName      = "projectsveltos.io/serviceaccount-name"
	LabelTenantNamespace = "projectsveltos.io/serviceaccount-namespace"
)

// Tenant names a team by a ServiceAccount, which need not exist. The zero value is the platform itself.
type Tenant struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// TenantOf returns the tenant that an object's labels name.
func TenantOf(object metav1.Object) Tenant {
	labels := object.GetLabels()
	return Tenant{Namespace: labels[LabelTenantNamespace], Name: labels[LabelTenantName]}
}

// IsZero is true of the platform.
func (t Tenant) IsZero() bool { return t == Tenant{} }

func (t Tenant) String() string { return t.Namespace + "/" + t.Name }

// KindRoleRequest is the kind of a RoleRequest.
const KindRoleRequest Kind = "RoleRequest"

// RoleRequest gives a tenant rights on the clusters that it selects.
type RoleRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   RoleRequestSpec   `json:"spec"`
	Status RoleRequestStatus `json:"status,omitzero"`
}

// Tenant is who gets the rights.
func (r *RoleRequest) Tenant() Tenant {
	return Tenant{Namespace: r.Spec.ServiceAccountNamespace, Name: r.Spec.ServiceAccountName}
}

// RoleRequestSpec says who gets which roles, and where.
type RoleRequestSpec struct {
	ServiceAccountName      string `json:"serviceAccountName"`
	ServiceAccountNamespace string `json:"serviceAccountNamespace"`
	// ClusterSelector matches no cluster if it is empty.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector,omitzero"`
	RoleRefs        []RoleRef            `json:"roleRefs,omitempty"`
	// ExpirationSeconds has no effect, since Tender impersonates the tenant and keeps no token.
	ExpirationSeconds *int64 `json:"expirationSeconds,omitempty"`
}

// RoleRef names a ConfigMap or Secret that holds Roles and ClusterRoles.
type RoleRef struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// RoleRequestStatus says where the roles are in place.
type RoleRequestStatus struct {
	ObservedGeneration int64                    `json:"observedGeneration,omitempty"`
	MatchingClusters   []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	ClusterInfo        []RoleClusterInfo        `json:"clusterInfo,omitempty"`
	FailureMessage     string                   `json:"failureMessage,omitempty"`
	Conditions         []metav1.Condition       `json:"conditions,omitempty"`
}

// RoleClusterInfo is the state of a RoleRequest's roles on one cluster.
type RoleClusterInfo struct {
	Cluster corev1.ObjectReference `json:"cluster"`
	// Hash is a digest of the roles that the cluster is to have.
	Hash           []byte `json:"hash"`
	Status         State  `json:"status,omitempty"`
	FailureMessage string `json:"failureMessage,omitempty"`
}
