package main

const largeCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: part%[1]ds.%[2]s.example.com
  labels: {trial: %[2]s}
spec:
  group: %[2]s.example.com
  names: {kind: Part%[1]d, plural: part%[1]ds}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
%[3]s
`

const largeHelpers = `{{- define "name" }}{{ printf "%s-%s" .root.Release.Name .part | trunc 63 | trimSuffix "-" }}{{ end }}
{{- define "selector" -}}
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .part }}
{{- end }}
{{- define "metadata" -}}
metadata:
  name: {{ include "name" . }}
  namespace: {{ .root.Release.Namespace }}
  labels:
    helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
    {{- include "selector" . | nindent 4 }}
    {{- toYaml .root.Values.global.labels | nindent 4 }}
{{- end }}
`

const largeValues = `%[1]s:
  enabled: true
  replicas: 2
  image: {repository: platform/%[1]s, tag: "1.0"}
  port: 8080
  resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
  securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  settings: {owner: "{{ .Release.Name }}", text: %[2]s}
`

const largeFrame = `{{- $it := dict "root" $ "part" %[1]q }}{{ $values := .Values.%[1]s }}
{{- if $values.enabled }}
%[2]s
{{- end }}
`

var largeTemplates = map[string]string{
	"serviceaccount": `apiVersion: v1
kind: ServiceAccount
{{ include "metadata" $it }}`,
	"configmap": `apiVersion: v1
kind: ConfigMap
{{ include "metadata" $it }}
data:
  settings.yaml: |
    {{- tpl (toYaml $values.settings) $ | nindent 4 }}`,
	"rolebinding": `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "metadata" $it }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: {{ include "name" $it }}, namespace: {{ .Release.Namespace }}}`,
	"service": `apiVersion: v1
kind: Service
{{ include "metadata" $it }}
spec:
  selector: {{- include "selector" $it | nindent 4 }}
  ports:
  - {name: http, port: {{ $values.port }}}`,
	"deployment": `apiVersion: apps/v1
kind: Deployment
{{ include "metadata" $it }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "selector" $it | nindent 8 }}
      annotations:
        checksum/settings: {{ toYaml $values.settings | sha256sum }}
    spec:
      serviceAccountName: {{ include "name" $it }}
      containers:
      - name: main
        image: {{ .Values.global.registry }}/{{ $values.image.repository }}:{{ $values.image.tag }}
        args: [--settings=/etc/platform/settings.yaml]
        ports:
        - {name: http, containerPort: {{ $values.port }}}
        readinessProbe: {httpGet: {path: /ready, port: http}}
        livenessProbe: {httpGet: {path: /live, port: http}}
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext: {{- toYaml $values.securityContext | nindent 10 }}
        volumeMounts:
        - {name: settings, mountPath: /etc/platform}
      volumes:
      - name: settings
        configMap: {name: {{ include "name" $it }}}`,
}
