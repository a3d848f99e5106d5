{{- $alone := eq .Values.mode "allInOne" }}
apiVersion: v1
kind: Service
metadata: {{- include "tender.metadata" (list . "gateway") | nindent 2 }}
spec:
  selector: {{- include "tender.selector" (list . ($alone | ternary "all" "gateway")) | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
{{- if not .Values.nats.url }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tender.metadata" (list . "nats") | nindent 2 }}
spec:
  selector: {{- include "tender.selector" (list . ($alone | ternary "all" "nats")) | nindent 4 }}
  ports: [{name: nats, port: 4222, targetPort: nats}]
{{- end }}
