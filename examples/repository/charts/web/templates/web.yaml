apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
      - name: web
        image: {{ .Values.image }}
        env:
        - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
        envFrom:
        - secretRef: {name: {{ .Release.Name }}, optional: true}
{{- with .Values.password }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}
stringData:
  PASSWORD: {{ quote . }}
{{- end }}
