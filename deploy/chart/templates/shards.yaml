{{/* What the values say of all pods, for those that the sharder makes. */}}
{{- define "tender.shardPatch" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-shard}
spec:
  template:
    {{- with .Values.podAnnotations }}
    metadata: {annotations: {{ toJson . }}}
    {{- end }}
    spec:
      {{- include "tender.terminationGrace" . | nindent 6 }}
      {{- include "tender.placement" . | nindent 6 }}
      {{- if include "tender.natsTLS" . }}
      volumes: [{{ include "tender.tlsVolume" (list . "deployer") }}]
      {{- end }}
      containers:
      - name: controller
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        resources: {{ toJson (merge (dict "$patch" "replace") (.Values.deployer.resources | default dict)) }}
        {{- if include "tender.natsTLS" . }}
        volumeMounts: [{{ include "tender.tlsMount" . }}]
        {{- end }}
        env:
        - {name: TENDER_SHUTDOWN_GRACE, value: {{ int .Values.deployer.shutdownGraceSeconds }}s}
        {{- if include "tender.natsTLS" . }}
        - {{ include "tender.caVariable" . }}
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{- if .Values.shards.enabled }}
{{- $self := list . "sharder" }}
{{- $name := include "tender.name" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tender.metadata" (list . "shard-patches") | nindent 2 }}
data:
  0-chart: |
    patch: |
      {{- include "tender.shardPatch" . | nindent 6 }}
  {{- range $key, $patch := .Values.shards.patches }}
  {{ quote $key }}: {{ kindIs "string" $patch | ternary $patch (toYaml $patch) | toJson }}
  {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tender.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "tender.metadata" $self | nindent 2 }}
rules:
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-shard-patches], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "tender.metadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-sharder}
subjects: [{kind: ServiceAccount, name: {{ $name }}-sharder, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tender.metadata" (list . "shards") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/managed-by: tender-sharder}
{{- end }}
