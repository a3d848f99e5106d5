{{/* Short enough for the longest suffix, and for the hash that a StatefulSet adds to its pods' labels. */}}
{{- define "tender.name" -}}
{{- $name := contains "tender" .Release.Name | ternary .Release.Name (print .Release.Name "-tender") -}}
{{- $name | replace "." "-" | trunc 40 | trimAll "-" -}}
{{- end }}

{{/* These take a list of the root and a component. */}}
{{- define "tender.selector" -}}
app.kubernetes.io/name: tender
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tender.metadata" -}}
name: {{ include "tender.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "tender.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "tender.natsURL" -}}
{{- .Values.nats.url | default (printf "nats://%s-nats:4222" (include "tender.name" .)) -}}
{{- end }}

{{- define "tender.natsSecret" -}}
{{- .Values.nats.existingSecret | default (print (include "tender.name" .) "-nats") -}}
{{- end }}

{{/* A pod has one account, so the all-in-one pod's bridge shares the sharder's. */}}
{{- define "tender.bridgeAccount" -}}
{{- include "tender.name" . }}-{{ and (eq .Values.mode "allInOne") .Values.shards.enabled | ternary "sharder" "bridge" -}}
{{- end }}

{{/* Not empty if the chart runs a NATS cluster. */}}
{{- define "tender.ownNATS" -}}
{{- if and (eq .Values.mode "services") (not .Values.nats.url) }}true{{ end -}}
{{- end }}
