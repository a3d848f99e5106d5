{{- /* It has no rights here. A cloud identity is bound to it, for the credential helpers. */}}
{{- if and .Values.credentialHelpers (or (eq .Values.mode "services") (not (or .Values.shards.enabled .Values.bridge.enabled))) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tender.metadata" (list . "planner") | nindent 2 }}
{{- end }}
