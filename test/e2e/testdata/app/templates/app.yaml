{{- with .Values.fail }}{{ fail . }}{{ end }}
{{- range prepend .Values.extra .Release.Name }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
data:
  value: {{ $.Values.value | quote }}
  version: {{ $.Chart.Version | quote }}
{{- end }}
{{- with .Values.port }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}
spec:
  clusterIP: None
  ports:
  - port: {{ . }}
{{- end }}
{{- with .Values.gate }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ $.Release.Name }}}
  template:
    metadata:
      labels: {app: {{ $.Release.Name }}}
    spec:
      nodeSelector:
        {{ $.Release.Namespace }}/{{ . }}: open
      containers:
      - {name: app, image: app}
{{- end }}
