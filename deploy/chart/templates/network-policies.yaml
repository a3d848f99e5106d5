{{- $policy := dig "networkPolicy" dict .Values.AsMap }}
{{- if $policy.enabled }}
{{- $alone := eq .Values.mode "allInOne" }}
{{- $release := dict "matchLabels" (dict "app.kubernetes.io/name" "tender" "app.kubernetes.io/instance" .Release.Name) }}
{{- $shards := dict "matchLabels" (dict "app.kubernetes.io/managed-by" "tender-sharder") }}
{{- /* These two close every port but that of metrics. The others open what is needed. */}}
{{- range $name, $pods := dict "pods" $release "shards" $shards }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tender.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector: {{ toJson $pods }}
  policyTypes: [Ingress]
  {{- with $policy.metricsFrom }}
  ingress: [{from: {{ toJson . }}, ports: [{port: 8080}]}]
  {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tender.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tender.selector" (list . ($alone | ternary "all" "gateway")) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8080}]
    {{- with $policy.gatewayFrom }}
    from: {{ toJson . }}
    {{- end }}
{{- if not .Values.nats.url }}
{{- $nats := list . ($alone | ternary "all" "nats") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tender.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tender.selector" $nats | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 4222}]
    from: {{ concat (list (dict "podSelector" $release) (dict "podSelector" $shards)) ($policy.natsFrom | default list) | toJson }}
  {{- if not $alone }}
  - ports: [{port: 6222}]
    from:
    - podSelector:
        matchLabels: {{- include "tender.selector" $nats | nindent 10 }}
  {{- end }}
{{- end }}
{{- end }}
