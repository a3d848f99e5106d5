{{- if .Values.bridge.enabled }}
{{- $account := include "tender.bridgeAccount" . }}
{{- $role := printf "%s-bridge:%s" (include "tender.name" .) .Release.Namespace }}
{{- if hasSuffix "-bridge" $account }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tender.metadata" (list . "bridge") | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote $role }}}
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{ .Files.Get "bridge-rules.yaml" | trim }}
- apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io, controlplane.cluster.x-k8s.io, source.toolkit.fluxcd.io]
  resources: ["*"]
  verbs: [get, list, watch]
{{- range .Values.bridge.extraRules }}
- {{ toJson . }}
{{- end }}
{{- range $binding, $bound := dict $role $role (print $role ":admin") (ternary "cluster-admin" "" .Values.bridge.registerManagementCluster) }}
{{- if $bound }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ quote $binding }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $bound }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}
{{- end }}
{{- with .Values.bridge.fluxNamespace }}
---
# Flux's artifacts are read through their Service's proxy, or a forwarded port where a NetworkPolicy closes that.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ quote $role }}, namespace: {{ quote . }}}
rules:
- {apiGroups: [""], resources: [services, services/proxy], verbs: [get]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ quote $role }}, namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $role }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}
{{- range $path, $_ := .Files.Glob "definitions/**.yaml" }}
{{- if contains "/fleet/" $path | ternary $.Values.bridge.clusterGroupCRD $.Values.bridge.crds }}
---
{{ merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) ($.Files.Get $path | fromYaml) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
