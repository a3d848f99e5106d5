apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  value: {{ .Values.value | quote }}
{{- if .Values.gated }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gate
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
{{- end }}
