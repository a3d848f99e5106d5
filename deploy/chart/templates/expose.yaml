{{- $expose := dig "expose" dict .Values.AsMap }}
{{- $service := print (include "tender.name" .) "-gateway" }}
{{- $paths := $expose.paths | default (list "/agent") }}
{{- if and $expose.kind (not $expose.host) }}
{{- fail "expose.kind needs expose.host, the name at which agents reach the gateway" }}
{{- end }}
{{- if eq ($expose.kind | default "") "Ingress" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tender.metadata" (list . "gateway") | nindent 2 }}
  {{- with $expose.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $expose.ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
  - hosts: [{{ quote $expose.host }}]
    {{- with $expose.tlsSecret }}
    secretName: {{ quote . }}
    {{- end }}
  rules:
  - host: {{ quote $expose.host }}
    http:
      paths:
      {{- range $paths }}
      - {path: {{ quote . }}, pathType: Prefix, backend: {service: {name: {{ $service }}, port: {name: http}}}}
      {{- end }}
{{- else if eq ($expose.kind | default "") "HTTPRoute" }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "tender.metadata" (list . "gateway") | nindent 2 }}
  {{- with $expose.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  parentRefs: {{ $expose.parentRefs | default "" | required "expose.kind: HTTPRoute needs expose.parentRefs, the Gateways to attach to" | toJson }}
  hostnames: [{{ quote $expose.host }}]
  rules:
  - matches:
    {{- range $paths }}
    - path: {type: PathPrefix, value: {{ quote . }}}
    {{- end }}
    backendRefs: [{name: {{ $service }}, port: 8080}]
{{- end }}
