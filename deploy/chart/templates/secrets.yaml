{{/* Takes a list of the root, a component and a key. An upgrade keeps the value. */}}
{{- define "tender.randomSecret" -}}
{{- $root := first . }}
{{- $live := lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" (include "tender.name" $root) (index . 1)) -}}
apiVersion: v1
kind: Secret
metadata: {{- include "tender.metadata" (initial .) | nindent 2 }}
data:
  {{ last . }}: {{ dig "data" (last .) "" $live | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}

{{- if not .Values.nats.existingSecret }}
---
{{ include "tender.randomSecret" (list . "nats" "TENDER_NATS_TOKEN") }}
{{- end }}
{{- if and (include "tender.ownNATS" .) (not .Values.nats.existingRouteSecret) }}
---
{{ include "tender.randomSecret" (list . "nats-routes" "password") }}
{{- end }}
