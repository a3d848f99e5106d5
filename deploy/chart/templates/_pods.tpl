{{/* The fields of every pod's spec. */}}
{{- define "tender.pod" -}}
# Kubernetes would add variables that start with TENDER_, as those of the flags do.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift gives each namespace IDs of its own, and refuses any others. */}}
  {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- include "tender.placement" . }}
{{- end }}

{{- define "tender.placement" -}}
{{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tender.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "tender.terminationGrace" -}}
terminationGracePeriodSeconds: {{ add .Values.deployer.shutdownGraceSeconds 15 }}
{{- end }}

{{- define "tender.graceFlag" -}}
--shutdown-grace={{ int .Values.deployer.shutdownGraceSeconds }}s
{{- end }}

{{/* An upgrade with --reuse-values has no value for it. */}}
{{- define "tender.chartCheckFlag" -}}
--chart-check-interval={{ dig "chartCheckInterval" "1h" .Values.AsMap }}
{{- end }}

{{- define "tender.helperFlag" -}}
{{- $words := list (print "--credential-helper=name=" .name) }}
{{- range .registries }}{{ $words = append $words (print "registry=" .) }}{{ end }}
{{- range .tenants }}{{ $words = append $words (print "tenant=" .) }}{{ end }}
{{- if .reviewers }}{{ $words = append $words "reviewers=true" }}{{ end }}
{{- join " " $words | quote }}
{{- end }}

{{- define "tender.alertDelayFlag" -}}
--alert-delay={{ dig "alertDelay" "2m" .Values.AsMap }}
{{- end }}

{{/* Without a public address, alerts link to the gateway as `kubectl port-forward` gives it. */}}
{{- define "tender.dashboardFlag" -}}
{{- $forwarded := printf "%s://127.0.0.1:8080" (empty .Values.tls.existingSecret | ternary "http" "https") -}}
{{ printf "--dashboard-url=%s" (dig "dashboardURL" "" .Values.AsMap | default $forwarded) | quote }}
{{- end }}

{{/* The fields of every container that runs the services. It takes a list of the root and a component. */}}
{{- define "tender.container" -}}
{{- $root := first . }}
{{- $scheme := include "tender.servesTLS" . | empty | ternary "HTTP" "HTTPS" -}}
image: {{ $root.Values.image | quote }}
imagePullPolicy: {{ $root.Values.imagePullPolicy }}
{{ include "tender.confined" $root }}
startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}, periodSeconds: 5, timeoutSeconds: 5}
{{- end }}

{{- define "tender.sharderFlags" -}}
- --image={{ .Values.image }}
- --namespace={{ .Release.Namespace }}
- --shard-components-config={{ include "tender.name" . }}-shard-patches
- --worker-nats={{ include "tender.natsURL" . }}
- --worker-secret={{ include "tender.natsSecret" . }}
{{- end }}

{{- define "tender.bridgeFlags" -}}
- --register-management-cluster={{ .Values.bridge.registerManagementCluster }}
- --summaries={{ .Values.bridge.summaries }}
- {{ print "--cluster-selector=" .Values.bridge.clusterSelector | quote }}
{{- end }}

{{- define "tender.volumeClaim" -}}
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.storage.size }}}}
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}

{{/* These take a list of the root and a component. */}}
{{- define "tender.podMetadata" -}}
labels: {{- include "tender.selector" . | nindent 2 }}
{{- with (first .).Values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "tender.spread" -}}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels: {{- include "tender.selector" . | nindent 6 }}
{{- end }}

{{- define "tender.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tender.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tender.selector" . | nindent 6 }}
{{- end }}

{{/* With this, `tender cluster add --pull` in the pod names the right hub. */}}
{{- define "tender.hubVariable" -}}
{{- with dig "expose" "host" "" .Values.AsMap }}
- {name: TENDER_HUB, value: {{ print "https://" . | quote }}}
{{- end }}
{{- end }}
