{{/* Not empty if the component has the certificate's key. This and the next take a list of the root and a component. */}}
{{- define "tender.servesTLS" -}}
{{- if and (first .).Values.tls.existingSecret (has (last .) (list "all" "gateway" "nats")) }}true{{ end -}}
{{- end }}

{{- define "tender.tlsVolume" -}}
{name: tls, secret: {secretName: {{ (first .).Values.tls.existingSecret | quote }}{{ if not (include "tender.servesTLS" .) }}, items: [{key: ca.crt, path: ca.crt}]{{ end }}}}
{{- end }}

{{- define "tender.tlsMount" -}}
{name: tls, mountPath: /etc/tender/tls, readOnly: true}
{{- end }}

{{/* Not empty if the clients of the chart's NATS need its CA. */}}
{{- define "tender.natsTLS" -}}
{{- if and .Values.tls.existingSecret (not .Values.nats.url) }}true{{ end -}}
{{- end }}

{{- define "tender.caVariable" -}}
{name: TENDER_NATS_CA, value: /etc/tender/tls/ca.crt}
{{- end }}

{{- define "tender.listenFlags" -}}
{{- if .Values.tls.existingSecret -}}
- --tls-cert=/etc/tender/tls/tls.crt
- --tls-key=/etc/tender/tls/tls.key
{{- else -}}
- --allow-plaintext
{{- end }}
{{- end }}

{{- define "tender.natsConfiguration" -}}
nats.conf: {{ .Files.Get "nats.conf" | quote }}
guests.conf: {{ .Files.Get "guests.conf" | quote }}
{{- $tls := .Files.Get "tls.conf" }}
{{- if .Values.tls.existingSecret }}
{{- $tls = regexReplaceAll "(?m)^# (tls \\{|  |\\})" $tls "${1}" }}
{{- end }}
tls.conf: {{ quote $tls }}
{{- end }}
